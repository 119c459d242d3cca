//! The binary under test, and reports to feed it.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

pub const NOW: &str = "2026-03-01T12:00:00Z";

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// Checks the exit status and some phrases, however the lines were wrapped.
    #[track_caller]
    pub fn says(&self, status: i32, phrases: &[&str]) -> &Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{printed}");
        let flat = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(flat.contains(phrase), "no {phrase:?} in:\n{printed}");
        }
        self
    }

    #[track_caller]
    pub fn omits(&self, phrase: &str) -> &Self {
        assert!(!self.stdout.contains(phrase) && !self.stderr.contains(phrase), "{self:?}");
        self
    }
}

/// With no environment, so that it can find no real cluster.
pub fn fleet() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nodeprobe"));
    command.env_clear().env("HOME", "/nonexistent").arg("fleet");
    command
}

pub fn run(command: &mut Command, input: &[u8]) -> Run {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

pub fn from(input: impl ToString) -> Run {
    run(fleet().args(["--from", "-"]), input.to_string().as_bytes())
}

pub fn finding(code: &str, target: Option<&str>) -> Value {
    json!({"code": code, "level": "failure", "target": target, "summary": "What happened.",
           "evidence": ["One observation", "Another"], "fix": "What to do."})
}

/// An agent's report on DNS and the target `sts`.
pub fn report(node: &str, findings: &[Value]) -> Value {
    let check = |area, target: Value| {
        let failed = findings.iter().any(|finding| finding["target"] == target);
        json!({"area": area, "target": target, "name": "check", "status": if failed { "failure" } else { "ok" }})
    };
    json!({
        "kind": "Report", "schemaVersion": 1, "time": NOW, "intervalSeconds": 60,
        "status": if findings.is_empty() { "ok" } else { "failure" },
        "node": {"name": node, "network": "pod", "nameservers": ["10.97.96.10"]},
        "checks": [check("dns", Value::Null), check("endpoint", json!("sts"))],
        "findings": findings, "details": {},
    })
}

/// An item of a fleet report's `nodes`.
pub fn member(name: &str, pool: &str, labels: Value, findings: &[Value]) -> Value {
    let mut report = report(name, findings);
    report["node"]["pool"] = json!(pool);
    json!({"name": name, "state": "reporting", "status": report["status"], "node": report["node"],
           "labels": labels, "checks": report["checks"], "findings": findings})
}

pub fn fleet_report(members: impl IntoIterator<Item = Value>) -> Value {
    let members = Vec::from_iter(members);
    json!({"kind": "FleetReport", "schemaVersion": 1, "time": NOW, "nodes": members})
}
