//! The image, the chart and the agent in a real two-node cluster. Start them with
//! `tests/lab/run cluster`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod harness;

mod fleet;
mod install;
mod monitoring;
