//! Diagnoses one address: chooses the experiments that it still needs, and says what they show.

use std::sync::Arc;

use super::{
    Diagnosis, TargetHistory, evidence,
    matrix::{AttemptOutcome, Matrix, REPEATS},
    proof, revalidate, segment_size,
    table::Classification,
    tally::Tallies,
    timing,
};
use crate::model::{
    Attempt, BlockSign, Dial, Failure, Hello, Origin, PathCause, Purpose, Step, StepFailure, Via,
};

pub fn follow_ups(matrix: &Matrix<'_>, history: &TargetHistory) -> Vec<Dial> {
    match matrix.failing_step() {
        None => timing::follow_ups(matrix),
        Some(_) if is_login_refused(matrix) => Vec::new(),
        // A sidecar that takes the port for HTTP answers a hello as a plain web server does.
        Some(_) if speaks_another_protocol(matrix) => {
            let is_http = matrix
                .first_attempts()
                .any(|it| it.handshake.as_ref().is_some_and(|it| it.answered_in_http));
            Vec::from_iter(
                (is_http && matrix.target.via == Via::Direct).then(|| matrix.first_hop()),
            )
        }
        Some(Step::Handshake) => hellos(matrix, history),
        Some(_) => connections(matrix),
    }
}

/// `None` until the baseline has ended, and if the probe's own limits left too little to go by.
pub fn diagnosis(matrix: &Matrix<'_>, history: &TargetHistory) -> Option<Diagnosis> {
    let symptoms = matrix.symptoms()?;
    let tallies = tallies(matrix, history).ended();
    let (mut classification, mut is_unsettled) = (Classification::default(), false);
    let causes = match matrix.failing_step() {
        None => Vec::from_iter(timing::cause(matrix)),
        Some(_) if let Some(causes) = plain_causes(matrix, &measured(matrix)?) => causes,
        Some(_) => {
            classification =
                Classification::of(&tallies, matrix, history.other_name_at(matrix.address));
            match is_proved(matrix, &classification, &tallies) {
                true => classification.causes.clone(),
                false if has_too_many_local_errors(&tallies) => return None,
                // A hello never passed, but so much else was lost that it may be chance.
                false => {
                    is_unsettled = proof::may_add_up(&tallies);
                    vec![PathCause::Intermittent]
                }
            }
        }
    };
    let earlier = history.unsettled_at(matrix.address);
    Some(Diagnosis {
        symptoms,
        evidence: Arc::new(evidence::of(matrix, &classification, &tallies, earlier)),
        expected: revalidate::expectations(&classification, &tallies),
        unsettled: is_unsettled.then_some(tallies),
        causes,
        origin: Origin::ThisRound,
    })
}

/// Repeats of a connection that is slow or fails; then, as loss looks the same, many quick ones.
fn connections(matrix: &Matrix<'_>) -> Vec<Dial> {
    let mut wanted: Vec<_> = matrix.real.iter().flat_map(|&it| matrix.repeats(it)).collect();
    let ended = matrix.real.iter().flat_map(|&hello| matrix.outcomes(hello));
    let may_be_loss = |failure: &StepFailure| {
        failure.cause == Failure::Timeout
            || (failure.step == Step::Connect && matrix.has_working_sibling)
    };
    if all_of_some(ended, |it| matches!(it, AttemptOutcome::NotSent(it) if may_be_loss(&it))) {
        let made = matrix.real.len() * usize::from(1 + REPEATS);
        let search = |number| Dial {
            request: false,
            timeout: Some(matrix.timeout / 5),
            ..matrix.dial(matrix.real[0], Purpose::Search, number as u8)
        };
        wanted.extend((made..proof::WITHOUT_CONTROLS).map(search));
    }
    wanted
}

/// What the tree asks for, and the repeats that would prove its classification. A stall is taken for a
/// failure here, so that all the silent attempts wait out their time side by side.
fn hellos(matrix: &Matrix<'_>, history: &TargetHistory) -> Vec<Dial> {
    let classify = |it: &_| Classification::of(it, matrix, history.other_name_at(matrix.address));
    let mut tallies = tallies(matrix, history);
    let ended = tallies.ended();
    let settled = classify(&ended);
    let is_proved = is_proved(matrix, &settled, &ended);
    let classification = if is_proved { settled } else { classify(&tallies) };

    let mut wanted = classification.single_probes.clone();
    if classification.causes.iter().any(|cause| matches!(cause, PathCause::BlackHole(_))) {
        wanted.extend(segment_size::steps(matrix, proof::is_lossy(&tallies)));
    }
    if is_proved {
        return wanted;
    }

    let made = || matrix.entries().map(|(dial, _)| *dial);
    // The attempts that refuted a cached diagnosis are counted too, so they must be waited for.
    wanted.extend(made().filter(|dial| dial.purpose == Purpose::Revalidate));
    let mut compared: Vec<_> = made().filter(|dial| dial.purpose == Purpose::Compare).collect();
    while compared.len() < BUDGET && !has_too_many_local_errors(&tallies) {
        let next = match classification.causes.is_empty() {
            true => classification.missing.iter().copied().find(|it| tallies.of(*it).running == 0),
            false => proof::shortfall(matrix, &classification, &tallies),
        };
        let Some(hello) = next else { break };
        let number = 1 + compared.iter().filter(|dial| dial.hello == Some(hello)).count();
        compared.push(matrix.dial(Some(hello), Purpose::Compare, number as u8));
        tallies.of_mut(hello).running += 1;
    }
    wanted.extend(compared);
    wanted
}

/// The outcomes of the usual hellos without local errors. `None` if that leaves too few.
fn measured(matrix: &Matrix<'_>) -> Option<Vec<AttemptOutcome>> {
    let of = |&hello| matrix.outcomes(hello).filter(|it| *it != AttemptOutcome::LocalError);
    let all: Vec<_> = matrix.real.iter().flat_map(of).collect();
    let is_enough = all.len() > 1 || all == [AttemptOutcome::Passed] || is_login_refused(matrix);
    (is_enough && matrix.real.iter().all(|hello| of(hello).next().is_some())).then_some(all)
}

/// The causes that need no comparison of hellos.
fn plain_causes(matrix: &Matrix<'_>, measured: &[AttemptOutcome]) -> Option<Vec<PathCause>> {
    let cause = match measured {
        all if all.iter().all(|it| *it == AttemptOutcome::Passed) => return Some(Vec::new()),
        all if !all.iter().any(|outcome| matches!(outcome, AttemptOutcome::Failed(_))) => {
            let mut searches = matrix.made_for(Purpose::Search);
            let got_further = searches.any(|attempt| matrix.has_passed(attempt));
            never_sent(all)
                .filter(|_| !got_further)
                .map_or(PathCause::Intermittent, PathCause::NotSent)
        }
        [AttemptOutcome::Failed(Failure::NotTls(what)), ..] if speaks_another_protocol(matrix) => {
            // Squid answers in plain HTTP when it denies a name that it has only peeked at.
            let mut handshakes = matrix.all().filter_map(|(_, it)| it.handshake.as_ref());
            match handshakes.find_map(|facts| facts.gateway_error.clone()) {
                Some(error) if error.is_denial => PathCause::Blocked(BlockSign::GatewayPage(error)),
                _ => PathCause::NotServed(what.clone()),
            }
        }
        _ if has_healed_with_smaller_segments(matrix) => PathCause::MtuSuspected,
        _ => return None,
    };
    Some(vec![cause])
}

/// A proxy may lock the account after a few failed logins, so a refusal is not repeated.
fn is_login_refused(matrix: &Matrix<'_>) -> bool {
    let is_refused =
        |it: &Attempt| it.failure_at(Step::Proxy).is_some_and(Failure::is_about_credentials);
    all_of_some(matrix.first_attempts(), is_refused)
}

/// Some servers ban a host for aborted connections, so another protocol gets no more of them.
fn speaks_another_protocol(matrix: &Matrix<'_>) -> bool {
    let is_not_tls =
        |it: &Attempt| matches!(it.failure_at(Step::Handshake), Some(Failure::NotTls(_)));
    all_of_some(matrix.first_attempts(), is_not_tls)
}

/// Only the first attempts were silent, and the kernel gave all later ones a smaller segment size.
fn has_healed_with_smaller_segments(matrix: &Matrix<'_>) -> bool {
    let is_repeat =
        |dial: &Dial| dial.purpose == Purpose::Compare && dial.hello.is_some_and(Hello::is_real);
    let later: Option<Vec<_>> = (matrix.all().filter(|(dial, _)| is_repeat(dial)))
        .map(|(_, it)| it.mss.filter(|_| matrix.has_passed(it)))
        .collect();
    let Some(largest) = later.and_then(|sizes| sizes.into_iter().max()) else { return false };
    let is_too_large = |first: &Attempt| first.mss > Some(largest);
    matrix.first_attempts().any(is_too_large)
        && matrix.first_attempts().all(|first| match matrix.outcome(first) {
            AttemptOutcome::Passed => true,
            AttemptOutcome::Failed(Failure::Timeout) => is_too_large(first),
            _ => false,
        })
}

fn tallies(matrix: &Matrix<'_>, history: &TargetHistory) -> Tallies {
    history.unsettled_at(matrix.address).cloned().unwrap_or_default().with(matrix)
}

fn is_proved(matrix: &Matrix<'_>, classification: &Classification, ended: &Tallies) -> bool {
    !classification.causes.is_empty()
        && classification.single_probes.iter().all(|dial| matrix.attempt(dial).is_some())
        && proof::shortfall(matrix, classification, ended).is_none()
}

/// As `all`, but false where there are no items.
fn all_of_some<T>(items: impl Iterator<Item = T>, holds: impl Fn(T) -> bool) -> bool {
    items.map(holds).min().unwrap_or(false)
}

/// Attempts keep meeting local errors, and more of them would too.
fn has_too_many_local_errors(tallies: &Tallies) -> bool {
    tallies.iter().map(|(_, tally)| tally.local_errors).sum::<usize>() >= usize::from(REPEATS)
}

/// The most telling failure, if all attempts ended at the same step. ICMP errors are rate-limited,
/// so some attempts at a rejected address only time out.
fn never_sent(outcomes: &[AttemptOutcome]) -> Option<StepFailure> {
    let failures: Vec<_> = outcomes
        .iter()
        .map(|outcome| match outcome {
            AttemptOutcome::NotSent(failure) => Some(failure),
            _ => None,
        })
        .collect::<Option<_>>()?;
    let telling = failures.iter().max_by_key(|failure| match failure.cause {
        Failure::Timeout => 0,
        Failure::Status(_) | Failure::Unreachable(_) => 2,
        _ => 1,
    })?;
    failures.iter().all(|failure| failure.step == telling.step).then(|| (*telling).clone())
}

/// The most hellos that one round compares at one address. It names a fault under 30% loss.
pub const BUDGET: usize = 64;
