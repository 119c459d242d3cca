//! Holds what one round observed, and what the rules made of it.

use std::net::SocketAddr;

use super::{
    lookup::{LookupResult, Resolver},
    requery::RequeryResult,
    series::{DnsLog, usable},
};
use crate::{
    diagnose::Verdict,
    model::{Cause, DnsCause, DnsDetails, Finding, Level},
};

/// The queries of a round, and their answers.
#[derive(Debug, Default)]
pub struct Observed {
    pub servers: DnsLog,
    /// Where the lookups went. `None` if no server answered.
    pub resolver: Option<Resolver>,
    pub lookups: Vec<(LookupResult, RequeryResult)>,
    /// Names for which only one family was answered, and this pod has no route in that family.
    pub unroutable: Vec<String>,
    pub sample: DnsLog,
    pub kept_socket: DnsLog,
}

impl Observed {
    /// The queries that failed for a local reason, such as a lack of file descriptors.
    pub fn local_errors(&self) -> usize {
        self.servers.observations().filter(|(_, answer)| answer.is_local_error()).count()
            + self.lookups.iter().map(|(lookup, _)| lookup.local_errors).sum::<usize>()
    }

    /// Whether some query failed or was overtaken by its repeat, so that loss has to be measured.
    pub fn is_doubtful(&self) -> bool {
        let has_failed = |(_, answer)| usable(answer).is_none();
        self.servers.observations().any(has_failed)
            || self.kept_socket.observations().any(has_failed)
            || self.lookups.iter().any(|(lookup, requeried)| {
                requeried.losses > 0
                    || requeried.failing_edns.is_some()
                    || lookup.walk.iter().any(|step| step.needed_repeats)
            })
    }
}

/// The result of a round.
pub struct Judged {
    pub verdict: Verdict,
    pub details: Vec<DnsDetails>,
    pub failing_pods: Vec<SocketAddr>,
    /// Whether the servers and the extra names all came to a verdict.
    pub is_whole: bool,
}

impl From<DnsCause> for Finding {
    fn from(cause: DnsCause) -> Self {
        Self::new(Cause::Dns(Box::new(cause)))
    }
}

impl Finding {
    /// The cause, if it is about DNS.
    pub fn dns_cause(&self) -> Option<&DnsCause> {
        let Cause::Dns(cause) = &self.cause else { return None };
        Some(cause)
    }

    /// A warning if `is_mild`, and otherwise a failure.
    pub fn warning_if(self, is_mild: bool) -> Self {
        self.at_level(if is_mild { Level::Warning } else { Level::Failure })
    }
}
