//! The chart, the plain manifests and the workflows, with no cluster. Start these tests with
//! `tests/lab/run manifests`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod render;

mod chart;
mod plain;
mod schema;

use std::process::Command;

#[test]
fn the_workflows_pass_actionlint() {
    let files = std::fs::read_dir(".github/workflows").unwrap().map(|file| file.unwrap().path());
    render::run(Command::new("actionlint").args(files)).unwrap();
}
