//! The TLS clients that workloads use, and the hellos that stand in for them.

mod blueprint;
mod change;
mod profile;
mod profiles;
mod survey;

pub use blueprint::{Blueprint, Extension};
pub use change::Change;
pub use profile::{Profile, Runtime};
pub use survey::{ClientResult, Clients, Fate, Greeting, Loss, Survey};
