//! Defines the evidence that DNS causes carry. Its short forms also make a healthy report's lines.

use std::{fmt, net::IpAddr, time::Duration};

use crate::model::{Answer, Failure, Library, Rcode, RecordType, Reply, Server, Transport, span};

/// How the tries at one question ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryTally {
    /// The result that says most about the server.
    pub kind: ResponseKind,
    pub tries: usize,
    pub failed: usize,
    /// These are the tries over TCP, after a truncated reply.
    pub after_truncation: bool,
}

impl QueryTally {
    pub fn new(most_informative: Option<&Answer>, tries: usize, failed: usize) -> Self {
        Self { kind: ResponseKind::of(most_informative), tries, failed, after_truncation: false }
    }
}

impl fmt::Display for QueryTally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, tries, failed, after_truncation } = self;
        if *after_truncation {
            formatter.write_str("truncated, then over TCP ")?;
        }
        match failed {
            0 => write!(formatter, "{kind}"),
            _ if failed == tries => write!(formatter, "{kind} ({tries} tries)"),
            _ => write!(formatter, "{kind} ({failed} of {tries} tries failed)"),
        }
    }
}

/// What came back for one query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResponseKind {
    NotAsked,
    Answered,
    Truncated,
    Empty,
    /// A CNAME to this name, and no address.
    Alias(String),
    Code(Rcode),
    /// A reply about this other name.
    Renamed(String),
    Silence(Duration),
    Failed(Failure),
}

impl ResponseKind {
    pub const NXDOMAIN: Self = Self::Code(Rcode::NxDomain);

    pub fn of(answer: Option<&Answer>) -> Self {
        match answer {
            Some(Answer { outcome: Ok(Reply { truncated: true, renamed: None, .. }), .. }) => {
                Self::Truncated
            }
            Some(answer) => Self::ignoring_truncation(answer),
            None => Self::NotAsked,
        }
    }

    /// Reads a truncated reply by what it holds, as a library does when TCP gives no better one.
    pub fn ignoring_truncation(answer: &Answer) -> Self {
        match &answer.outcome {
            Ok(Reply { renamed: Some(name), .. }) => Self::Renamed(name.clone()),
            Ok(reply) if reply.rcode != Rcode::NoError => Self::Code(reply.rcode),
            Ok(reply) if !reply.addresses.is_empty() => Self::Answered,
            Ok(reply) => reply.alias.clone().map_or(Self::Empty, Self::Alias),
            Err(Failure::Timeout) => Self::Silence(answer.duration),
            Err(failure) => Self::Failed(failure.clone()),
        }
    }

    /// Whether it says what the name has, or that there is no such name.
    pub fn is_final(&self) -> bool {
        matches!(*self, Self::Answered | Self::Empty | Self::Alias(_) | Self::NXDOMAIN)
    }
}

impl fmt::Display for ResponseKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAsked => formatter.write_str("not asked"),
            Self::Answered => formatter.write_str("answered"),
            Self::Truncated => formatter.write_str("truncated"),
            Self::Empty => formatter.write_str("empty NOERROR"),
            Self::Alias(name) => write!(formatter, "only a CNAME to {name}"),
            Self::Code(code) => write!(formatter, "{code}"),
            Self::Renamed(name) => write!(formatter, "a reply about {name}"),
            Self::Silence(waited) => write!(formatter, "no answer in {}", span(*waited)),
            Self::Failed(Failure::Refused) => formatter.write_str("port closed"),
            Self::Failed(failure) => write!(formatter, "{failure}"),
        }
    }
}

/// What one server said, for each name, over each transport.
#[derive(Clone, Debug)]
pub struct ServerResults {
    pub server: Server,
    /// The usual case, in which resolv.conf names the Service.
    pub is_also_service: bool,
    pub udp: Vec<(String, QueryTally)>,
    pub tcp: Vec<(String, QueryTally)>,
}

impl ServerResults {
    pub fn title(&self) -> String {
        format!("{}{}", self.server, if self.is_also_service { " (the Service)" } else { "" })
    }

    /// Such as `answered for a and b`, or `answered for a; SERVFAIL for b`.
    pub fn over(&self, transport: Transport) -> String {
        match if transport == Transport::Udp { &self.udp[..] } else { &self.tcp[..] } {
            [(one, tally), (other, same)] if tally == same => {
                format!("{tally} for {one} and {other}")
            }
            tallies => {
                let parts = tallies.iter().map(|(name, tally)| format!("{tally} for {name}"));
                parts.collect::<Vec<_>>().join("; ")
            }
        }
    }
}

/// A name's way through the search list.
#[derive(Clone, Debug)]
pub struct Walk {
    pub name: String,
    pub server: Server,
    pub transport: Transport,
    /// In a workload's order, up to the first that has an address.
    pub steps: Vec<StepResult>,
}

impl Walk {
    /// The step that found addresses, or else the name by itself.
    pub fn decisive(&self) -> Option<&StepResult> {
        let found = self.steps.last().filter(|step| !step.addresses.is_empty());
        found
            .or_else(|| self.steps.iter().find(|step| step.name == self.name.trim_end_matches('.')))
    }
}

/// The answers for the name with one suffix, or with none. `Display` leaves out the name.
#[derive(Clone, Debug)]
pub struct StepResult {
    pub name: String,
    pub a: QueryTally,
    pub aaaa: QueryTally,
    pub addresses: Vec<IpAddr>,
    /// The wait for the slower of the two answers.
    pub took: Duration,
}

impl StepResult {
    pub fn kinds(&self) -> [&ResponseKind; 2] {
        [&self.a.kind, &self.aaaa.kind]
    }
}

impl fmt::Display for StepResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.a == self.aaaa {
            true => write!(formatter, "{}", self.a),
            false => write!(formatter, "A {}, AAAA {}", self.a, self.aaaa),
        }
    }
}

/// How often one server said that a name has records of a type, and that it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExistenceCounts {
    pub server: Server,
    pub record: RecordType,
    pub exists: usize,
    pub missing: usize,
}

/// What a fault does to the lookups of one library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Impact {
    pub library: Library,
    pub effect: Effect,
}

impl Impact {
    pub fn worst(impacts: &[Self]) -> Option<Effect> {
        impacts.iter().map(|impact| impact.effect).max()
    }
}

/// How a library's lookup ends, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Takes(Duration),
    FailsAtTimes,
    Fails,
}

/// The silences in a sample of queries for a name that the server is known to answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LossStats {
    /// A and AAAA from one socket.
    pub pairs: usize,
    pub first_lost: usize,
    pub second_lost: usize,
    /// The control: AAAA from a socket of its own.
    pub singles: usize,
    pub singles_lost: usize,
}

impl LossStats {
    pub fn total(&self) -> usize {
        self.first_lost + self.second_lost + self.singles_lost
    }

    /// Only queries that followed another on their socket were lost, too many for chance.
    pub fn fits_conntrack_race(&self) -> bool {
        self.second_lost >= 3 && self.second_lost == self.total() && self.singles > 0
    }
}
