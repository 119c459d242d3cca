//! The program that runs in the containers of `sweep` and `pod`, here against a server on loopback.

use std::{
    io::{Read, Write},
    net::TcpListener,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::run;

/// Answers a request if `answers` says so, given the time since the first. It reports each one.
fn server(answers: fn(Duration) -> bool) -> (String, mpsc::Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let mut first = None;
        for mut stream in listener.incoming().flatten().take(1_000) {
            let age = first.get_or_insert_with(Instant::now).elapsed();
            if stream.read(&mut [0; 2_048]).is_ok() && answers(age) {
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");
            }
            let _ = sender.send(());
        }
    });
    (url, requests)
}

fn container() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nodeprobe"));
    command.env_clear().env("NODEPROBE_CONTEXT", r#"{"nodeName": "a"}"#).arg("remote-check");
    command
}

fn arguments(words: &[&str], proxy_variables: Value) -> String {
    let words = [&["--output=json", "--resolv-conf=/dev/null", "--cloud=none"], words].concat();
    json!({"arguments": words, "files": {}, "proxy_variables": proxy_variables}).to_string()
}

#[test]
fn a_failure_in_the_first_seconds_is_a_slow_start_and_a_pass_in_them_proves_nothing() {
    let check = |answers| {
        let (url, _) = server(answers);
        run(container().env("NODEPROBE_ARGS_0", arguments(&[&url], json!({}))), b"")
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            check(|age| age.as_secs() >= 2).says(0, &["slow start"]);
        });
        scope.spawn(|| {
            check(|_| true).says(0, &[r#""direct""#]).omits("slow start");
        });
        check(|age| age.as_secs() < 2).says(1, &["it passed in the pod's first seconds"]);
    });
}

#[test]
fn the_users_proxy_replaces_the_one_that_the_cluster_injects() {
    let (proxy, _) = server(|_| true);
    let arguments = arguments(&["http://a.test/"], json!({"HTTP_PROXY": proxy}));
    let injected = [("http_proxy", "http://127.0.0.1:1"), ("no_proxy", "*")];
    run(container().envs(injected).env("NODEPROBE_ARGS_0", arguments), b"")
        .says(0, &["through the proxy 127.0.0.1:", "from HTTP_PROXY"]);
}

#[test]
fn a_ca_variable_that_the_cluster_injects_is_judged() {
    let (url, _) = server(|_| true);
    let arguments = arguments(&[&url.replace("http:", "https:")], json!({}));
    let variables = [("NODEPROBE_ARGS_0", &*arguments), ("REQUESTS_CA_BUNDLE", "/absent/ca.pem")];
    run(container().envs(variables), b"").says(1, &["ca_file_missing", "/absent/ca.pem"]);
}

#[test]
fn stops_waiting_when_its_stdin_closes() {
    let (url, requests) = server(|_| false);
    let mut command = container();
    let mut child =
        command.arg("--stdin").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "{}", arguments(&["--wait=1m", &url], json!({}))).unwrap();
    requests.recv_timeout(Duration::from_secs(30)).unwrap();
    drop(stdin);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("was interrupted"));
}
