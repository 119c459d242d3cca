//! One address's matrix to its causes.

use super::matrix::{Matrix, Outcome};
use crate::model::{Failure, Hello, Step, StepFailure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Every attempt ended at the connect or proxy step.
    NotSent(StepFailure),
    SplitDropped,
    LargeDropped,
    PostQuantumRejected,
    BlackHole(Direction),
    Blocked,
    ClassicalRejected,
    MtuSuspected,
    Intermittent,
    /// Silence behind a proxy, where this cause and a black hole beyond the proxy look alike.
    BlackHoleOr(Box<Self>),
    Unexplained,
    /// The probe's own limits left too little to go by.
    Unmeasured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Outbound,
    Inbound,
}

/// None for a sound path, and two where a firewall and a black hole share one.
pub fn causes(matrix: &Matrix<'_>, is_proxied: bool) -> Vec<Cause> {
    if matrix.trouble().is_none() {
        return Vec::new();
    }
    let measured_of = |&hello| matrix.outcomes(hello).filter(|outcome| *outcome != Outcome::Void);
    if matrix.real.iter().any(|hello| measured_of(hello).next().is_none()) {
        return vec![Cause::Unmeasured];
    }
    let measured: Vec<_> = matrix.real.iter().flat_map(measured_of).collect();
    if measured.iter().all(|outcome| *outcome == Outcome::Passed) {
        return Vec::new();
    }
    if measured.len() < 2 {
        return vec![Cause::Unmeasured];
    }
    if !measured.iter().any(|outcome| matches!(outcome, Outcome::Failed(_))) {
        return vec![never_sent(&measured).map_or(Cause::Intermittent, Cause::NotSent)];
    }
    if healed_with_smaller_segments(matrix) {
        return vec![Cause::MtuSuspected];
    }

    let causes = read_rows(matrix).unwrap_or_else(|cause| vec![cause]);
    let is_silent = read(matrix, Hello::POST_QUANTUM) == Ok(Row::Silent);
    let qualify = |cause| match cause {
        Cause::LargeDropped | Cause::PostQuantumRejected | Cause::Blocked
            if is_proxied && is_silent =>
        {
            Cause::BlackHoleOr(Box::new(cause))
        }
        cause => cause,
    };
    causes.into_iter().map(qualify).collect()
}

/// What all the attempts of one hello agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Row {
    Passes,
    Silent,
    Alert,
    /// Any other failure, or a mix of failures.
    Fails,
}

fn read_rows(matrix: &Matrix<'_>) -> Result<Vec<Cause>, Cause> {
    use Row::{Alert, Passes, Silent};
    let row = |hello| read(matrix, hello);
    let (classical, post_quantum) = (row(Hello::CLASSICAL)?, row(Hello::POST_QUANTUM)?);
    if post_quantum == Passes {
        return Ok(vec![if classical == Alert {
            Cause::ClassicalRejected
        } else {
            Cause::Unexplained
        }]);
    }
    // A server that refuses every classical hello still shows which of them reached it.
    let refuses_classical = classical == Alert && post_quantum != Alert;
    let crossed = |row| if refuses_classical && row == Alert { Passes } else { row };
    let (classical, padded, split) =
        (crossed(classical), crossed(row(Hello::PADDED)?), crossed(row(Hello::SPLIT)?));

    let cause = match (classical, post_quantum, padded, split, row(Hello::SMALL_SEGMENTS)?) {
        (Passes, Silent, Silent, Passes, Passes) => Cause::BlackHole(Direction::Outbound),
        // An alert for the padding also shows that a large hello got there.
        (Passes, Silent, Passes | Alert, Passes, Passes)
        | (Silent, Silent, Silent, Silent, Passes) => Cause::BlackHole(Direction::Inbound),
        (.., Passes) => Cause::Unexplained,
        (Passes, ..) => by_size(padded, split),
        (Silent, ..) if row(Hello::CLASSICAL.in_small_segments())? == Passes => {
            let small = |hello: Hello| row(hello.in_small_segments());
            let behind_it = by_size(small(Hello::PADDED)?, small(Hello::SPLIT)?);
            return Ok(vec![behind_it, Cause::BlackHole(Direction::Inbound)]);
        }
        (_, _, Passes, _, _) | (_, _, _, Passes, _) => Cause::Unexplained,
        _ if nothing_came_back(matrix) => Cause::Blocked,
        _ => Cause::Unexplained,
    };
    Ok(vec![cause])
}

/// The classical hello passes, and the post-quantum one fails in segments of any size.
fn by_size(padded: Row, split: Row) -> Cause {
    match (padded == Row::Passes, split == Row::Passes) {
        (false, false) => Cause::SplitDropped,
        (false, true) => Cause::LargeDropped,
        (true, true) => Cause::PostQuantumRejected,
        (true, false) => Cause::Unexplained,
    }
}

/// A row, or the verdict that stands in for all others when its attempts do not make one.
fn read(matrix: &Matrix<'_>, hello: Hello) -> Result<Row, Cause> {
    let (mut passes, mut not_sent, mut failures) = (0, 0, Vec::new());
    for outcome in matrix.outcomes(Some(hello)) {
        match outcome {
            Outcome::Passed => passes += 1,
            Outcome::Failed(failure) => failures.push(failure),
            Outcome::NotSent(_) => not_sent += 1,
            Outcome::Void => {}
        }
    }
    match (passes, failures.len()) {
        (2.., 0) => Ok(Row::Passes),
        (0, 2..) if failures.iter().all(|failure| *failure == Failure::Timeout) => Ok(Row::Silent),
        (0, 2..) if failures.iter().all(|failure| matches!(failure, Failure::Alert(_))) => {
            Ok(Row::Alert)
        }
        (0, 2..) => Ok(Row::Fails),
        (0, _) | (_, 0) if not_sent == 0 => Err(Cause::Unmeasured),
        _ => Err(Cause::Intermittent),
    }
}

/// The most telling failure, if all attempts ended at the same step. ICMP errors are rate-limited,
/// so some attempts at a rejected address only time out.
fn never_sent(outcomes: &[Outcome]) -> Option<StepFailure> {
    let failures: Vec<_> = outcomes
        .iter()
        .map(|outcome| match outcome {
            Outcome::NotSent(failure) => Some(failure),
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

fn nothing_came_back(matrix: &Matrix<'_>) -> bool {
    matrix.real.iter().flat_map(|&hello| matrix.row(hello)).all(|attempt| {
        let received = attempt.handshake.as_ref().map_or(0, |facts| facts.received_bytes);
        let failure = attempt.failure_at(Step::Handshake);
        received == 0 && matches!(failure, None | Some(Failure::Timeout | Failure::Reset))
    })
}

/// Only the first attempts were silent, and the kernel gave all later ones a smaller segment size.
fn healed_with_smaller_segments(matrix: &Matrix<'_>) -> bool {
    let later: Option<Vec<_>> = matrix
        .real
        .iter()
        .flat_map(|&hello| matrix.repeats(hello))
        .map(|dial| {
            matrix.attempt(&dial).filter(|attempt| matrix.outcome(attempt) == Outcome::Passed)?.mss
        })
        .collect();
    let Some(largest_later) = later.and_then(|sizes| sizes.into_iter().max()) else { return false };
    matrix.baseline().filter_map(|dial| matrix.attempt(&dial)).all(|first| {
        match matrix.outcome(first) {
            Outcome::Passed => true,
            Outcome::Failed(Failure::Timeout) => first.mss > Some(largest_later),
            _ => false,
        }
    })
}
