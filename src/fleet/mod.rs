//! Many nodes' reports to what the failing ones share. Nothing here probes.
//!
//! `gather` and `read` yield members; everything else in a [`FleetReport`] is derived from those,
//! so a saved report prints as the live one did.

mod ask;
mod cause;
mod fisher;
mod gather;
mod member;
mod placement;
mod read;
mod roster;
mod sentence;
mod separate;
mod table;
mod text;
mod traits;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

pub(crate) use gather::{Search, gather};
pub use read::{MAX_FILE_BYTES, Reader};

use crate::model::Status;
use cause::{Cause, Gap};
use member::{Member, State};
use traits::Traits;

/// What a fleet's nodes found. Its JSON form is a public interface.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetReport {
    kind: &'static str,
    schema_version: u32,
    time: Timestamp,
    status: Status,
    counts: Counts,
    /// What limited the search.
    notes: Vec<String>,
    causes: Vec<Cause>,
    gaps: Vec<Gap>,
    nodes: Vec<Member>,
}

impl FleetReport {
    const KIND: &str = "FleetReport";
    const SCHEMA_VERSION: u32 = 1;

    fn new(time: Timestamp, mut nodes: Vec<Member>, notes: Vec<String>) -> Self {
        nodes.sort_by(|left, right| left.identity().cmp(&right.identity()));
        let traits = Traits::of(&nodes);
        let counts = Counts::of(&nodes);
        Self {
            kind: Self::KIND,
            schema_version: Self::SCHEMA_VERSION,
            time,
            status: counts.status(),
            counts,
            notes,
            causes: cause::causes(&nodes, &traits),
            gaps: cause::gaps(&nodes, &traits),
            nodes,
        }
    }

    /// A failure also when an agent is silent, and unknown when most nodes have no verdict.
    pub fn status(&self) -> Status {
        self.status
    }
}

/// Each node is counted once, by the worst that is known of it.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    nodes: usize,
    failing: usize,
    unreported: usize,
    warning: usize,
    pending: usize,
    healthy: usize,
    exempt: usize,
}

impl Counts {
    fn of(members: &[Member]) -> Self {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        enum Verdict {
            Exempt,
            Healthy,
            Pending,
            Warning,
            Unreported,
            Failing,
        }
        let mut worst = BTreeMap::new();
        for member in members {
            let verdict = match (member.status, member.state) {
                (Status::Failure, _) => Verdict::Failing,
                (_, State::Silent | State::Stale | State::Missing) => Verdict::Unreported,
                (Status::Warning, _) => Verdict::Warning,
                (_, State::Exempt) => Verdict::Exempt,
                (Status::Ok, State::Reporting) if member.unconfirmed.is_empty() => Verdict::Healthy,
                _ => Verdict::Pending,
            };
            let known = worst.entry(&member.name).or_insert(verdict);
            *known = verdict.max(*known);
        }
        let count = |wanted| worst.values().filter(|verdict| **verdict == wanted).count();
        Self {
            nodes: worst.len(),
            failing: count(Verdict::Failing),
            unreported: count(Verdict::Unreported),
            warning: count(Verdict::Warning),
            pending: count(Verdict::Pending),
            healthy: count(Verdict::Healthy),
            exempt: count(Verdict::Exempt),
        }
    }

    fn status(&self) -> Status {
        match self {
            _ if self.failing + self.unreported > 0 => Status::Failure,
            _ if self.pending > self.healthy + self.warning => Status::Unknown,
            _ if self.warning > 0 => Status::Warning,
            _ if self.healthy > 0 => Status::Ok,
            _ => Status::Unknown,
        }
    }
}
