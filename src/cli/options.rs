//! The flags that `check` and `agent` share.
