//! The alerts and dashboards, through promtool, Prometheus and Alertmanager.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod alerts;
mod chart;
mod dashboards;
mod files;
mod generated;
mod notifications;
mod scenario;
mod stack;
