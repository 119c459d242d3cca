//! One step of a lookup: the name with one suffix or with none, asked for both families.

use super::{
    libraries::{Heard, Pair},
    series::{DnsLog, Series},
};
use crate::model::{
    Query, Question, Rcode, RecordType, Reply, Said, Server, Tally, Transport, Tried,
};

/// A step, as far as it has come.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub suffix: Option<String>,
    pub standing: Standing,
    /// The server that decided the matter, and what it said.
    pub server: Server,
    pub tried: Tried,
    /// It has a suffix, and is a CNAME to the name itself, as from CoreDNS's `autopath`.
    pub is_autopath: bool,
    /// From each server that was asked.
    pub heard: Vec<Pair>,
    /// One of the two questions got no usable answer.
    pub is_partial: bool,
    /// Attempts that failed although a repeat was answered.
    pub losses: usize,
    /// Some first attempt stalled or failed.
    pub was_troubled: bool,
    /// The queries that it still waits for.
    pub wanted: Vec<Query>,
}

/// How a step, or a whole lookup, has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Pending,
    Found,
    /// NXDOMAIN, or empty answers for both types.
    NotFound,
    /// Errors or silence.
    Failed,
    /// The probe's own limits left too few answers to tell.
    Void,
}

impl Candidate {
    /// Each of the `fallbacks` is asked only if the server before it has failed on A or AAAA.
    pub fn read(
        name: &str,
        suffix: Option<&str>,
        resolver: Server,
        fallbacks: impl Iterator<Item = Server>,
        transport: Transport,
        log: &DnsLog,
    ) -> Self {
        let full_name = match suffix {
            Some(suffix) => [name, ".", suffix].concat(),
            None => name.trim_end_matches('.').to_owned(),
        };
        let ask = |server| AtServer::new(&full_name, server, transport, log);
        let mut asked = vec![ask(resolver)];
        for server in fallbacks {
            let last = &asked[asked.len() - 1];
            if last.open().next().is_none() || last.standing() == Standing::Pending {
                break;
            }
            asked.push(ask(server));
        }
        let decider =
            asked.iter().find(|it| it.standing() != Standing::Failed).unwrap_or(&asked[0]);
        let [a, aaaa] = decider.series.each_ref().map(|series| Tally {
            after_truncation: series.question.transport != transport,
            ..series.tally()
        });
        let addresses = decider.replies().flat_map(|reply| &reply.addresses).copied().collect();
        let alias = decider.replies().find_map(|reply| reply.alias.as_deref());
        let [one, other] = decider.heard();
        Self {
            suffix: suffix.map(str::to_owned),
            standing: decider.standing(),
            server: decider.server,
            tried: Tried { name: full_name, a, aaaa, addresses, took: one.after.max(other.after) },
            is_autopath: suffix.is_some() && alias == Some(name),
            heard: asked.iter().map(AtServer::heard).collect(),
            is_partial: decider.open().any(|series| !series.is_void()),
            losses: decider.series.iter().map(Series::losses).sum(),
            was_troubled: asked[0].series.iter().any(Series::is_troubled),
            // Any one answer will do, so an answered question's other attempts are not waited for.
            wanted: asked.iter().flat_map(AtServer::open).flat_map(Series::wanted).collect(),
        }
    }

    pub fn needed_tcp(&self) -> bool {
        self.tried.a.after_truncation || self.tried.aaaa.after_truncation
    }
}

struct AtServer<'l> {
    server: Server,
    /// For A and for AAAA. After a truncated reply, the series over TCP.
    series: [Series<'l>; 2],
}

impl<'l> AtServer<'l> {
    fn new(name: &str, server: Server, transport: Transport, log: &'l DnsLog) -> Self {
        let series = [RecordType::A, RecordType::Aaaa].map(|record| {
            let question =
                Question { server: server.address, transport, record, name: name.to_owned() };
            match Series::paired(question, log) {
                first if first.reply().is_some_and(|reply| reply.truncated) => {
                    Series::new(Question { transport: Transport::Tcp, ..first.question }, log)
                }
                first => first,
            }
        });
        Self { server, series }
    }

    fn open(&self) -> impl Iterator<Item = &Series<'l>> {
        self.series.iter().filter(|series| series.reply().is_none())
    }

    fn replies(&self) -> impl Iterator<Item = &'l Reply> {
        self.series.iter().filter_map(Series::reply)
    }

    fn standing(&self) -> Standing {
        if self.open().any(|series| !series.is_over()) {
            Standing::Pending
        } else if self.replies().any(|reply| !reply.addresses.is_empty()) {
            Standing::Found
        } else if self.series[0].reply().is_some()
            && self.replies().any(|reply| reply.rcode == Rcode::NxDomain)
        {
            Standing::NotFound
        } else if self.open().any(Series::is_void) {
            Standing::Void
        } else if self.open().next().is_some() {
            Standing::Failed
        } else {
            Standing::NotFound
        }
    }

    fn heard(&self) -> Pair {
        self.series.each_ref().map(|series| match series.telling() {
            Some(answer) if !series.is_void() => {
                Heard { said: Said::ignoring_truncation(answer), after: answer.duration }
            }
            // What was not measured is given the benefit of the doubt.
            _ => Heard::at_once(Said::Empty),
        })
    }
}
