//! When the next round starts.

use std::time::Duration;

pub struct Schedule {
    interval: Duration,
    quick_rounds: u8,
}

impl Schedule {
    pub fn new(interval: Duration) -> Self {
        Self { interval, quick_rounds: 0 }
    }

    /// The pause after a round that took `took`. Jitter keeps a cluster's nodes out of step.
    pub fn pause(&mut self, took: Duration, is_deciding: bool) -> Duration {
        let usual = jitter(self.interval).saturating_sub(took).max(self.interval.min(RECHECK) / 4);
        // A fault that comes and goes would otherwise keep the agent hurrying for ever.
        if is_deciding && self.quick_rounds < MAX_QUICK_ROUNDS {
            self.quick_rounds += 1;
            return usual.min(jitter(RECHECK));
        }
        self.quick_rounds = 0;
        usual
    }

    /// Every node hears of a change to the DNS Service at the same moment.
    pub fn pause_after_news(&self) -> Duration {
        RECHECK.mul_f64(0.5 + 2.0 * fastrand::f64())
    }
}

fn jitter(duration: Duration) -> Duration {
    duration.mul_f64(0.9 + 0.2 * fastrand::f64())
}

/// Long enough for a blip to pass, and short enough to confirm a time-out within half a minute.
const RECHECK: Duration = Duration::from_secs(3);
const MAX_QUICK_ROUNDS: u8 = 8;

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn rounds_start_about_an_interval_apart_and_never_back_to_back() {
        let mut schedule = Schedule::new(MINUTE);
        let pauses: Vec<_> =
            (0..200).map(|_| schedule.pause(Duration::from_secs(10), false).as_secs()).collect();
        assert!(pauses.iter().all(|pause| (44..=56).contains(pause)));
        assert!(pauses.iter().any(|pause| *pause != pauses[0]));
        assert_eq!(schedule.pause(MINUTE * 2, false), RECHECK / 4);
    }

    #[test]
    fn hurrying_is_bounded() {
        let mut schedule = Schedule::new(MINUTE);
        let is_quick: Vec<_> =
            (0..10).map(|_| schedule.pause(Duration::ZERO, true) < RECHECK * 2).collect();
        assert_eq!(is_quick, [true, true, true, true, true, true, true, true, false, true]);
    }
}
