//! The TLS clients that workloads use, and the hellos that stand in for them.

mod change;
mod hello_spec;
mod profile;
mod profiles;
mod survey;

pub use change::Change;
pub use hello_spec::{ClientHelloSpec, Extension};
pub use profile::{Profile, Runtime};
pub use survey::{ClientResult, Clients, HelloProbe, Loss, ProfileOutcome, Survey};
