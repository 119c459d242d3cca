//! Says which hello to send next, until the cause that the decision tree gives is safe from chance.

use super::{
    matrix::Matrix,
    table::Classification,
    tally::{HelloOutcome, Tallies},
};
use crate::{
    diagnose::chance::{AGAINST_A_SOUND_PATH, Controls},
    model::{Hello, PathCause},
};

/// The hello to send next, or `None` if the classification will be proved once all that is under way has
/// gone as it expects.
pub fn shortfall(
    matrix: &Matrix<'_>,
    classification: &Classification,
    tallies: &Tallies,
) -> Option<Hello> {
    let failures = |hello| tallies.of(hello).failures() + tallies.of(hello).running;
    match classification.causes.as_slice() {
        [PathCause::Intermittent] => {
            let attempts = |hello| tallies.of(hello).passed + failures(hello);
            return classification
                .seen
                .iter()
                .map(|(hello, _)| *hello)
                .find(|hello| attempts(*hello) < FOR_A_RATE);
        }
        [PathCause::TooSlow(_)] => return None,
        _ => {}
    }
    // An open cause needs less proof, unless it would be reported as a dead address.
    let is_named = matrix.has_working_sibling
        || classification.causes.iter().any(|cause| !matches!(cause, PathCause::Inconclusive(_)));
    let pooled: usize = classification.stopped().map(failures).sum();
    let weakest = classification.decisive().min_by_key(|hello| failures(*hello))?;

    let crossing =
        classification.seen.iter().find(|(_, outcome)| *outcome == HelloOutcome::Crosses);
    let Some(&(control, _)) = crossing else {
        return (pooled < if is_named { WITHOUT_CONTROLS } else { FOR_AN_OPEN_CAUSE })
            .then_some(weakest);
    };
    let controls = controls(tallies);
    let stopped = match failures(weakest) {
        few if !controls.rule_out_chance(few, AGAINST_ANOTHER_CAUSE) => few,
        _ if is_named && !controls.rule_out_chance(pooled, AGAINST_A_SOUND_PATH) => pooled,
        _ => return None,
    };
    let with_a_pass = Controls { passed: controls.passed + 1, ..controls }.log_odds(stopped);
    Some(if with_a_pass > controls.log_odds(stopped + 1) { control } else { weakest })
}

/// Whether the controls pass often enough for more rounds of the same to settle anything.
pub fn may_add_up(tallies: &Tallies) -> bool {
    let Controls { passed, lost } = controls(tallies);
    passed > 0 && 2 * passed >= lost
}

/// Whether a hello that crosses has also been lost.
pub fn is_lossy(tallies: &Tallies) -> bool {
    controls(tallies).lost > 0
}

/// The attempts with hellos that are known to cross.
fn controls(tallies: &Tallies) -> Controls {
    let mut controls = Controls::default();
    for (hello, tally) in tallies.iter() {
        if let crossings @ 1.. = tallies.crossings(hello) {
            controls.passed += crossings + tally.running;
            controls.lost += tally.passed + tally.failures() - crossings;
        } else if tally.alerts + tally.resets + tally.broken > 0 {
            // This hello is refused outright, so where it met silence instead, it was lost.
            controls.lost += tally.silent;
        }
    }
    controls
}

/// Each decisive hello by itself. On a clean path, four failures beside four passes reach it.
const AGAINST_ANOTHER_CAUSE: f64 = 150.0;
/// Where nothing passes, the rate of loss is unknown. At 70%, so many in a row fail once in 2,500.
pub const WITHOUT_CONTROLS: usize = 22;
const FOR_AN_OPEN_CAUSE: usize = 8;
/// Attempts with each usual hello, so that the evidence of loss has a rate.
const FOR_A_RATE: usize = 4;
