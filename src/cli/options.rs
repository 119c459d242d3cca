//! The flags that `check` and `agent` share.

pub use crate::config::Flags as Options;
