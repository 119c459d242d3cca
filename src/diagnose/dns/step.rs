//! Asks for one step of a lookup: the name with one search suffix or none, for A and AAAA.

use super::{
    libraries::{Pair, TimedResponse},
    series::{DnsLog, Series},
};
use crate::model::{
    Query, QueryTally, Question, Rcode, RecordType, Reply, ResponseKind, Server, StepResult,
    Transport,
};

/// A step, as far as it has come.
#[derive(Clone, Debug)]
pub struct SearchStep {
    pub suffix: Option<String>,
    pub outcome: LookupOutcome,
    /// The first server that did not fail, or else the first that was asked.
    pub server: Server,
    pub result: StepResult,
    /// The suffixed name is a CNAME to the name itself, as from CoreDNS's `autopath`.
    pub is_autopath: bool,
    /// From each server that was asked.
    pub responses: Vec<Pair>,
    /// One of the two questions got no usable answer.
    pub is_partial: bool,
    /// Attempts that failed although a repeat was answered.
    pub losses: usize,
    /// Some first attempt stalled or failed.
    pub needed_repeats: bool,
    /// The queries that it still waits for.
    pub wanted: Vec<Query>,
}

/// How a step, or a whole lookup, has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupOutcome {
    Pending,
    Found,
    /// NXDOMAIN, or empty answers for both types.
    NotFound,
    /// Errors or silence.
    Failed,
    /// Local errors, such as a lack of file descriptors, left too few answers to tell.
    Unmeasured,
}

impl SearchStep {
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
            if last.unanswered().next().is_none() || last.outcome() == LookupOutcome::Pending {
                break;
            }
            asked.push(ask(server));
        }
        let deciding =
            asked.iter().find(|it| it.outcome() != LookupOutcome::Failed).unwrap_or(&asked[0]);
        let [a, aaaa] = deciding.series.each_ref().map(|series| QueryTally {
            after_truncation: series.question.transport != transport,
            ..series.tally()
        });
        let addresses = deciding.replies().flat_map(|reply| &reply.addresses).copied().collect();
        let alias = deciding.replies().find_map(|reply| reply.alias.as_deref());
        let [one, other] = deciding.responses();
        Self {
            suffix: suffix.map(str::to_owned),
            outcome: deciding.outcome(),
            server: deciding.server,
            result: StepResult {
                name: full_name,
                a,
                aaaa,
                addresses,
                took: one.after.max(other.after),
            },
            is_autopath: suffix.is_some() && alias == Some(name),
            responses: asked.iter().map(AtServer::responses).collect(),
            is_partial: deciding.unanswered().any(|series| !series.is_unmeasured()),
            losses: deciding.series.iter().map(Series::losses).sum(),
            needed_repeats: asked[0].series.iter().any(Series::has_failed_or_stalled),
            // Any one answer will do, so an answered question's other attempts are not waited for.
            wanted: asked.iter().flat_map(AtServer::unanswered).flat_map(Series::wanted).collect(),
        }
    }

    pub fn needed_tcp(&self) -> bool {
        self.result.a.after_truncation || self.result.aaaa.after_truncation
    }
}

/// The step's two questions at one server.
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

    fn unanswered(&self) -> impl Iterator<Item = &Series<'l>> {
        self.series.iter().filter(|series| series.reply().is_none())
    }

    fn replies(&self) -> impl Iterator<Item = &'l Reply> {
        self.series.iter().filter_map(Series::reply)
    }

    fn outcome(&self) -> LookupOutcome {
        if self.unanswered().any(|series| !series.is_over()) {
            LookupOutcome::Pending
        } else if self.replies().any(|reply| !reply.addresses.is_empty()) {
            LookupOutcome::Found
        } else if self.series[0].reply().is_some()
            && self.replies().any(|reply| reply.rcode == Rcode::NxDomain)
        {
            LookupOutcome::NotFound
        } else if self.unanswered().any(Series::is_unmeasured) {
            LookupOutcome::Unmeasured
        } else if self.unanswered().next().is_some() {
            LookupOutcome::Failed
        } else {
            LookupOutcome::NotFound
        }
    }

    fn responses(&self) -> Pair {
        self.series.each_ref().map(|series| match series.most_informative() {
            Some(answer) if !series.is_unmeasured() => TimedResponse {
                kind: ResponseKind::ignoring_truncation(answer),
                after: answer.duration,
            },
            // An unmeasured question is taken to be harmless, so that it causes no finding.
            _ => TimedResponse::at_once(ResponseKind::Empty),
        })
    }
}
