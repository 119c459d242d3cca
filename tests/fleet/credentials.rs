//! Exec plugins: how often they run, and what happens when they fail or hang.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    api::{Cluster, Fault, Server, TOKEN},
    live::{healthy, one_healthy_node},
    support::{Run, fleet, run},
};

fn plugin(script: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
                    "command": "/bin/sh", "args": ["-c", script]}})
}

fn prints(token: &str, seconds_left: i64) -> String {
    let expires = Timestamp::now() + SignedDuration::from_secs(seconds_left);
    format!("echo '{}'", json!({"status": {"token": token, "expirationTimestamp": expires}}))
}

/// Runs `fleet` with a plugin that does `first` once and `later` from then on. Counts its runs.
fn with_plugin(server: &Server, first: &str, later: &str) -> (Run, usize) {
    let runs = NamedTempFile::new().unwrap();
    let path = runs.path().display();
    let script =
        format!("if [ -s {path} ]; then echo >>{path}; {later}; else echo >>{path}; {first}; fi");
    let config = server.kubeconfig(plugin(&script));
    let printed = run(fleet().arg("--kubeconfig").arg(config.path()).arg("--concurrency=10"), b"");
    (printed, fs::read(&runs).unwrap().len())
}

fn sixty_nodes() -> Cluster {
    let mut cluster = Cluster::new();
    (0..60)
        .map(|index| format!("n{index}"))
        .for_each(|name| cluster.add(&name, "pool", healthy(&name)));
    cluster
}

#[test]
fn a_cached_token_near_its_end_is_fetched_once() {
    for seconds_left in [70, 55] {
        let cached = prints(TOKEN, seconds_left);
        let (printed, runs) = with_plugin(&sixty_nodes().serve(), &cached, &cached);
        printed.says(0, &["60 healthy"]);
        assert_eq!(runs, 1);
    }
}

#[test]
fn a_token_that_has_expired_or_is_refused_is_replaced_once() {
    for first in [prints(TOKEN, -1), prints("revoked", 900)] {
        let (printed, runs) = with_plugin(&sixty_nodes().serve(), &first, &prints(TOKEN, 900));
        printed.says(0, &["60 healthy"]);
        assert_eq!(runs, 2);
    }
}

#[test]
fn a_plugin_that_fails_midway_loses_no_result() {
    let reports = AtomicUsize::new(0);
    let revoke = move |request: &http::Request<_>| {
        let is_report = usize::from(request.uri().path().ends_with("/report"));
        (reports.fetch_add(is_report, Ordering::Relaxed) >= 30).then_some(Fault::Status(401))
    };
    let server = Cluster { fault: Some(Box::new(revoke)), ..sixty_nodes() }.serve();
    let (printed, runs) = with_plugin(&server, &prints(TOKEN, 900), "exit 1");
    printed.says(2, &["exec plugin `/bin/sh` failed", "30 not measured, 30 healthy"]).omits(TOKEN);
    assert!(runs <= 7, "{runs}");
}

#[test]
fn a_signal_ends_the_command_and_a_plugin_that_hangs() {
    let config = one_healthy_node().serve().kubeconfig(plugin("echo $$ >&2; exec /bin/sleep 100"));
    for command in ["fleet", "sweep"] {
        for (signal, status) in [("TERM", 143), ("INT", 130)] {
            let mut child = Command::new(env!("CARGO_BIN_EXE_nodeprobe"))
                .env_clear()
                .args([command, "--kubeconfig"])
                .arg(config.path())
                .args((command == "sweep").then_some("--image=registry.test/nodeprobe"))
                .stderr(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
            let plugin: u32 = lines.next().unwrap().unwrap().parse().unwrap();
            let kill = |arguments: String| {
                let kill =
                    Command::new("/bin/sh").arg("-c").arg(format!("kill {arguments}")).output();
                kill.unwrap().status.success()
            };
            assert!(kill(format!("-{signal} {}", child.id())));
            assert_eq!(child.wait().unwrap().code(), Some(status), "{command}");
            assert!(!kill(format!("-0 {plugin}")), "{command} left the plugin running");
        }
    }
}

#[test]
fn a_missing_plugin_is_named_with_its_hint() {
    let mut user = plugin("an argument that may be secret");
    user["exec"]["command"] = json!("gke-gcloud-auth-plugin");
    user["exec"]["installHint"] = json!("Install it with\ngcloud.");
    let config = one_healthy_node().serve().kubeconfig(user);
    run(fleet().env("PATH", "/nonexistent").arg("--kubeconfig").arg(config.path()), b"")
        .says(2, &["plugin `gke-gcloud-auth-plugin` cannot be started", "Install it with gcloud."])
        .omits("secret");
}
