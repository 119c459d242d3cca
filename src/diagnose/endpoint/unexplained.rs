//! The last rule: a target cannot pass while its log holds a failure that no other rule has explained.
//!
//! The other rules each read the attempts that they asked for. This one reads them all, so a failure
//! that they overlook is reported with no cause, and is never dropped.

use std::sync::Arc;

use super::{ProbePlanner, Time, certificate, evidence, matrix::Matrix, path};
use crate::{
    diagnose::Assessment,
    model::{
        AddressEvidence, Attempt, Cause, CheckDetail, CheckStatus, Dial, Failure, Finding, Hello,
        Level, Origin, PathCause, PathFault, Purpose, Step, Subject, Topic,
    },
};

/// Runs after the other rules. Says whether it found such a failure.
pub fn judge(
    planner: &ProbePlanner<'_>,
    matrices: &[Matrix<'_>],
    time: Time,
    assessment: &mut Assessment,
) -> bool {
    let would_pass = assessment.judged.contains(&Subject::of(&planner.target.name, Topic::Path))
        && assessment.causes.iter().all(|finding| finding.level == Level::Warning);
    let (mut cases, mut only_profiles) = (Vec::new(), true);
    for matrix @ &Matrix { address, .. } in matrices {
        let usual = matrix.all().filter(|(dial, attempt)| {
            dial.purpose.is_like_a_workload()
                && dial.hello.is_none_or(Hello::is_real)
                && !attempt.is_local_error()
        });
        let (failed, passed): (Vec<_>, Vec<_>) = usual.partition(|(_, it)| it.failure.is_some());
        // A profile has a short time limit, so its silence only calls for the samples in the log.
        let profiles = planner.history.profile_failures_at(address).iter();
        let profiles: Vec<_> = profiles.filter(|attempt| !has_timed_out(attempt)).collect();

        let later = failed.iter().filter(|(_, it)| !it.hello_crossed()).count() + profiles.len();
        if later > 0 && matrix.first_attempts().all(Attempt::hello_crossed) {
            assessment.check(
                CheckStatus::Failure,
                CheckDetail::LaterFailures(address, later),
                &[Topic::Path],
            );
        }

        let open =
            failed.iter().filter(|(dial, it)| !is_explained(matrix, dial, it, time, assessment));
        let mut open: Vec<_> = open.map(|(_, attempt)| *attempt).collect();
        only_profiles &= open.is_empty();
        open.extend(profiles);
        if would_pass && !open.is_empty() {
            let passed: Vec<_> = passed.into_iter().map(|(_, attempt)| attempt).collect();
            let evidence = Arc::new(evidence::of_unexplained(matrix, &passed, &open));
            cases.push(AddressEvidence { address, evidence, origin: Origin::ThisRound });
        }
    }
    let is_found = !cases.is_empty();
    if is_found {
        let fault = PathFault::untried(planner.target, PathCause::Unexplained { only_profiles });
        assessment.add_finding(path::finding(PathFault { cases, tried: matrices.len(), ..fault }));
    }
    is_found
}

/// Every reason for which a connection like a workload's may fail at a target that has no failure.
fn is_explained(
    matrix: &Matrix<'_>,
    dial: &Dial,
    attempt: &Attempt,
    time: Time,
    assessment: &Assessment,
) -> bool {
    // A server that was slow before the diagnosis began gets a queue from it.
    let is_queued = dial.purpose == Purpose::Compare
        && has_timed_out(attempt)
        && matrix
            .first_attempts()
            .any(|it| it.failure.is_none() && it.timings.until_request() > matrix.timeout / 5);
    let problem = attempt.certificate().and_then(|seen| seen.problem.as_ref());
    is_queued
        || problem.is_some_and(|problem| certificate::is_the_clocks_fault(problem, time))
        || matrix.target.is_localhost()
            && matrix.all().all(|(_, it)| it.failure_at(Step::Connect) == Some(&Failure::Refused))
        || assessment.causes.iter().any(|warning| warns_of(warning, dial, attempt))
}

fn warns_of(warning: &Finding, dial: &Dial, attempt: &Attempt) -> bool {
    let in_handshake = attempt.failure_at(Step::Handshake);
    match &warning.cause {
        Cause::Path(fault) if fault.cases.iter().any(|case| case.address == dial.address) => {
            match fault.cause {
                PathCause::OldServer(_) => in_handshake.is_some(),
                PathCause::MtuSuspected => in_handshake == Some(&Failure::Timeout),
                PathCause::ClassicalRejected => {
                    in_handshake.is_some() && dial.hello == Some(Hello::CLASSICAL)
                }
                _ => false,
            }
        }
        // The rule for requests reads every one, so a request that failed is what it warns of.
        Cause::Service(cause) => {
            cause.address == dial.address
                && [&cause.sample, attempt].iter().all(|it| it.failure_at(Step::Request).is_some())
        }
        _ => false,
    }
}

fn has_timed_out(attempt: &Attempt) -> bool {
    attempt.failure.as_ref().is_some_and(|failure| failure.cause == Failure::Timeout)
}
