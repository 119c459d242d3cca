//! What the experiments at one address came to.

use std::{net::SocketAddr, sync::Arc};

use super::{
    matrix::AttemptOutcome,
    tally::{HelloOutcome, Tallies},
};
use crate::model::{Hello, Origin, PathCause, PathEvidence};

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    /// How the baseline ended.
    pub(super) symptoms: Vec<AttemptOutcome>,
    pub(super) decision: Decision,
    pub(super) evidence: Arc<PathEvidence>,
    /// What a few hellos will do for as long as it holds.
    pub(super) expected: Vec<Expected>,
    /// Counts that proved nothing yet, for the next round to add to.
    pub(super) unsettled: Option<Tallies>,
    pub(super) origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    /// None for a sound path.
    Found(Vec<PathCause>),
    /// A hello never passed, and so much else was lost that it may be chance.
    Undecided,
    /// The probe's own limits left too little to go by.
    Unmeasured,
}

/// What the path does to one hello that a diagnosis rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expected {
    pub hello: Hello,
    pub outcome: HelloOutcome,
    pub is_acknowledged: Option<bool>,
}

impl Diagnosis {
    pub fn address(&self) -> SocketAddr {
        self.evidence.address
    }

    pub(super) fn causes(&self) -> &[PathCause] {
        match &self.decision {
            Decision::Found(causes) => causes,
            Decision::Undecided => &[PathCause::Intermittent],
            Decision::Unmeasured => &[],
        }
    }

    /// Whether the same symptoms, elsewhere or later, are likely to have the same causes.
    pub fn is_steady(&self) -> bool {
        use PathCause::{ConnectsDelayed, Intermittent, MtuSuspected, NotServed, Slow};
        let is_seen_afresh = |cause: &PathCause| {
            matches!(
                cause,
                Intermittent | MtuSuspected | NotServed(_) | Slow(..) | ConnectsDelayed { .. }
            )
        };
        !self.causes().is_empty() && !self.causes().iter().any(is_seen_afresh)
    }

    /// Whether it may hold for another name at its address: no hello was sent, or the name passed.
    pub fn is_about_the_address(&self) -> bool {
        let mut crossing = self.expected.iter().filter(|expected| !expected.outcome.is_stopped());
        self.expected.is_empty() || crossing.any(|expected| expected.hello == Hello::CLASSICAL)
    }

    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.origin = origin;
        self
    }
}
