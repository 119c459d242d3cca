//! Runs `check` somewhere else: on every node for `sweep`, or in a workload's pod for `pod`.
//!
//! The operator's command reads the API and starts a container with an [`Order`] and a
//! [`Briefing`]. The container, which has no token, runs [`inside`]. It writes its
//! report to its log, and a digest to its termination message in case the log cannot be read.

mod anchor;
pub mod attach;
mod briefing;
mod container;
mod digest;
mod error;
mod image;
pub mod inside;
mod order;
pub mod pod;
pub mod sweep;
mod task;

pub use anchor::Anchors;
pub use briefing::Briefing;
pub use container::SUBCOMMAND;
pub use error::Error;
pub use order::{MISMATCH, Order};
pub use task::Errand;
