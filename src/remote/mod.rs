//! Runs `check` somewhere else: on every node for `sweep`, or in a workload's pod for `pod`.
//!
//! The command reads the API and starts a container with the user's [`CheckArgs`] and a
//! [`ClusterContext`]. The container, which has no token, runs [`inside`]. It writes its report to its
//! log, and a short form to its termination message in case the log cannot be read.

mod args;
pub mod attach;
mod container;
mod context;
mod error;
mod image;
pub mod inside;
pub mod pod;
pub mod sweep;
mod task;

pub use args::{CheckArgs, MISMATCH};
pub use container::SUBCOMMAND;
pub use context::ClusterContext;
pub use error::Error;
pub use task::Task;
