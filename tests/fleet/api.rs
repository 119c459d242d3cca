//! A Kubernetes API server on loopback: paged lists, and a pod proxy with scripted agents.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, runtime::Runtime};

use crate::{
    kubelets::Kubelets,
    support::{NOW, Run, fleet, run},
};

pub const LONG_AGO: &str = "2026-01-01T00:00:00Z";
pub const TOKEN: &str = "secret-token";

#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<Value>,
    pub pods: Vec<Value>,
    pub daemon_sets: Vec<Value>,
    pub agents: HashMap<String, Agent>,
    /// Requests whose path ends in one of these are forbidden.
    pub forbidden: Vec<&'static str>,
    pub kubelets: Kubelets,
    /// Sees each request first, and may break it.
    pub fault: Option<Box<Hook>>,
}

type Hook = dyn Fn(&Request<Incoming>) -> Option<Fault> + Send + Sync;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The API server's own error.
    Status(u16),
    /// The error page of a load balancer.
    Gateway(u16),
    /// The connection is closed with no answer.
    Cut,
    /// The request takes effect, and then the connection is closed.
    LostAnswer,
    Hang,
}

pub enum Agent {
    Answers(String),
    /// With this `Date`.
    AnswersAt(String, &'static str),
    /// The API server sheds the first request.
    Throttled(String),
    /// Each in turn, and then the last for ever.
    InTurn(Vec<String>),
    /// A mesh turns the request away.
    Denied,
    Hangs,
}

impl Cluster {
    /// With the DaemonSet `probes/nodeprobe`, and no nodes.
    pub fn new() -> Self {
        Self { daemon_sets: vec![daemon_set("nodeprobe")], ..Self::default() }
    }

    /// Adds a node with a running agent, whose pod is named after it.
    pub fn add(&mut self, name: &str, pool: &str, agent: Agent) {
        self.nodes.push(node(name, json!({"karpenter.sh/nodepool": pool})));
        self.add_pod(pod(name, name, "nodeprobe"), agent);
    }

    pub fn add_pod(&mut self, pod: Value, agent: Agent) {
        self.agents.insert(pod["metadata"]["name"].as_str().unwrap().to_owned(), agent);
        self.pods.push(pod);
    }

    pub fn serve(self) -> Server {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((self, requests.clone()));
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let shared = shared.clone();
                let service = service_fn(move |request| {
                    let shared = shared.clone();
                    async move { shared.0.answer_or_fail(request, &shared.1).await.ok_or("cut") }
                });
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Server { url, requests, _runtime: runtime }
    }

    async fn answer_or_fail(
        &self,
        request: Request<Incoming>,
        log: &Mutex<Vec<String>>,
    ) -> Option<Reply> {
        match self.fault.as_ref().and_then(|hook| hook(&request)) {
            None => Some(self.answer(request, log).await),
            Some(Fault::Status(code)) => Some(status(code, "etcdserver: leader changed")),
            Some(Fault::Gateway(code)) => Some(reply(code, "no healthy upstream", NOW)),
            Some(Fault::Cut) => None,
            Some(Fault::LostAnswer) => {
                self.answer(request, log).await;
                None
            }
            Some(Fault::Hang) => std::future::pending().await,
        }
    }

    async fn answer(&self, request: Request<Incoming>, log: &Mutex<Vec<String>>) -> Reply {
        let (uri, path) = (request.uri().to_string(), request.uri().path());
        let repeats = log.lock().unwrap().iter().filter(|earlier| **earlier == uri).count();
        log.lock().unwrap().push(uri);
        if request
            .headers()
            .get("authorization")
            .is_none_or(|sent| *sent != format!("Bearer {TOKEN}"))
        {
            return status(401, "Unauthorized");
        }
        if self.forbidden.iter().any(|ending| path.ends_with(ending)) {
            return status(403, "forbidden");
        }
        if Kubelets::handles(path) {
            return self.kubelets.answer(request).await;
        }
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let query: HashMap<_, _> = url::form_urlencoded::parse(query).into_owned().collect();
        let namespace = path.split('/').skip_while(|part| *part != "namespaces").nth(1);
        match path.rsplit('/').collect::<Vec<_>>()[..] {
            ["nodes", ..] => page(&self.nodes, None, &query),
            ["pods", ..] => page(&self.pods, namespace, &query),
            ["daemonsets", ..] => page(&self.daemon_sets, namespace, &query),
            ["portforward", ..] => status(500, "no preferred addresses found"),
            ["report", "proxy", pod, ..] => match self.agents.get(pod.trim_end_matches(":9779")) {
                Some(Agent::Throttled(_)) if repeats == 0 => status(429, "too many requests"),
                Some(Agent::InTurn(bodies)) => {
                    reply(200, &bodies[repeats.min(bodies.len() - 1)], NOW)
                }
                Some(Agent::Answers(body) | Agent::Throttled(body)) => reply(200, body, NOW),
                Some(Agent::AnswersAt(body, time)) => reply(200, body, time),
                Some(Agent::Denied) => reply(403, "RBAC: access denied", NOW),
                Some(Agent::Hangs) => std::future::pending().await,
                None => status(503, "error trying to reach service: connection refused"),
            },
            _ => status(404, "not found"),
        }
    }
}

pub struct Server {
    pub url: String,
    pub requests: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

impl Server {
    pub fn fleet(&self, arguments: &[&str]) -> Run {
        let config = self.kubeconfig(json!({"token": TOKEN}));
        run(fleet().arg("--kubeconfig").arg(config.path()).args(arguments), b"")
    }

    /// The current context is `own`, as `user`; `guest` has no credentials.
    pub fn kubeconfig(&self, user: Value) -> NamedTempFile {
        let context = |name| json!({"name": name, "context": {"cluster": "mock", "user": name, "namespace": "probes"}});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "own",
            "clusters": [{"name": "mock", "cluster": {"server": self.url, "insecure-skip-tls-verify": true}}],
            "contexts": [context("own"), context("guest")],
            "users": [{"name": "own", "user": user}, {"name": "guest", "user": {}}],
        });
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, config.to_string()).unwrap();
        file
    }
}

pub fn node(name: &str, mut labels: Value) -> Value {
    labels["kubernetes.io/hostname"] = json!(name);
    json!({
        "metadata": {"name": name, "uid": name, "labels": labels, "creationTimestamp": LONG_AGO},
        "spec": {"providerID": format!("example://{name}")},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub fn pod(name: &str, node: &str, owner: &str) -> Value {
    let mut spec = pod_spec();
    spec["nodeName"] = json!(node);
    json!({
        "metadata": {"name": name, "namespace": "probes", "creationTimestamp": LONG_AGO,
                     "labels": {"app.kubernetes.io/name": "nodeprobe", "release": owner},
                     "ownerReferences": [{"kind": "DaemonSet", "name": owner}]},
        "spec": spec,
        "status": {"phase": "Running", "containerStatuses": [
            {"name": "nodeprobe", "ready": true, "state": {"running": {"startedAt": LONG_AGO}}}]},
    })
}

pub fn daemon_set(name: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": "nodeprobe", "release": name});
    json!({"metadata": {"name": name, "namespace": "probes", "labels": labels},
           "spec": {"template": {"spec": pod_spec()}}})
}

fn pod_spec() -> Value {
    json!({"tolerations": [{"operator": "Exists"}], "containers": [
        {"name": "sidecar", "ports": [{"name": "metrics", "containerPort": 15020}]},
        {"name": "nodeprobe", "ports": [{"name": "metrics", "containerPort": 9779}]}]})
}

pub type Reply = Response<Full<Bytes>>;

/// Two items a page, whatever the limit. Selectors are one `key=value`.
fn page(items: &[Value], namespace: Option<&str>, query: &HashMap<String, String>) -> Reply {
    let label = query.get("labelSelector").map(|selector| selector.split_once('=').unwrap());
    let matching: Vec<_> = (items.iter())
        .filter(|item| namespace.is_none_or(|name| item["metadata"]["namespace"] == name))
        .filter(|item| label.is_none_or(|(key, value)| item["metadata"]["labels"][key] == value))
        .collect();
    let start =
        query.get("continue").map_or(0, |token| token.trim_end_matches("+=").parse().unwrap());
    let end = matching.len().min(start + 2);
    let next = if end < matching.len() { format!("{end}+=") } else { String::new() };
    reply(
        200,
        &json!({"metadata": {"continue": next}, "items": matching[start..end]}).to_string(),
        NOW,
    )
}

pub fn status(code: u16, message: &str) -> Reply {
    let status = json!({"kind": "Status", "status": "Failure", "message": message, "code": code});
    reply(code, &status.to_string(), NOW)
}

pub fn reply(code: u16, body: &str, time: &str) -> Reply {
    let date = httpdate::fmt_http_date(time.parse::<jiff::Timestamp>().unwrap().into());
    Response::builder().status(code).header("date", date).body(body.to_owned().into()).unwrap()
}
