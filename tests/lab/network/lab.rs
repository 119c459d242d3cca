//! Drives `tests/lab/network.sh`.

use std::{
    env, fs,
    path::PathBuf,
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    outcome::Outcome,
    process::{Process, each},
};

/// A network that is up. There is one per machine, so tests take turns.
pub struct Lab {
    scenario: String,
    _turn: MutexGuard<'static, ()>,
}

impl Lab {
    pub fn up(scenario: &str) -> Self {
        Self::up_with_mtu(scenario, 1400)
    }

    pub fn up_with_mtu(scenario: &str, narrow_mtu: u16) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let lab = Self { scenario: scenario.to_owned(), _turn: turn };
        let up = script().env("NARROW_MTU", narrow_mtu.to_string()).args(["up", scenario]).status();
        assert!(up.unwrap().success(), "could not build {scenario}");
        lab
    }

    /// Runs a command on the node.
    pub fn spawn(&self, command: &[&str]) -> Process {
        Process::spawn(script().arg("run").args(command))
    }

    /// Runs the binary on the node, with the lab's CA.
    pub fn nodeprobe(&self, variables: &[&str], arguments: &[&str]) -> Process {
        let ca = folder().join("run/ca.crt");
        let (binary, trust) =
            (env!("CARGO_BIN_EXE_nodeprobe"), ["--ca-file", ca.to_str().unwrap()]);
        self.spawn(&[&["env", "-i"], variables, &[binary], arguments, &trust].concat())
    }

    /// `nodeprobe check` as JSON, with a short time-out and the lab's DNS Service.
    pub fn check(&self, arguments: &[&str]) -> Outcome {
        self.nodeprobe(&[], &[&["check", "-o", "json"], USUAL_FLAGS, arguments].concat()).finish()
    }

    /// The verdict on `target` is the same every time. Returns one of the outcomes.
    #[track_caller]
    pub fn assert_steady(&self, target: &str, findings: &[&str]) -> Outcome {
        self.assert_repeatedly(findings, || self.check(&[target]))
    }

    #[track_caller]
    pub fn assert_repeatedly(
        &self,
        findings: &[&str],
        check: impl Fn() -> Outcome + Sync,
    ) -> Outcome {
        // Suricata is slow to send resets, and falls behind when diagnoses come several at a time.
        let mut outcomes = match self.scenario.contains("reset") {
            true => (0..repeats()).map(|_| check()).collect(),
            false => each(0..repeats(), |_| check()),
        };
        let right = outcomes.iter().filter(|outcome| outcome.findings() == findings).count();
        println!("{}: {findings:?} in {right} of {} runs", self.scenario, outcomes.len());
        for outcome in &outcomes {
            outcome.assert_findings(findings);
        }
        outcomes.pop().unwrap()
    }

    /// `finding` is the only one, and the text report is the snapshot named after its code.
    #[track_caller]
    pub fn assert_diagnosis(&self, finding: &str) {
        self.forget_path_mtu();
        self.check(&[HOST]).assert_findings(&[finding]);
        self.forget_path_mtu();
        let text = self.nodeprobe(&[], &[&["check", HOST], USUAL_FLAGS].concat()).finish();
        text.snapshot().assert_matches("lab/network", finding.split(' ').nth(1).unwrap());
    }

    pub fn forget_path_mtu(&self) {
        assert_eq!(self.spawn(&["ip", "route", "flush", "cache"]).finish().exit, Some(0));
    }

    /// Replaces the node's /etc/resolv.conf, also under a process that is running.
    pub fn set_resolv_conf(&self, text: &str) {
        fs::write(folder().join("run/resolv.conf"), text).unwrap();
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = script().arg("down").status();
    }
}

pub fn repeats() -> usize {
    setting("LAB_REPEATS", 2)
}

pub fn setting(variable: &str, default: usize) -> usize {
    env::var(variable).map_or(default, |value| value.parse().expect("a whole number"))
}

fn script() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/network.sh"));
    command.env("LAB", folder());
    command
}

fn folder() -> PathBuf {
    env::var_os("LAB").map_or_else(|| env::temp_dir().join("nodeprobe-network"), PathBuf::from)
}

pub const HOST: &str = "sts.lab.test";
pub const DNS_SERVICE: &str = "198.18.1.10";
pub const USUAL_FLAGS: &[&str] = &["--timeout", "2s", "--dns-service-ip", DNS_SERVICE];

pub const SPLIT_HELLO: &str = "failure tls_split_hello_dropped sts.lab.test";
pub const BLACK_HOLE: &str = "failure path_mtu_black_hole sts.lab.test";
pub const WRONG_NAMESERVER: &str = "failure dns_wrong_nameserver";
