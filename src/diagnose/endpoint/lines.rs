//! The lines of a report that show a target's connections.

use super::{
    Addresses, evidence,
    matrix::{AttemptOutcome, Matrix},
};
use crate::{
    diagnose::{sidecar::NOT_VERIFIED, verdict::Verdict},
    model::{Area, Attempt, Check, CheckStatus, Hello, Step, Target, Topic, Via, count, list},
};

pub fn report(
    target: &Target,
    all_hellos: bool,
    addresses: &Addresses,
    matrices: &[Matrix<'_>],
    verdict: &mut Verdict,
) {
    let mut line =
        |check: Check| verdict.line(check.about(&target.name), &[Topic::Path, Topic::Proxy]);
    for matrix in matrices {
        let place = match target.via {
            Via::Proxy(_) => format!("via proxy {}", matrix.address),
            _ => matrix.address.to_string(),
        };
        for dial in matrix.baseline() {
            line_for(matrix, dial.hello, &place, matrix.attempt(&dial))
                .into_iter()
                .for_each(&mut line);
        }
        for hello in Hello::WAVE.into_iter().filter(|hello| all_hellos && !hello.is_real()) {
            follow_up_line(matrix, hello, &place).into_iter().for_each(&mut line);
        }
    }
    if !addresses.unrouted.is_empty() {
        let detail = format!(
            "this pod has no route in the family of {}",
            list(addresses.unrouted.iter().map(|address| address.ip()))
        );
        line(Check::new(Area::Endpoint, "other addresses", CheckStatus::Skipped, detail));
    }
    if addresses.over_the_cap > 0 {
        let left = count(addresses.over_the_cap, "address is", "addresses are");
        let detail = format!("{left} beyond the {} that one round tries", Addresses::CAP);
        line(Check::new(Area::Endpoint, "other addresses", CheckStatus::Skipped, detail));
    }
}

fn line_for(
    matrix: &Matrix<'_>,
    hello: Option<Hello>,
    place: &str,
    attempt: Option<&Attempt>,
) -> Option<Check> {
    let attempt = attempt?;
    let name = hello.map_or_else(|| "connect".to_owned(), |hello| format!("{hello} handshake"));
    let (status, detail) = match (matrix.outcome(attempt), &attempt.failure) {
        _ if matrix.is_behind_a_sidecar() => (CheckStatus::Skipped, format!(" {NOT_VERIFIED}")),
        (AttemptOutcome::Passed, _) | (_, None) => (CheckStatus::Ok, agreed(attempt)),
        (AttemptOutcome::LocalError, Some(failure)) => {
            (CheckStatus::Skipped, format!(": {}", failure.cause))
        }
        (_, Some(failure)) => (
            CheckStatus::Failure,
            format!(", {} step: {}", failure.step.name(), attempt.how_it_failed()?),
        ),
    };
    let steps = [Step::Connect, Step::Proxy, Step::Handshake];
    let took = steps.into_iter().filter_map(|step| attempt.timings.of(step)).sum();
    Some(Check::new(Area::Endpoint, name, status, format!("{place}{detail}")).took(Some(took)))
}

fn agreed(attempt: &Attempt) -> String {
    let Some(facts) = &attempt.handshake else { return String::new() };
    let size = format!("{}-byte hello", facts.hello_bytes);
    let retried = facts.retried.then_some("after a retry request");
    let anonymous = facts.wants_client_certificate.then_some("asks for a client certificate");
    let parts = [Some(size.as_str()), facts.version, facts.group, retried, anonymous];
    parts.into_iter().flatten().map(|part| format!(", {part}")).collect()
}

/// No workload sends these hellos, so their failure alone is no fault.
fn follow_up_line(matrix: &Matrix<'_>, hello: Hello, place: &str) -> Option<Check> {
    let passes = matrix.outcomes(Some(hello)).all(|outcome| outcome == AttemptOutcome::Passed);
    let status = if passes { CheckStatus::Ok } else { CheckStatus::Failure };
    let slowest = matrix.row(Some(hello)).filter_map(|attempt| attempt.timings.handshake).max();
    matrix.row(Some(hello)).next()?;
    let detail =
        format!("{place}{}", evidence::record(matrix, Some(hello), matrix.row(Some(hello))));
    Some(Check::new(Area::Endpoint, hello.to_string(), status, detail).took(slowest))
}
