//! Weighs whether connections of one kind fail because of a fault, or by random loss.
//!
//! The rival of "this kind is stopped" is "it gets through, and every attempt happened to be lost".
//! The kinds that do get through are the controls: they show how much the path loses, so a clean path
//! needs few repeats and a lossy one more.

/// The connections of kinds that are known to get through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Controls {
    pub passed: usize,
    pub lost: usize,
}

impl Controls {
    /// Whether `failures` without a pass beat random loss by `odds` to one.
    pub fn rule_out_chance(self, failures: usize, odds: f64) -> bool {
        self.log_odds(failures) >= odds.ln()
    }

    /// The fewest failures that would. `None` if the controls lose too much for any that fit a `u8`.
    pub fn failures_needed(self, odds: f64) -> Option<u8> {
        (1..=u8::MAX).find(|failures| self.rule_out_chance((*failures).into(), odds))
    }

    /// How much better `stopped` failures without a pass are explained by a fault than by loss.
    ///
    /// The fault's side averages over rates of loss, and chance gets the one rate that suits it best.
    /// By Ville's inequality, chance then reaches odds of `n` at most once in `n` inquiries, at any
    /// rate of loss and however often the odds are looked at.
    pub fn log_odds(self, stopped: usize) -> f64 {
        let Self { passed, lost } = self;
        let at_any_rate = (1..=lost).fold(1.0 / (passed + 1) as f64, |likelihood, count| {
            likelihood * count as f64 / (passed + 1 + count) as f64
        });
        let without_loss = if lost == 0 { LOSSLESS_PATHS } else { 0.0 };
        let by_fault = without_loss + (1.0 - LOSSLESS_PATHS) * at_any_rate;

        let total = (passed + lost + stopped) as f64;
        let term = |count: usize| match count {
            0 => 0.0,
            _ => count as f64 * (count as f64 / total).ln(),
        };
        by_fault.ln() - term(passed) - term(lost + stopped)
    }
}

/// The odds that a finding needs against a sound path. Several causes could be named, so this is
/// well above 1,000.
pub const AGAINST_A_SOUND_PATH: f64 = 3_000.0;
/// The share of paths that are taken to lose nothing. It affects the cost of a proof, not its safety.
const LOSSLESS_PATHS: f64 = 0.7;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_controls_call_for_more_repeats() {
        let needed = |(passed, lost)| Controls { passed, lost }.failures_needed(150.0);
        assert_eq!([(4, 0), (14, 6), (10, 10)].map(needed), [Some(4), Some(9), Some(17)]);
        assert_eq!(needed((1, 20)), None);
    }
}
