//! The repository's files, and the programs that read them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

pub const RULES: &str = "manifests/alerts/nodeprobe.rules.yaml";
pub const CHART: &str = "manifests/helm/nodeprobe";
pub const DASHBOARDS: [&str; 2] = ["fleet", "node"];

pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn read(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
}

pub fn dashboard_file(name: &str) -> String {
    format!("dashboards/nodeprobe-{name}.json")
}

pub fn dashboard(name: &str) -> Value {
    serde_json::from_str(&read(&dashboard_file(name))).unwrap()
}

pub fn rule_file() -> Value {
    serde_saphyr::from_str(&read(RULES)).unwrap()
}

/// The recording and alerting rules of every group.
pub fn rules() -> Vec<Value> {
    list(&rule_file()["groups"]).iter().flat_map(|group| list(&group["rules"]).to_vec()).collect()
}

/// Empty for anything but an array.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout
}
