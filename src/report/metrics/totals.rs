//! The counters, which are all that the metrics keep from one round to the next.

use std::collections::BTreeMap;

use super::exposition::Exposition;
use crate::model::{Attempt, DnsDetails, Failure, Hello, Step, TargetDetails};

#[derive(Clone, Debug, Default)]
pub struct Totals {
    rounds: u64,
    local_errors: u64,
    /// By target, hello and result.
    handshakes: BTreeMap<(String, &'static str, &'static str), u64>,
    /// By server role and result.
    queries: BTreeMap<(&'static str, &'static str), u64>,
}

impl Totals {
    pub fn add_round(&mut self) {
        self.rounds += 1;
    }

    pub fn add_local_errors(&mut self, local_errors: usize) {
        self.local_errors += local_errors as u64;
    }

    /// Counts a round's first attempts. Follow-ups would make a failure weigh more than a success.
    pub fn add_handshakes(&mut self, target: &TargetDetails) {
        for (hello, name) in REAL_HELLOS {
            for attempt in target.first_attempts(Some(hello)) {
                let key = |result| (target.name.clone(), name, result);
                self.handshakes.entry(key(SUCCESS)).or_default();
                *self.handshakes.entry(key(result(attempt))).or_default() += 1;
            }
        }
    }

    pub fn forget(&mut self, target: &str) {
        self.handshakes.retain(|(name, ..), _| name != target);
    }

    pub fn add_queries(&mut self, queries: &[DnsDetails]) {
        for asked in queries.iter().filter(|asked| !asked.answer.is_local_error()) {
            let result = match asked.answer.outcome {
                _ if asked.success => SUCCESS,
                Err(Failure::Timeout) => "timeout",
                _ => "error",
            };
            let server = asked.server.role.name();
            self.queries.entry((server, SUCCESS)).or_default();
            *self.queries.entry((server, result)).or_default() += 1;
        }
    }

    pub(super) fn expose(&self, page: &mut Exposition) {
        page.counter("rounds", "Rounds that have ended").set(&[], self.rounds as f64);
        page.counter("local_errors", "Attempts that failed for the agent's own limits or pauses")
            .set(&[], self.local_errors as f64);
        let family = page.counter("tls_handshakes", "First handshakes of each round, by result");
        for ((target, hello, result), total) in &self.handshakes {
            family.set(&[("target", target), ("hello", hello), ("result", result)], *total as f64);
        }
        let family =
            page.counter("dns_queries", "First queries of each round to each server, by result");
        for ((server, result), total) in &self.queries {
            family.set(&[("server", server), ("result", result)], *total as f64);
        }
    }
}

fn result(attempt: &Attempt) -> &'static str {
    let Some(failure) = attempt.failure.as_ref().filter(|_| !attempt.got_through()) else {
        return SUCCESS;
    };
    match (failure.step, &failure.cause) {
        (Step::Handshake, Failure::Timeout) => "timeout",
        (Step::Handshake, Failure::Reset) => "reset",
        (Step::Handshake, Failure::Closed) => "closed",
        (Step::Handshake, Failure::Alert(_)) => "alert",
        (Step::Handshake, _) => "protocol",
        (step, _) => step.name(),
    }
}

const SUCCESS: &str = "success";
/// The two hellos of every round, with their label values.
pub(super) const REAL_HELLOS: [(Hello, &str); 2] =
    [(Hello::CLASSICAL, "classical"), (Hello::POST_QUANTUM, "post_quantum")];
