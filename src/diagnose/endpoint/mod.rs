//! Tells apart the faults between a pod and one target.

mod addresses;
mod certificate;
mod experiments;
mod lines;
mod matrix;
mod path;
mod request;
mod segment_size;
mod table;
#[cfg(test)]
mod tests;
mod wording;

use std::net::SocketAddr;

use jiff::{SignedDuration, Timestamp};

pub use addresses::Addresses;
pub use experiments::Inquiry;
pub use path::Diagnosis;

use super::{Hints, TargetMemory, verdict::Verdict};
use crate::model::{
    AddressDetails, Area, Attempt, Check, CheckStatus, Code, Dial, Finding, HttpReply, Log, Target,
    Topic, Via,
};

pub type DialLog = Log<Dial, Attempt>;

/// All the connections that a round made to one target.
#[derive(Debug)]
pub struct Visit {
    pub addresses: Addresses,
    pub log: DialLog,
}

impl Visit {
    /// The HTTP replies of each address, oldest first.
    pub(super) fn replies(&self) -> impl Iterator<Item = Vec<&HttpReply>> {
        self.addresses.chosen.iter().map(|&address| {
            let mut replies: Vec<_> =
                self.attempts(address).filter_map(|(_, attempt)| attempt.reply.as_ref()).collect();
            replies.sort_by_key(|reply| reply.sent);
            replies
        })
    }

    pub(super) fn details(&self) -> Vec<AddressDetails> {
        let of = |&address| AddressDetails {
            address,
            attempts: self
                .attempts(address)
                .map(|(dial, attempt)| (*dial, attempt.clone()))
                .collect(),
        };
        self.addresses
            .chosen
            .iter()
            .map(of)
            .filter(|details| !details.attempts.is_empty())
            .collect()
    }

    fn attempts(&self, address: SocketAddr) -> impl Iterator<Item = (&Dial, &Attempt)> {
        self.log.observations().filter(move |(dial, _)| dial.address == address)
    }
}

/// The node's clock, and how far ahead it is if it is known to be off.
#[derive(Clone, Copy)]
pub(super) struct Time {
    pub now: Timestamp,
    pub skew: Option<SignedDuration>,
}

pub(super) fn judge(
    target: &Target,
    hints: &Hints,
    visit: &Visit,
    time: Time,
    verdict: &mut Verdict,
) -> TargetMemory {
    let matrices = matrix::of_all(target, &visit.addresses, &visit.log);
    lines::report(target, hints.all_hellos, &visit.addresses, &matrices, verdict);
    let mut memory = path::judge(target, &hints.of(&target.name).known, &matrices, verdict);
    // An address with a sound path stays under test for its certificate or its request too.
    memory.failing.extend(certificate::judge(target, &matrices, time, verdict));
    memory.failing.extend(request::judge(target, &matrices, verdict));
    memory.working.retain(|address| !memory.failing.contains(address));
    TargetMemory { listed: visit.addresses.listed.clone(), ..memory }
}

/// Accounts for a target that had no address to try.
pub(super) fn skip(target: &Target, verdict: &mut Verdict) {
    let why = match &target.via {
        Via::UnsupportedProxy { scheme } => {
            let summary = format!(
                "{} was not checked, because its proxy is not an http:// one",
                target.authority()
            );
            let evidence = [format!("the proxy's scheme is {scheme}")];
            verdict.find(
                Finding::new(Code::ProxyUnsupported, summary)
                    .about(&target.name)
                    .with_evidence(evidence),
            );
            "its proxy is not supported"
        }
        _ => "no address to connect to",
    };
    verdict.line(
        Check::new(Area::Endpoint, "connect", CheckStatus::Skipped, why).about(&target.name),
        &[Topic::Path],
    );
}
