//! Many nodes' reports to what the failing ones share. Nothing here probes.
//!
//! `gather` and `read` yield members; everything else in a [`FleetReport`] is derived from those,
//! so a saved report prints as the live one did.

mod ask;
mod baseline;
mod cause;
mod clusters;
mod condense;
mod document;
mod fisher;
mod gather;
mod hearing;
mod member;
mod names;
mod node;
pub(crate) mod placement;
mod read;
mod render;
mod report;
mod roster;
mod runtimes;
mod separate;
mod traits;

pub(crate) use ask::{AGENT_LABELS, report_on};
pub(crate) use clusters::across;
pub use document::MAX_FILE_BYTES;
pub(crate) use document::report as read_report;
pub(crate) use gather::{Patience, Progress, Search, gather};
pub(crate) use member::{Member, State};
pub use read::Reader;
pub use report::FleetReport;
pub(crate) use report::Roll;
