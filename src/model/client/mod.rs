//! The TLS clients that workloads use, and the hellos that stand in for them.

mod blueprint;
mod change;
mod profile;
mod profiles;
mod survey;

pub use blueprint::{ClientHelloSpec, Extension};
pub use change::Change;
pub use profile::{Profile, Runtime};
pub use survey::{ClientResult, Clients, HelloProbe, Loss, ProfileOutcome, Survey};
