//! The real binary against real faults, on loopback sockets.
//!
//! A scenario that calls `assert_diagnosis` also pins the text report in `snapshots/`. After a
//! change of wording, run with `INSTA_UPDATE=always` and read the diff.

#![cfg(all(feature = "sim", target_os = "linux"))]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod addresses;
mod agent;
mod answers;
mod budget;
mod catalogue;
mod certificates;
mod chance;
mod clients;
mod demo;
mod dns;
mod dns_libraries;
mod hellos;
mod history;
mod hostile_peers;
mod http;
mod kinds;
mod load;
mod overrides;
mod own_limits;
mod own_log;
mod own_port;
mod pod_settings;
mod presets;
mod proxies;
mod reload;
mod support;
mod tls;
mod variables;
mod wait;
