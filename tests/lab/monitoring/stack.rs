//! A real Prometheus and Alertmanager, running the shipped rules on a faster clock.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixListener,
    process::{self, Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU8, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use regex::{Captures, Regex};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Prometheus, Alertmanager and a webhook. They stop when it is dropped.
pub struct Stack {
    children: Vec<Child>,
    directory: TempDir,
    launcher: Vec<OsString>,
    host: String,
    notifications: Arc<Mutex<Vec<Value>>>,
}

impl Stack {
    /// `launcher` goes before every command, to enter a network namespace. `minute` is how many
    /// seconds a minute lasts: in the rules, in Alertmanager's routes and between scrapes.
    pub fn start(launcher: &[OsString], minute: u64, rules: &str, scrape_config: Value) -> Self {
        let mut stack = Self {
            children: Vec::new(),
            directory: tempfile::tempdir().unwrap(),
            launcher: launcher.to_vec(),
            host: unused_loopback_address(),
            notifications: Arc::default(),
        };
        stack.start_webhook();
        stack.start_alertmanager(minute);
        stack.start_prometheus(minute, rules, scrape_config);
        stack
    }

    /// The `data` that Prometheus's API answers with.
    #[track_caller]
    pub fn api(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let body = self.get(PROMETHEUS, &format!("api/v1/{route}"), parameters);
        let mut answer: Value = serde_json::from_str(&body).unwrap_or_default();
        assert_eq!(answer["status"], "success", "{route} {parameters:?}: {body}");
        answer["data"].take()
    }

    #[track_caller]
    pub fn query(&self, expr: &str) -> Vec<Value> {
        serde_json::from_value(self.api("query", &[("query", expr)])["result"].take()).unwrap()
    }

    /// What the webhook has received, oldest first.
    pub fn notifications(&self) -> Vec<Value> {
        self.notifications.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, condition: impl Fn(&Self) -> bool) {
        wait_until(what, || condition(self));
    }

    #[track_caller]
    pub fn wait_for_series(&self, expr: &str) {
        self.wait_for(expr, |stack| !stack.query(expr).is_empty());
    }

    /// socat carries requests from the launcher's network namespace to this process.
    fn start_webhook(&mut self) {
        let socket = self.file("webhook.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let notifications = Arc::clone(&self.notifications);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let body = request_body(&stream);
                notifications.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
                stream.write_all(b"HTTP/1.1 204 \r\nConnection: close\r\n\r\n").unwrap();
            }
        });
        let listen = format!("TCP-LISTEN:{WEBHOOK},bind={},fork,reuseaddr", self.host);
        self.spawn("socat", &[listen, format!("UNIX-CONNECT:{socket}")]);
    }

    /// kube-prometheus's grouping, inhibition and routes by severity.
    fn start_alertmanager(&mut self, minute: u64) {
        let inhibit = |source, target| {
            let equal = ["namespace", "alertname"];
            json!({"equal": equal, "source_matchers": [source], "target_matchers": [target]})
        };
        let webhook = [json!({"url": format!("http://{}:{WEBHOOK}/", self.host)})];
        let config = json!({
            "inhibit_rules": [
                inhibit("severity = critical", "severity =~ warning|info"),
                inhibit("severity = warning", "severity = info"),
            ],
            "receivers": [
                {"name": "Default", "webhook_configs": webhook},
                {"name": "Critical", "webhook_configs": webhook},
            ],
            "route": {
                "receiver": "Default",
                "group_by": ["namespace"],
                "group_wait": format!("{}ms", minute * 500),
                "group_interval": format!("{}s", minute * 5),
                "repeat_interval": format!("{}s", minute * 720),
                "routes": [{"receiver": "Critical", "matchers": ["severity = critical"]}],
            },
        });
        let arguments = [
            format!("--config.file={}", self.write("alertmanager.yaml", &config.to_string())),
            format!("--storage.path={}", self.file("alertmanager")),
            format!("--web.listen-address={}:{ALERTMANAGER}", self.host),
            "--cluster.listen-address=".to_owned(),
        ];
        self.spawn("prometheus-alertmanager", &arguments);
        self.wait_for("Alertmanager", |stack| stack.get(ALERTMANAGER, "-/ready", &[]) == "OK");
    }

    fn start_prometheus(&mut self, minute: u64, rules: &str, scrape_config: Value) {
        let minutes = Regex::new(r"\b(\d+)m\b").unwrap();
        let rules = minutes.replace_all(rules, |found: &Captures| {
            format!("{}s", found[1].parse::<u64>().unwrap() * minute)
        });
        let alertmanager = json!({"targets": [format!("{}:{ALERTMANAGER}", self.host)]});
        let config = json!({
            "global": {"scrape_interval": format!("{minute}s"), "evaluation_interval": "1s"},
            "rule_files": [self.write("rules.yaml", &rules)],
            "alerting": {"alertmanagers": [{"static_configs": [alertmanager]}]},
            "scrape_configs": [scrape_config],
        });
        let arguments = [
            format!("--config.file={}", self.write("prometheus.yaml", &config.to_string())),
            format!("--storage.tsdb.path={}", self.file("prometheus")),
            format!("--web.listen-address={}:{PROMETHEUS}", self.host),
        ];
        self.spawn("prometheus", &arguments);
        self.wait_for("Prometheus", |stack| {
            stack.get(PROMETHEUS, "-/ready", &[]).contains("Ready")
        });
    }

    fn get(&self, port: u16, route: &str, parameters: &[(&str, &str)]) -> String {
        let mut curl = self.command("curl");
        curl.args(["--silent", "--get", "--noproxy", "*", "--max-time", "30"]);
        for (name, value) in parameters {
            curl.arg("--data-urlencode").arg(format!("{name}={value}"));
        }
        let output = curl.arg(format!("http://{}:{port}/{route}", self.host)).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn spawn(&mut self, program: &str, arguments: &[String]) {
        let log = File::options().create(true).append(true).open(self.file("log")).unwrap();
        let mut command = self.command(program);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        self.children.push(command.spawn().unwrap_or_else(|error| panic!("{program}: {error}")));
    }

    fn command(&self, program: &str) -> Command {
        let mut words = self.launcher.iter().cloned().chain([program.into()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        command
    }

    fn write(&self, name: &str, content: &str) -> String {
        fs::write(self.file(name), content).unwrap();
        self.file(name)
    }

    fn file(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill();
            let _ = child.wait();
        }
        if thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.file("log")).unwrap_or_default());
            eprintln!("notifications: {}", Value::from(self.notifications()));
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(250));
    }
}

const PROMETHEUS: u16 = 19790;
const ALERTMANAGER: u16 = 19793;
const WEBHOOK: u16 = 19794;
const PATIENCE: Duration = Duration::from_secs(150);

/// These servers cannot all report a port that they chose, so each stack has an address of its own.
fn unused_loopback_address() -> String {
    static NEXT: AtomicU8 = AtomicU8::new(2);
    let [.., high, low] = process::id().to_be_bytes();
    format!("127.{high}.{low}.{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn request_body(stream: impl Read) -> Vec<u8> {
    let mut reader = BufReader::new(stream);
    let head = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let head: Vec<_> = head.collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    body
}
