//! Holds every build to what the released versions promised.
//!
//! Each version wrote or read every file in its folder. Never regenerate one: a build may add to
//! them, and may not take away.

#![cfg(all(feature = "sim", target_os = "linux"))]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agent;
mod files;
mod names;
#[allow(dead_code, unused_imports)]
#[path = "../scenarios/support/mod.rs"]
mod support;

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use serde_json::Value;
use support::{Outcome, Process};

/// The fixtures of one released version.
#[derive(Clone, Copy)]
struct Release(&'static str);

const RELEASES: [Release; 2] = [Release("0.1.0"), Release("0.2.0")];

impl Release {
    /// Runs a command line among the fixtures, with no roots but theirs.
    fn run(self, line: &str) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nodeprobe"));
        command.env_clear().envs([("SSL_CERT_FILE", "ca.pem"), ("SSL_CERT_DIR", "absent")]);
        Process::spawn(command.current_dir(self.folder()).args(line.split(' '))).finish()
    }

    fn folder(self) -> PathBuf {
        [env!("CARGO_MANIFEST_DIR"), "tests/released/fixtures", self.0].iter().collect()
    }

    fn text(self, name: &str) -> String {
        fs::read_to_string(self.folder().join(name)).unwrap()
    }

    fn json(self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }
}

/// Every value that holds no other, by its JSON pointer.
fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<_> = match value {
        Value::Object(map) => map.iter().map(|(key, it)| (key.replace('/', "~1"), it)).collect(),
        Value::Array(items) => (0..).map(|index: usize| index.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() {
        return vec![(String::new(), value)];
    }
    let below = |(key, child)| {
        leaves(child).into_iter().map(move |(path, leaf)| (format!("/{key}{path}"), leaf))
    };
    children.into_iter().flat_map(below).collect()
}

#[track_caller]
fn assert_none_lost(released: BTreeSet<String>, now: BTreeSet<String>) {
    assert!(!released.is_empty());
    let lost: Vec<_> = released.difference(&now).collect();
    assert!(lost.is_empty(), "lost {lost:#?}\nfrom {now:#?}");
}
