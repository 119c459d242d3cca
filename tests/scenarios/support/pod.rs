//! The files, flags and variables that the binary is run with.

use std::{fs, net::SocketAddr, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use nodeprobe::sim::{Authority, DnsServer};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Agent, CA, HOST, Outcome, Process, silent_dns};

/// Inherits nothing from this machine: no variable, no nameserver and no trusted root.
pub struct Pod {
    folder: TempDir,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    descriptors: Option<usize>,
    is_impatient: bool,
    /// The nameserver of a pod that was given none.
    pub dead_nameserver: DnsServer,
}

impl Pod {
    pub fn new() -> Self {
        let pod = Self {
            folder: TempDir::new().unwrap(),
            arguments: Vec::new(),
            variables: Vec::new(),
            descriptors: None,
            is_impatient: false,
            dead_nameserver: silent_dns(99),
        };
        let system_root = Authority::root("System CA").unwrap();
        let pod =
            pod.file("system.pem", &system_root.pem()).variable("SSL_CERT_FILE", "system.pem");
        pod.resolv_conf("").file("ca.pem", &CA.pem())
    }

    /// With one target, [`HOST`], pinned to `address`.
    pub fn probing(address: SocketAddr) -> Self {
        Self::new().target(HOST, address)
    }

    /// With the resolv.conf that a kubelet writes.
    pub fn in_cluster() -> Self {
        Self::new().search("")
    }

    pub fn target(self, host: &str, address: SocketAddr) -> Self {
        self.pin(host, address).flags(&[&format!("{host}:{}", address.port())])
    }

    /// A target that has to be looked up.
    pub fn named_target(self, host: &str, port: u16) -> Self {
        self.flags(&[&format!("{host}:{port}")])
    }

    pub fn url(self, scheme: &str, host: &str, address: SocketAddr, path: &str) -> Self {
        self.pin(host, address).flags(&[&format!("{scheme}://{host}:{}{path}", address.port())])
    }

    pub fn pin(self, host: &str, address: SocketAddr) -> Self {
        self.flags(&["--resolve", &format!("{host}:{}:{}", address.port(), address.ip())])
    }

    pub fn nameserver(self, server: &DnsServer) -> Self {
        self.flags(&["--nameserver", &server.address().to_string()])
    }

    pub fn dns_service(self, server: &DnsServer) -> Self {
        self.flags(&["--dns-service-ip", &server.address().to_string()])
    }

    pub fn dns_pod(self, server: &DnsServer) -> Self {
        self.flags(&["--dns-pod", &server.address().to_string()])
    }

    /// A kubelet's search list, followed by the node's own suffixes.
    pub fn search(self, suffixes: &str) -> Self {
        let cluster = "default.svc.cluster.local svc.cluster.local cluster.local";
        self.resolv_conf(&format!("search {cluster} {suffixes}\noptions ndots:5\n"))
    }

    pub fn resolv_conf(self, text: &str) -> Self {
        self.file("resolv.conf", text)
    }

    pub fn config(self, yaml: &str) -> Self {
        self.file("config.yaml", yaml).flags(&["--config", "config.yaml"])
    }

    /// In the folder in which the binary runs.
    pub fn file(self, name: &str, text: &str) -> Self {
        fs::write(self.folder.path().join(name), text).unwrap();
        self
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.arguments.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// For scenarios that have to wait out a silence.
    pub fn impatient(mut self) -> Self {
        self.is_impatient = true;
        self.flags(&["--timeout", "1s"])
    }

    /// As `ulimit -n`.
    pub fn descriptors(mut self, limit: usize) -> Self {
        self.descriptors = Some(limit);
        self
    }

    pub fn check(&self) -> Outcome {
        self.spawn(&["check", "-o", "json"]).finish()
    }

    pub fn check_as_text(&self) -> Outcome {
        self.spawn(&["check"]).finish()
    }

    /// `finding` is the only one, and the text report is the snapshot named after its code.
    #[track_caller]
    pub fn assert_diagnosis(&self, finding: &str) -> Outcome {
        // Runs that wait out a silence overlap. The others take turns, for servers that count.
        let started = self.is_impatient.then(|| self.spawn(&["check"]));
        let json = self.check();
        json.assert_findings(&[finding]);
        let text = started.map_or_else(|| self.check_as_text(), Process::finish);
        assert_eq!(text.exit, json.exit, "{text}");
        text.snapshot().assert_matches("scenarios", finding.split(' ').nth(1).unwrap());
        json
    }

    /// With a round every second.
    pub fn agent(&self) -> Agent {
        self.agent_with(&["--interval", "1s"])
    }

    pub fn agent_with(&self, flags: &[&str]) -> Agent {
        let common =
            ["agent", "--listen", "127.0.0.1:0", "--no-kubernetes", "--log-format", "json"];
        Agent::of(self.spawn(&[&common, flags].concat()))
    }

    /// Runs as the probe of `pod` does, in a pod with this spec and this /etc/hosts.
    pub fn check_inside(&self, mut workload: Value, hosts: &str) -> Outcome {
        // An old pod needs no time to settle.
        workload["started"] = json!("2020-01-01T00:00:00Z");
        let context = json!({"nodeName": "a", "workload": workload});
        let arguments = json!({
            "arguments": self.options(),
            "files": {"/etc/hosts": BASE64_STANDARD.encode(hosts)},
            "proxy_variables": {},
        });
        let mut command = self.command();
        command.env("NODEPROBE_CONTEXT", context.to_string());
        command.env("NODEPROBE_ARGS_0", arguments.to_string());
        Process::spawn(command.arg("remote-check")).finish()
    }

    pub fn spawn(&self, subcommand: &[&str]) -> Process {
        Process::spawn(self.command().args(subcommand).args(self.options()))
    }

    fn command(&self) -> Command {
        let binary = env!("CARGO_BIN_EXE_nodeprobe");
        let mut command = Command::new(binary);
        if let Some(limit) = self.descriptors {
            command = Command::new("/bin/sh");
            command.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#), binary]);
        }
        command.env_clear().envs(self.variables.clone()).current_dir(self.folder.path());
        command
    }

    fn options(&self) -> Vec<String> {
        let mut options = self.arguments.clone();
        options.extend(["--resolv-conf=resolv.conf", "--ca-file=ca.pem"].map(String::from));
        if !self.arguments.iter().any(|argument| argument == "--nameserver") {
            options.push(format!("--nameserver={}", self.dead_nameserver.address()));
        }
        options
    }
}
