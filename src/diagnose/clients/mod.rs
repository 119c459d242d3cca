//! Finds out which runtimes' hellos get through to a target, and what is wrong with the others'.
//!
//! A [`InitialScan`] sends each profile with a short time-out. That is enough to list the runtimes that a
//! known fault hurts. On a path that looks sound, a [`Proof`] must then rule out chance.

mod baseline;
mod cache;
mod proof;
mod scan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::{
    baseline::{Baseline, BaselineOutcome},
    cache::ProfileCache,
    proof::Proof,
    scan::InitialScan,
};
use crate::model::{
    Attempt, ClientHelloSpec, Failure, HelloProbe, Log, Loss, ProfileOutcome, Step,
};

pub type HelloLog = Log<HelloProbe, Attempt>;

/// What the attempts with one hello add up to. One answer proves that it can cross.
fn outcome(log: &HelloLog, hello: &ClientHelloSpec, losses_needed: usize) -> ProfileOutcome {
    let mut lost = Vec::new();
    for attempt in attempts(log, Some(hello)).filter(|attempt| !attempt.is_local_error()) {
        match (&attempt.failure, attempt.failure_at(Step::Handshake)) {
            (None, _) => return ProfileOutcome::Passes(hello_bytes(attempt)),
            (_, Some(Failure::Alert(name))) => return ProfileOutcome::Refused(name.clone()),
            (_, Some(_)) => lost.push(attempt),
            (_, None) => {}
        }
    }
    match lost.last() {
        Some(&sample) if lost.len() >= losses_needed => ProfileOutcome::Fails(Arc::new(Loss {
            attempts: lost.len(),
            sample: sample.clone(),
            controls: (0, 0),
            cures: Vec::new(),
        })),
        _ => ProfileOutcome::Unsure,
    }
}

fn is_answered(log: &HelloLog, hello: &ClientHelloSpec) -> bool {
    matches!(
        outcome(log, hello, usize::MAX),
        ProfileOutcome::Passes(_) | ProfileOutcome::Refused(_)
    )
}

fn attempts<'a>(
    log: &'a HelloLog,
    hello: Option<&'a ClientHelloSpec>,
) -> impl Iterator<Item = &'a Attempt> {
    let own = log.observations().filter(move |(probe, _)| probe.hello.as_ref() == hello);
    own.map(|(_, attempt)| attempt)
}

fn hello_bytes(attempt: &Attempt) -> usize {
    attempt.handshake.as_ref().map_or(0, |facts| facts.hello_bytes)
}
