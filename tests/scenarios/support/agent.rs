//! A running agent, seen from outside: its port and its log.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use regex::Regex;
use serde_json::Value;

use super::{Process, wait_until};

pub struct Agent {
    pub process: Process,
    pub address: SocketAddr,
}

impl Agent {
    /// Waits for the line that tells its address.
    pub fn of(mut process: Process) -> Self {
        let pattern = Regex::new(r"(?i)listening.*?(127\.0\.0\.1:\d+)").unwrap();
        let mut address = None;
        wait_until("the agent listens", || {
            assert!(!process.has_ended(), "the agent ended");
            address = pattern.captures(&process.stderr()).map(|found| found[1].parse().unwrap());
            address.is_some()
        });
        Self { process, address: address.unwrap() }
    }

    /// Sends these bytes, and returns all that comes back.
    pub fn exchange(&self, request: &[u8]) -> io::Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        stream.write_all(request)?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        Ok(response)
    }

    /// The status and the body.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        let request = format!("GET {path} HTTP/1.1\r\nHost: agent\r\nConnection: close\r\n\r\n");
        let response = self.exchange(request.as_bytes()).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").expect("a whole response");
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(&self.get("/report").1).unwrap()
    }

    /// The values of the series of `name` whose labels hold each of `labels`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> Vec<f64> {
        let (_, metrics) = self.get("/metrics");
        let matching = metrics.lines().filter(|line| {
            line.split(['{', ' ']).next() == Some(name)
                && labels.iter().all(|label| line.contains(label))
        });
        matching.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    }

    /// The codes of `nodeprobe_finding`, sorted.
    pub fn findings(&self) -> Vec<String> {
        let pattern = Regex::new(r#"(?m)^nodeprobe_finding\{.*code="(\w+)".* 1(\.0)?$"#).unwrap();
        let (_, metrics) = self.get("/metrics");
        let mut codes: Vec<_> =
            pattern.captures_iter(&metrics).map(|found| found[1].to_owned()).collect();
        codes.sort();
        codes
    }

    #[track_caller]
    pub fn wait_for_findings(&self, codes: &[&str]) {
        wait_until(&format!("the findings are {codes:?}"), || self.findings() == codes);
    }

    pub fn rounds(&self) -> usize {
        self.metric("nodeprobe_rounds_total", &[]).iter().sum::<f64>() as usize
    }

    #[track_caller]
    pub fn wait_for_round(&self, round: usize) {
        wait_until("enough rounds have run", || self.rounds() >= round);
    }

    /// The findings stay exactly these through the next rounds.
    #[track_caller]
    pub fn assert_steady(&self, codes: &[&str], rounds: usize) {
        let last = self.rounds() + rounds;
        wait_until("enough rounds have run", || {
            let done = self.rounds() >= last;
            assert_eq!(self.findings(), codes);
            done
        });
    }

    /// The lines of its log that hold `word`.
    pub fn logged(&self, word: &str) -> Vec<String> {
        self.process.stderr().lines().filter(|line| line.contains(word)).map(Into::into).collect()
    }
}
