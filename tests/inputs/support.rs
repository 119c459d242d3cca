//! The binary in a directory of its own, with an empty environment.

use std::{path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    directory: TempDir,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { directory: TempDir::new().unwrap(), variables: Vec::new() };
        sandbox.write("resolv.conf", "nameserver 127.0.0.1\n");
        sandbox
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Runs a command line that is split at spaces.
    pub fn run(&self, line: &str) -> Output {
        let output = Command::new(env!("CARGO_BIN_EXE_nodeprobe"))
            .args(line.split_whitespace())
            .current_dir(&self.directory)
            .env_clear()
            .envs(self.variables.iter().cloned())
            .output()
            .unwrap();
        Output {
            status: output.status.code().expect("ended by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn validate(&self, config: impl AsRef<[u8]>) -> Output {
        self.write("c.yaml", config);
        self.run("validate c.yaml")
    }

    pub fn dry_run(&self, arguments: &str) -> Output {
        self.run(&format!("check --dry-run --resolv-conf resolv.conf {arguments}"))
    }

    pub fn plan(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.dry_run(&format!("-o json {arguments}")).success()).unwrap()
    }
}

impl Output {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout
    }

    /// The message of a run that could not do as asked.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!((self.status, &*self.stdout), (2, ""), "{self:#?}");
        self.stderr
    }
}

/// One field of every target in a plan.
pub fn of_targets(plan: &Value, field: &str) -> Value {
    plan["targets"].as_array().unwrap().iter().map(|target| target[field].clone()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
