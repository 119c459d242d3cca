//! When rounds start. Pure: the time is an input.
//!
//! All monitors start on a common tick, so that they share their lookups and the process wakes
//! seldom. One that is deciding checks again sooner, by itself.

use std::time::Duration;

use tokio::time::Instant;

/// The common tick. Jitter keeps a cluster's nodes out of step.
pub struct Ticker {
    interval: Duration,
    due: Instant,
    fast_recheck: FastRecheck,
    planned: Instant,
}

impl Ticker {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self { interval, due: now, fast_recheck: FastRecheck::default(), planned: now }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// A shorter interval does not wait for the longer one to pass.
    pub fn set_interval(&mut self, interval: Duration, now: Instant) {
        if std::mem::replace(&mut self.interval, interval) != interval {
            self.due = self.due.min(now + jitter(interval));
        }
    }

    pub fn take_if_due(&mut self, now: Instant) -> bool {
        let is_due = self.due <= now;
        if is_due {
            (self.due, self.planned) = (now + jitter(self.interval), now);
        }
        is_due
    }

    pub fn take_if_plan_is_old(&mut self, now: Instant) -> bool {
        let is_old = now >= self.planned + PLAN_LIFE;
        if is_old {
            self.planned = now;
        }
        is_old
    }

    /// Every node hears of a change to the DNS Service at the same moment, so each waits a little.
    pub fn on_plan_change(&mut self, now: Instant) {
        self.due = self.due.min(now + RECHECK.mul_f64(0.5 + 2.0 * fastrand::f64()));
    }

    pub fn recheck_soon_if(&mut self, is_deciding: bool, now: Instant) {
        self.due =
            self.fast_recheck.recheck(is_deciding, now).map_or(self.due, |due| due.min(self.due));
    }

    /// For a new monitor, which is due at once.
    pub fn schedule(&self, now: Instant) -> Schedule {
        Schedule {
            rest: self.interval.min(RECHECK) / 4,
            state: State::Resting { until: now, due: Some(now) },
            fast_recheck: FastRecheck::default(),
            partial_rounds: 0,
        }
    }
}

/// One monitor's schedule.
pub struct Schedule {
    /// The least time between the end of a round and the next.
    rest: Duration,
    state: State,
    fast_recheck: FastRecheck,
    /// Rounds in a row that left something unchecked.
    partial_rounds: u8,
}

enum State {
    Running { has_missed_a_tick: bool },
    Resting { until: Instant, due: Option<Instant> },
}

impl Schedule {
    /// `None` while it runs, or waits for the tick.
    pub fn due(&self) -> Option<Instant> {
        match self.state {
            State::Running { .. } => None,
            State::Resting { due, .. } => due,
        }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.due().is_some_and(|due| due <= now)
    }

    pub fn on_tick(&mut self, now: Instant) {
        match &mut self.state {
            State::Running { has_missed_a_tick } => *has_missed_a_tick = true,
            State::Resting { until, due } => *due = Some(now.max(*until)),
        }
    }

    pub fn on_start(&mut self) {
        self.state = State::Running { has_missed_a_tick: false };
    }

    pub fn on_end(&mut self, now: Instant, is_deciding: bool, is_whole: bool) {
        // A blip in DNS must not leave a target unchecked for a whole interval.
        self.partial_rounds = if is_whole { 0 } else { self.partial_rounds.saturating_add(1) };
        let is_deciding = is_deciding || (1..=MAX_PARTIAL_RECHECKS).contains(&self.partial_rounds);
        let (until, recheck) = (now + self.rest, self.fast_recheck.recheck(is_deciding, now));
        let is_late = matches!(self.state, State::Running { has_missed_a_tick: true });
        self.state = State::Resting { until, due: if is_late { Some(until) } else { recheck } };
    }
}

#[derive(Default)]
struct FastRecheck {
    quick_rounds: u8,
}

impl FastRecheck {
    /// A fault that comes and goes would keep a monitor hurrying for ever, so it stops now and then.
    fn recheck(&mut self, is_deciding: bool, now: Instant) -> Option<Instant> {
        let hurries = is_deciding && self.quick_rounds < MAX_QUICK_ROUNDS;
        self.quick_rounds = if hurries { self.quick_rounds + 1 } else { 0 };
        hurries.then(|| now + jitter(RECHECK))
    }
}

fn jitter(duration: Duration) -> Duration {
    duration.mul_f64(0.9 + 0.2 * fastrand::f64())
}

/// Long enough for a blip to pass, and short enough to confirm a time-out within half a minute.
const RECHECK: Duration = Duration::from_secs(3);
const MAX_QUICK_ROUNDS: u8 = 8;
const MAX_PARTIAL_RECHECKS: u8 = 2;
const PLAN_LIFE: Duration = Duration::from_secs(1);

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn beats_are_about_an_interval_apart() {
        let mut ticker = Ticker::new(MINUTE, Instant::now());
        let gap = |_| {
            let now = ticker.due();
            assert!(ticker.take_if_due(now) && !ticker.take_if_due(now));
            (ticker.due() - now).as_secs()
        };
        let gaps: Vec<_> = (0..200).map(gap).collect();
        assert!(gaps.iter().all(|gap| (54..=66).contains(gap)));
        assert!(gaps.iter().any(|gap| *gap != gaps[0]));
    }

    #[test]
    fn a_beat_is_never_lost_and_rounds_are_never_back_to_back() {
        let now = Instant::now();
        let mut schedule = Ticker::new(MINUTE, now).schedule(now);
        schedule.on_start();
        schedule.on_tick(now);
        assert_eq!(schedule.due(), None);
        schedule.on_end(now, false, true);
        assert_eq!(schedule.due(), Some(now + RECHECK / 4));

        schedule.on_start();
        schedule.on_end(now, false, true);
        assert_eq!(schedule.due(), None);
        schedule.on_tick(now);
        assert_eq!(schedule.due(), Some(now + RECHECK / 4));
    }

    #[test]
    fn hurrying_is_bounded() {
        let hurries = |is_deciding, is_whole| {
            let now = Instant::now();
            let mut schedule = Ticker::new(MINUTE, now).schedule(now);
            let round = |_| {
                schedule.on_start();
                schedule.on_end(now, is_deciding, is_whole);
                if schedule.due().is_some() { '!' } else { '.' }
            };
            (0..10).map(round).collect::<String>()
        };
        assert_eq!(hurries(true, true), "!!!!!!!!.!");
        assert_eq!(hurries(false, false), "!!........");
        assert_eq!(hurries(false, true), "..........");
    }
}
