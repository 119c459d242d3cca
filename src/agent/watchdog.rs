//! Tells `/healthz` whether the rounds are still making progress.

use std::time::Duration;

use tokio::{sync::watch, time::Instant};

/// The time by which the rounds have promised their next sign of life.
#[derive(Clone)]
pub struct Watchdog(watch::Sender<Instant>);

impl Watchdog {
    pub fn new() -> Self {
        Self(watch::Sender::new(Instant::now() + MARGIN))
    }

    pub fn expect_within(&self, time: Duration) {
        self.0.send_replace(Instant::now() + time + MARGIN);
    }

    pub fn is_alive(&self) -> bool {
        Instant::now() <= *self.0.borrow()
    }
}

/// A restart loses the confirmed findings, so a starved agent gets ample time.
const MARGIN: Duration = Duration::from_secs(60);
