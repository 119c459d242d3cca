//! `fleet` and `sweep`, run as a user would: on saved reports, and against a mock API server.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod baseline;
mod clusters;
mod container;
mod credentials;
mod kubelets;
mod live;
mod outages;
mod patience;
mod saved;
mod separators;
mod support;
mod sweep;
mod tickets;
