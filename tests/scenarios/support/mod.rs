//! What the scenarios are built from.

mod agent;
mod outcome;
mod pod;
mod process;
mod servers;

pub use agent::Agent;
pub use outcome::Outcome;
pub use pod::Pod;
pub use process::{Process, each, wait_until};
pub use servers::*;
