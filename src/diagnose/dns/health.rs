//! What one server's answers say about it.

use super::series::{Series, usable};
use crate::model::{Account, DnsDetails, Reply, Server, ServerRole, Transport, Wanted};

pub struct Health<'a> {
    pub server: Server,
    pub cells: Vec<Cell<'a>>,
    /// The transport that workloads use.
    pub usual: Transport,
    /// The usual case, in which the address has two roles and is described once.
    pub is_nameserver_and_service: bool,
    /// Made-up names show that its upstream fails.
    pub fails_uncached: bool,
}

/// One kind of name, over one transport.
pub struct Cell<'a> {
    pub wanted: Wanted,
    /// The cluster domain is a guess, so any reply will do.
    pub is_guess: bool,
    /// A DNS policy keeps this name from the pod, so it says nothing about the server.
    pub is_withheld: bool,
    pub main: Series<'a>,
    /// Another question that can redeem the server if the main one fails for reasons of its own.
    pub second: Option<Series<'a>>,
}

impl Cell<'_> {
    pub fn transport(&self) -> Transport {
        self.main.question.transport
    }

    pub fn passes(&self) -> bool {
        self.is_withheld
            || self.series().any(|series| match series.reply() {
                Some(reply) => self.accepts(reply),
                None => self.is_guess && series.got_any_reply(),
            })
    }

    /// Whether it passes without a lost query.
    pub fn is_clean(&self) -> bool {
        self.passes() && self.decisive().losses() == 0
    }

    fn accepts(&self, reply: &Reply) -> bool {
        self.wanted == Wanted::External
            || self.is_guess
            || reply.truncated
            || !reply.addresses.is_empty()
    }

    pub fn replies(&self) -> bool {
        self.series().any(Series::got_any_reply)
    }

    fn series(&self) -> impl Iterator<Item = &Series<'_>> {
        std::iter::once(&self.main).chain(&self.second)
    }

    /// The question that decided the matter.
    fn decisive(&self) -> &Series<'_> {
        let passed = |series: &&Series<'_>| series.reply().is_some_and(|reply| self.accepts(reply));
        self.series().find(passed).unwrap_or(&self.main)
    }
}

impl<'a> Health<'a> {
    /// Whether workloads get cluster names from it, or where it was asked none, any reply.
    pub fn is_up(&self) -> bool {
        self.knows_cluster().unwrap_or_else(|| self.replies())
    }

    pub fn replies(&self) -> bool {
        self.cells.iter().any(Cell::replies)
    }

    pub fn replies_over(&self, transport: Transport) -> bool {
        self.over(transport).any(Cell::replies)
    }

    /// `None` if it was not asked for a cluster name that ought to exist.
    pub fn knows_cluster(&self) -> Option<bool> {
        self.any_passes(|cell| {
            cell.wanted == Wanted::Cluster && !cell.is_guess && !cell.is_withheld
        })
    }

    /// An error over the usual transport is final: no resolver tries the other one after it.
    pub fn resolves_outside(&self) -> Option<bool> {
        match self.cell(Wanted::External) {
            Some(cell) if cell.replies() => Some(cell.passes()),
            _ => self.any_passes(|cell| cell.wanted == Wanted::External),
        }
    }

    /// Whether it said that the cluster name does not exist, as opposed to failing to say.
    pub fn denies_cluster(&self) -> bool {
        !self.is_up() && self.of(Wanted::Cluster).any(|cell| cell.main.reply().is_some())
    }

    /// Whether it is a working resolver, though not of this cluster domain.
    pub fn is_stranger(&self) -> bool {
        self.denies_cluster() || (!self.is_up() && self.resolves_outside() == Some(true))
    }

    /// Queries that failed although the same question was answered, by a repeat or, for the cluster
    /// name, over the other transport.
    pub fn losses(&self) -> usize {
        self.losses_of(Wanted::Cluster) + self.losses_of(Wanted::External)
    }

    pub fn losses_of(&self, wanted: Wanted) -> usize {
        let lost = |cell: &Cell<'_>| {
            let is_alone = cell.wanted == Wanted::Cluster
                && !cell.passes()
                && self.replies_over(cell.transport());
            match is_alone && self.knows_cluster() == Some(true) {
                true => cell.main.tries().max(2),
                false => cell.decisive().losses(),
            }
        };
        self.of(wanted).map(lost).sum()
    }

    /// The failed tries for outside names, and all tries. The transport that workloads do not use
    /// counts only if it works at all.
    pub fn outside_record(&self) -> (usize, usize) {
        let counts = |cell: &&Cell<'_>| match cell.transport() == self.usual {
            true => self.replies_over(self.usual),
            false => cell.passes(),
        };
        let cells = self.of(Wanted::External).filter(counts);
        cells.map(Cell::decisive).fold((0, 0), |(failed, tries), series| {
            (failed + series.failures(), tries + series.tries())
        })
    }

    /// Whether its way to the upstream is good. Answers from its cache alone do not show that.
    pub fn has_steady_upstream(&self) -> bool {
        self.is_up()
            && self.resolves_outside() == Some(true)
            && self.outside_record().0 <= 1
            && !self.fails_uncached
    }

    /// The one over the transport that workloads use.
    pub fn cell(&self, wanted: Wanted) -> Option<&Cell<'a>> {
        self.of(wanted).find(|cell| cell.transport() == self.usual)
    }

    pub fn of(&self, wanted: Wanted) -> impl Iterator<Item = &Cell<'a>> {
        self.cells.iter().filter(move |cell| cell.wanted == wanted)
    }

    pub fn is_void(&self) -> bool {
        self.cells.iter().any(|cell| cell.main.is_void())
    }

    pub fn over(&self, transport: Transport) -> impl Iterator<Item = &Cell<'a>> {
        self.cells.iter().filter(move |cell| cell.transport() == transport)
    }

    /// `None` where another role of the same address speaks for it.
    pub fn account(&self) -> Option<Account> {
        if self.is_nameserver_and_service && self.server.role != ServerRole::ResolvConf {
            return None;
        }
        let [udp, tcp] = Transport::BOTH.map(|transport| {
            let decisive = self.over(transport).map(Cell::decisive);
            decisive.map(|series| (series.question.name.clone(), series.tally())).collect()
        });
        Some(Account {
            server: self.server,
            is_also_service: self.is_nameserver_and_service,
            udp,
            tcp,
        })
    }

    pub fn details(&self) -> impl Iterator<Item = DnsDetails> {
        self.cells.iter().filter_map(|cell| {
            let answer = cell.main.first()?;
            let answered = usable(answer).is_some() || (cell.is_guess && answer.outcome.is_ok());
            Some(DnsDetails {
                server: self.server,
                query: cell.wanted,
                transport: cell.transport(),
                success: answered && cell.passes(),
                answer: answer.clone(),
            })
        })
    }

    /// `None` if no cell is relevant.
    fn any_passes(&self, is_relevant: impl Fn(&Cell<'_>) -> bool) -> Option<bool> {
        let relevant = self.cells.iter().filter(|cell| is_relevant(cell));
        relevant.map(Cell::passes).max()
    }
}
