//! Observations to the next experiments, and to findings. No I/O, and no clock.
//!
//! Each inquiry has a `wanted` method: given its log so far, the experiments whose results it
//! needs. The inquiry is over when all of those have ended.

mod clock;
mod conclusion;
pub mod dns;
pub mod endpoint;
mod hints;
pub mod node;
#[cfg(test)]
mod rehearsal;
mod verdict;

pub use conclusion::{Conclusion, Observed, conclude};
pub use hints::{Coverage, Hints, TargetHints, TargetMemory};
