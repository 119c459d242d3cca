//! The caps on what one round does at once.

use std::cell::Cell;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::model::{Dial, Log, State};

pub struct Limits {
    turns: Semaphore,
    slow_diagnoses: Semaphore,
    prompt_diagnoses: Semaphore,
    first_attempts: Semaphore,
    follow_ups: Semaphore,
    queries: Semaphore,
}

impl Limits {
    pub fn new() -> Self {
        Self {
            turns: Semaphore::new(BUSY_TARGETS),
            slow_diagnoses: Semaphore::new(SLOW_DIAGNOSES),
            prompt_diagnoses: Semaphore::new(PROMPT_DIAGNOSES),
            first_attempts: Semaphore::new(CONNECTIONS / 2),
            follow_ups: Semaphore::new(CONNECTIONS / 2),
            queries: Semaphore::new(QUERIES),
        }
    }

    pub async fn turn(&self) -> Turn<'_> {
        Turn {
            limits: self,
            busy: Cell::new(self.turns.acquire().await.ok()),
            has_stalled: Cell::new(false),
            is_diagnosing: Cell::new(false),
            diagnosis: OnceCell::new(),
        }
    }

    pub async fn query_socket(&self) -> Option<SemaphorePermit<'_>> {
        self.queries.acquire().await.ok()
    }
}

/// One target's share of the limits, until it is dropped.
pub struct Turn<'a> {
    limits: &'a Limits,
    busy: Cell<Option<SemaphorePermit<'a>>>,
    has_stalled: Cell<bool>,
    is_diagnosing: Cell<bool>,
    diagnosis: OnceCell<Option<SemaphorePermit<'a>>>,
}

impl Turn<'_> {
    /// A target that only waits must not keep the others waiting too.
    pub fn give_up_if_stalled<E: PartialEq, O>(&self, log: &Log<E, O>) {
        if log.iter().any(|(_, state)| matches!(state, State::Stalled(_))) {
            self.has_stalled.set(true);
            self.busy.take();
        }
    }

    /// A wave of hellos is a diagnosis. Repeats of a connection or a request are not.
    pub fn announce(&self, wanted: &[Dial]) {
        self.is_diagnosing
            .set(wanted.iter().filter_map(|dial| dial.hello).any(|hello| !hello.is_real()));
    }

    /// Waits until the dial may be made. Other targets' follow-ups never hold up a first attempt.
    pub async fn socket_for(&self, dial: &Dial) -> Option<SemaphorePermit<'_>> {
        if dial.attempt == 0 {
            return self.limits.first_attempts.acquire().await.ok();
        }
        self.busy.take();
        if self.is_diagnosing.get() {
            let Limits { slow_diagnoses, prompt_diagnoses, .. } = self.limits;
            let queue = if self.has_stalled.get() { slow_diagnoses } else { prompt_diagnoses };
            self.diagnosis.get_or_init(|| async { queue.acquire().await.ok() }).await;
        }
        self.limits.follow_ups.acquire().await.ok()
    }
}

/// Few enough that the times in a report are the network's, not a queue's in this process.
const BUSY_TARGETS: usize = 16;
/// A firewall that is flooded with waves drops some of them, and the verdicts turn vague.
const SLOW_DIAGNOSES: usize = 8;
/// Each reset costs a firewall far more than a drop, and a wave of prompt failures is soon over.
const PROMPT_DIAGNOSES: usize = 2;
/// With the agent's own port, these stay under the usual limit of 1,024 descriptors.
const CONNECTIONS: usize = 384;
const QUERIES: usize = 256;
