//! The caps on what one round does at once.

use std::cell::Cell;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::model::{Log, State};

pub struct Limits {
    turns: Semaphore,
    diagnoses: Semaphore,
    connections: Semaphore,
    queries: Semaphore,
}

impl Limits {
    pub fn new() -> Self {
        Self {
            turns: Semaphore::new(BUSY_TARGETS),
            diagnoses: Semaphore::new(DIAGNOSES),
            connections: Semaphore::new(CONNECTIONS),
            queries: Semaphore::new(QUERIES),
        }
    }

    pub async fn turn(&self) -> Turn<'_> {
        Turn {
            limits: self,
            busy: Cell::new(self.turns.acquire().await.ok()),
            diagnosis: OnceCell::new(),
        }
    }

    pub async fn connection_socket(&self) -> Option<SemaphorePermit<'_>> {
        self.connections.acquire().await.ok()
    }

    pub async fn query_socket(&self) -> Option<SemaphorePermit<'_>> {
        self.queries.acquire().await.ok()
    }
}

/// One target's share of the limits, until it is dropped.
pub struct Turn<'a> {
    limits: &'a Limits,
    busy: Cell<Option<SemaphorePermit<'a>>>,
    diagnosis: OnceCell<Option<SemaphorePermit<'a>>>,
}

impl Turn<'_> {
    /// A target that only waits must not keep the others waiting too.
    pub fn give_up_if_stalled<E: PartialEq, O>(&self, log: &Log<E, O>) {
        if log.iter().any(|(_, state)| matches!(state, State::Stalled(_))) {
            self.busy.take();
        }
    }

    /// Waits until this target may send follow-ups.
    pub async fn start_diagnosis(&self) {
        self.busy.take();
        self.diagnosis.get_or_init(|| async { self.limits.diagnoses.acquire().await.ok() }).await;
    }
}

/// Few enough that the times in a report are the network's, not a queue's in this process.
const BUSY_TARGETS: usize = 16;
/// A firewall that is flooded with waves drops some of them, and the verdicts turn vague.
const DIAGNOSES: usize = 6;
/// With the agent's own port, these stay under the usual limit of 1,024 descriptors.
const CONNECTIONS: usize = 256;
const QUERIES: usize = 256;
