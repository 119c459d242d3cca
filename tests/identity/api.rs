//! An API server that answers by the end of a request's path, and the binary that asks it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct Api {
    /// A later route takes the place of an earlier one.
    routes: Vec<(String, u16, String)>,
    requests: Arc<Mutex<Vec<String>>>,
}

/// Its stdout and its stderr.
pub struct Printed(pub String, String);

impl Api {
    pub fn route(mut self, ending: &str, status: u16, body: impl Into<String>) -> Self {
        self.routes.push((ending.to_owned(), status, body.into()));
        self
    }

    pub fn objects(self, resource: &str, items: &[Value]) -> Self {
        let list = json!({"metadata": {}, "items": items}).to_string();
        items.iter().fold(self.route(&format!("/{resource}"), 200, list), |api, item| {
            let name = item["metadata"]["name"].as_str().unwrap();
            api.route(&format!("/{resource}/{name}"), 200, item.to_string())
        })
    }

    pub fn forbid(self, ending: &str) -> Self {
        self.route(ending, 403, json!({"message": "User \"a\" cannot do that"}).to_string())
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn run(&self, words: &str, status: i32) -> Printed {
        let (listener, api) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let server = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            listener.incoming().flatten().take(100).for_each(|it| api.answer(it))
        });
        let kubeconfig = tempfile::NamedTempFile::new().unwrap();
        let config = json!({
            "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        });
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_nodeprobe"));
        command.env_clear().env("KUBECONFIG", kubeconfig.path()).args(words.split(' '));
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
        Printed(stdout, stderr)
    }

    /// What is posted is admitted as it is.
    fn answer(&self, mut stream: TcpStream) {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(request) = head.first() else { return };
        let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let mut posted = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut posted).unwrap();
        self.requests.lock().unwrap().push(request.clone());

        let path = request.split([' ', '?']).nth(1).unwrap();
        let with_query = request.split(' ').nth(1).unwrap();
        let fits = |ending| path.ends_with(ending) || with_query.ends_with(ending);
        let (status, body) = match self.routes.iter().rfind(|route| fits(&route.0)) {
            _ if request.starts_with("POST ") => (201, posted.as_str()),
            _ if request.contains("labelSelector=app.kubernetes.io") => {
                (200, r#"{"metadata": {}}"#)
            }
            Some((_, status, body)) => (*status, body.as_str()),
            None => (404, r#"{"message": "not found"}"#),
        };
        let date = httpdate::fmt_http_date(crate::NOW.parse::<jiff::Timestamp>().unwrap().into());
        let length = body.len();
        let _ = write!(
            stream,
            "HTTP/1.1 {status} -\r\ndate: {date}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        );
    }
}

impl Printed {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.0).unwrap()
    }

    /// Both, however their lines were wrapped.
    pub fn flat(&self) -> String {
        Vec::from_iter(self.0.split_whitespace().chain(self.1.split_whitespace())).join(" ")
    }
}
