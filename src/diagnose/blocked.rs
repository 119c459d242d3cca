//! Judges a target that must not be reached. An answer is the fault; silence passes only if something else answers.

use std::{net::SocketAddr, time::Duration};

use super::{Verdict, sidecar::NOT_VERIFIED};
use crate::model::{
    Area, Attempt, Cause, Check, CheckStatus, Dial, Failure, Finding, Hello, Purpose, Reached,
    Step, StepFailure, Subject, Target, Topic, Via,
};

/// The one connection to each address. Of all hellos, this is the likeliest to get through.
pub fn experiment(target: &Target, address: SocketAddr) -> Dial {
    Dial {
        address,
        hello: target.tls.then_some(Hello::CLASSICAL.in_small_segments()),
        request: target.request.is_some(),
        purpose: Purpose::Baseline,
        attempt: 0,
        delay: Duration::ZERO,
        timeout: None,
    }
}

/// One address's connection.
#[derive(Clone, Debug)]
pub struct Tried {
    pub address: SocketAddr,
    pub attempt: Attempt,
    pub is_behind_a_sidecar: bool,
}

impl Tried {
    pub fn has_reached(&self, target: &Target) -> bool {
        Reachability::of(target, self) == Reachability::Reached
    }
}

/// Says whether the verdict rests on silence alone, which a pod with no network would meet too.
pub fn judge(target: &Target, attempts: &[Tried], verdict: &mut Verdict) -> bool {
    let results: Vec<_> = attempts.iter().map(|tried| Reachability::of(target, tried)).collect();
    for (Tried { address, attempt, is_behind_a_sidecar }, reachability) in
        attempts.iter().zip(&results)
    {
        let (status, words) = match reachability {
            Reachability::Reached => (CheckStatus::Failure, "answers"),
            Reachability::Stopped | Reachability::Silent => (CheckStatus::Ok, "cannot be reached"),
            Reachability::Unknown if *is_behind_a_sidecar => (CheckStatus::Skipped, NOT_VERIFIED),
            Reachability::Unknown => (CheckStatus::Skipped, "may or may not be blocked"),
        };
        let place = match target.via {
            Via::Direct => address.to_string(),
            _ => format!("via proxy {address}, it"),
        };
        let end = attempt.failure.as_ref().filter(|_| *reachability != Reachability::Reached);
        let end = end.map(|end| format!(": {} at the {} step", end.cause, end.step.name()));
        let detail = format!("{place} {words}{}", end.unwrap_or_default());
        let check = Check::new(Area::Endpoint, "blocked", status, detail);
        verdict.line(check.about(&target.name), &[Topic::Path]);
    }

    let reached = attempts
        .iter()
        .zip(&results)
        .filter(|(_, reachability)| **reachability == Reachability::Reached);
    let answers: Vec<_> = reached.map(|(it, _)| (it.address, it.attempt.clone())).collect();
    if !answers.is_empty() {
        let cause = Cause::Reached(Box::new(Reached { target: target.clone(), answers }));
        verdict.name(Finding::new(cause).about(&target.name));
    } else if !results.contains(&Reachability::Unknown) {
        verdict.judge(Subject::of(&target.name, Topic::Path));
    }
    results.iter().all(|reachability| *reachability == Reachability::Silent)
}

/// Whether something answered it, and so shows that this pod has a network.
pub fn was_answered(attempt: &Attempt) -> bool {
    attempt.failure_at(Step::Connect).is_none_or(|cause| *cause == Failure::Refused)
}

#[derive(Debug, PartialEq)]
enum Reachability {
    Reached,
    /// Something on the way answered, and the target did not.
    Stopped,
    Silent,
    /// It failed for a reason that says nothing about the target.
    Unknown,
}

impl Reachability {
    fn of(target: &Target, Tried { attempt, is_behind_a_sidecar, .. }: &Tried) -> Self {
        if *is_behind_a_sidecar {
            return Self::Unknown;
        }
        let Some(StepFailure { step, cause }) = &attempt.failure else { return Self::Reached };
        let has_heard = attempt.handshake.as_ref().is_some_and(|facts| facts.received_bytes > 0);
        match (step, cause) {
            (_, Failure::Local(_)) => Self::Unknown,
            (Step::Connect, _) if target.via != Via::Direct => Self::Unknown,
            (Step::Connect, _) if was_answered(attempt) => Self::Stopped,
            (Step::Connect, _) => Self::Silent,
            (Step::Proxy, cause) if cause.is_about_credentials() => Self::Unknown,
            (Step::Proxy, Failure::Status(400..500) | Failure::SocksRule) => Self::Stopped,
            // A proxy that is broken, or that cannot resolve a mistyped name, fails in the same way.
            (Step::Proxy, _) => Self::Unknown,
            // A firewall that filters by name lets the connection open, and stops what follows.
            (_, Failure::Timeout | Failure::Reset | Failure::Closed) if !has_heard => Self::Stopped,
            _ => Self::Reached,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Code, Handshake, Host, Proxy, ProxyKind};

    fn tried(end: Option<(Step, Failure)>, received_bytes: usize) -> Tried {
        let attempt = Attempt {
            failure: end.map(|(step, cause)| StepFailure { step, cause }),
            handshake: Some(Handshake { received_bytes, ..Handshake::default() }),
            ..Attempt::default()
        };
        Tried { address: ([192, 0, 2, 1], 443).into(), attempt, is_behind_a_sidecar: false }
    }

    #[test]
    fn each_ending_of_a_connection() {
        use Reachability::{Reached, Silent, Stopped, Unknown};
        let direct = Target::example("a.test");
        let (host, kind) = (Host::Name("proxy.test".into()), ProxyKind::Http);
        let proxy =
            Proxy { host, kind, port: 1, pinned: Vec::new(), credentials: None, source: "" };
        let proxied = Target { via: Via::Proxy(proxy), ..direct.clone() };
        for (target, step, cause, received, expected) in [
            (&direct, Step::Connect, Failure::Refused, 0, Stopped),
            (&direct, Step::Connect, Failure::Timeout, 0, Silent),
            (&direct, Step::Connect, Failure::Local(String::new()), 0, Unknown),
            (&direct, Step::Handshake, Failure::Reset, 0, Stopped),
            (&direct, Step::Handshake, Failure::Reset, 1, Reached),
            (&direct, Step::Certificate, Failure::BadCertificate, 0, Reached),
            (&proxied, Step::Connect, Failure::Refused, 0, Unknown),
            (&proxied, Step::Proxy, Failure::Status(403), 0, Stopped),
            (&proxied, Step::Proxy, Failure::SocksRule, 0, Stopped),
            (&proxied, Step::Proxy, Failure::Status(407), 0, Unknown),
            (&proxied, Step::Proxy, Failure::Status(500), 0, Unknown),
        ] {
            let tried = tried(Some((step, cause)), received);
            assert_eq!(Reachability::of(target, &tried), expected, "{tried:?}");
        }
    }

    #[test]
    fn one_open_address_fails_and_one_unknown_leaves_it_unjudged() {
        let (open, silent) = (tried(None, 0), tried(Some((Step::Connect, Failure::Timeout)), 0));
        let refused = tried(Some((Step::Connect, Failure::Refused)), 0);
        let sidecar = Tried { is_behind_a_sidecar: true, ..open.clone() };
        let beside_silence = |other: &Tried| {
            let (target, mut verdict) = (Target::example("a.test"), Verdict::default());
            let only_silence = judge(&target, &[silent.clone(), other.clone()], &mut verdict);
            (verdict.has(Code::UnexpectedlyReachable), !verdict.judged.is_empty(), only_silence)
        };
        assert_eq!(beside_silence(&open), (true, true, false));
        assert_eq!(beside_silence(&refused), (false, true, false));
        assert_eq!(beside_silence(&silent), (false, true, true));
        assert_eq!(beside_silence(&sidecar), (false, false, false));
    }
}
