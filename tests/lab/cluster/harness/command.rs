//! Running programs.

use std::{
    io::{Seek, Write},
    process::{Child, Command, Stdio},
};

use serde_json::Value;

/// Ways to run a command to its end.
pub trait Run {
    /// Gives the command this standard input.
    fn input(&mut self, text: impl ToString) -> &mut Self;

    /// Its standard output, or everything it printed if it failed.
    fn attempt(&mut self) -> Result<String, String>;

    /// Its standard output. It must succeed.
    fn text(&mut self) -> String {
        self.attempt().unwrap_or_else(|error| panic!("{error}"))
    }

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }
}

impl Run for Command {
    fn input(&mut self, text: impl ToString) -> &mut Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.to_string().as_bytes()).unwrap();
        file.rewind().unwrap();
        self.stdin(file)
    }

    fn attempt(&mut self) -> Result<String, String> {
        let output = self.output().map_err(|error| format!("{self:?}: {error}"))?;
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        if output.status.success() {
            return Ok(stdout);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(format!("{self:?}: {}\n{stdout}{stderr}", output.status))
    }
}

/// A program that runs until it is dropped.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // It may have ended by itself, which the test has noticed in its own way.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
