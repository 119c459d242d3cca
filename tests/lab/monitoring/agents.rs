//! Real agents on loopback: a small cluster with two pools and one of each kind of trouble.

use std::{
    fs::{self, File},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    process::{Child, Command},
};

use hickory_proto::op::ResponseCode;
use nodeprobe::sim::{
    ANY_PORT, Action, Authority, DnsAnswer, DnsServer, Fault, HttpRequest, HttpResponse, Middlebox,
    TcpServer, Tls, Validity, Website, Zone, ignore,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::{
    files::{output, text},
    stack::wait_until,
};

/// Each agent has three targets.
///
/// | Node | Pool | State |
/// |---|---|---|
/// | `good-1` | `good` | Healthy, on the pod's network and the host's |
/// | `walled-1` | `walled` | A firewall drops split hellos to `sts`. It has two agents, as in a rollout |
/// | `walled-2` | `walled` | The certificate of `vault` is about to expire |
/// | `lost-1` | unknown | The wrong nameserver, and no API |
pub struct Cluster {
    pub agents: Vec<Agent>,
    _servers: (Vec<Website>, Middlebox, Vec<DnsServer>, TcpServer),
}

impl Cluster {
    /// Returns once every fault is confirmed.
    pub fn start() -> Self {
        let authority = Authority::root("Test CA").unwrap();
        let website = |validity| {
            let tls = Tls::new(authority.issue(&HOSTS, validity).unwrap());
            Website::start(ANY_PORT, Some(tls), |_| HttpResponse::new(200)).unwrap()
        };
        let (current, expiring) = (website(Validity::current()), website(Validity::days(-80, 3)));
        let firewall = Middlebox::start(ANY_PORT, current.address(), |hello| {
            Fault::SplitHello(Action::Reset).judge(hello)
        });
        let firewall = firewall.unwrap();
        let names = HOSTS.into_iter().chain(["kubernetes.default.svc.cluster.local"]);
        let zone = names.fold(Zone::default(), |zone, name| zone.with(name, &[LOOPBACK]));
        let dns = DnsServer::start(LOOPBACK, move |question| zone.answer(question)).unwrap();
        let dead =
            DnsServer::start([127, 0, 0, 2].into(), |_| DnsAnswer::Error(ResponseCode::Refused))
                .unwrap();
        let api = api_server(&authority);

        let start = |node: &str, [sts, vault]: [SocketAddr; 2], nameserver: &DnsServer, flag| {
            let target = |name, address: SocketAddr| json!({"name": name, "endpoint": format!("https://{name}.example.test:{}/", address.port())});
            let config = json!({
                // No fault here is a silence, so a busy machine can have all the time it needs.
                "interval": "30s",
                "timeout": "30s",
                "cloud": {"provider": "none"},
                "targets": [target("sts", sts), target("vault", vault), target("registry", current.address())],
                "kubernetes": {"apiServer": format!("https://{}", api.address())},
            });
            let flags = format!(
                "--node-name {node} --nameserver {} --dns-service-ip {} {flag}",
                nameserver.address(),
                dns.address()
            );
            Agent::start(config, &authority, &flags)
        };
        let open = [current.address(); 2];
        let agents = vec![
            start("good-1", open, &dns, ""),
            start("good-1", open, &dns, "--host-network"),
            start("walled-1", [firewall.address(), open[1]], &dns, ""),
            start("walled-1", [firewall.address(), open[1]], &dns, ""),
            start("walled-2", [open[0], expiring.address()], &dns, ""),
            start("lost-1", open, &dead, "--no-kubernetes"),
        ];
        for (agent, settled) in agents.iter().zip(SETTLED) {
            let is_settled = |line: &str| settled.iter().all(|part| line.contains(part));
            wait_until(&format!("{settled:?}"), || {
                let metrics = agent.metrics();
                metrics.contains("nodeprobe_target_success{") && metrics.lines().any(is_settled)
            });
        }
        Self { agents, _servers: (vec![current, expiring], firewall, vec![dns, dead], api) }
    }
}

/// One process. It stops when dropped.
pub struct Agent {
    pub address: String,
    process: Child,
    directory: TempDir,
}

impl Agent {
    pub fn metrics(&self) -> String {
        let url = format!("http://{}/metrics", self.address);
        output(Command::new("curl").args(["-fsS", "--noproxy", "*", "--max-time", "30", &url]))
    }

    fn start(mut config: Value, authority: &Authority, flags: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        config["kubernetes"]["tokenDir"] = json!(directory.path());
        for (name, content) in [
            ("config.yaml", config.to_string()),
            ("resolv.conf", "search svc.cluster.local\nnameserver 127.0.0.1\n".to_owned()),
            ("ca.crt", authority.pem()),
            ("token", "unchecked".to_owned()),
        ] {
            fs::write(directory.path().join(name), content).unwrap();
        }
        let fixed = "agent --listen 127.0.0.1:0 --log-format json --config config.yaml \
            --resolv-conf resolv.conf --ca-file ca.crt";
        let process = Command::new(env!("CARGO_BIN_EXE_nodeprobe"))
            .env_clear()
            .current_dir(&directory)
            .args(fixed.split_whitespace().chain(flags.split_whitespace()))
            .stderr(File::create(directory.path().join("log")).unwrap())
            .spawn();
        let mut agent = Self { address: String::new(), process: process.unwrap(), directory };
        wait_until("the agent to listen", || {
            assert!(agent.process.try_wait().unwrap().is_none(), "the agent ended");
            let log = agent.log();
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let address = lines.find_map(|line| {
                line.get("address")
                    .or(line.pointer("/fields/address"))
                    .map(|at| text(at).to_owned())
            });
            address.map(|address| agent.address = address).is_some()
        });
        agent
    }

    fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// Serves whatever `page` returns, for Prometheus to scrape.
pub fn exporter(page: impl Fn() -> String + Send + Sync + 'static) -> TcpServer {
    let server = TcpServer::start(ANY_PORT, move |mut stream| {
        let body = page();
        async move {
            HttpRequest::read(&mut stream).await?;
            stream.write_all(format!("{OK}{body}").as_bytes()).await?;
            stream.shutdown().await
        }
    });
    server.unwrap()
}

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const HOSTS: [&str; 3] = ["sts.example.test", "vault.example.test", "registry.example.test"];
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n";
/// What one line of each agent's metrics holds in the end.
const SETTLED: [[&str; 2]; 6] = [
    ["nodeprobe_node_info", "pool=\"good\""],
    ["nodeprobe_node_info", "pool=\"good\""],
    ["tls_split_hello_dropped", "pool=\"walled\""],
    ["tls_split_hello_dropped", "pool=\"walled\""],
    ["tls_certificate_expiring", "pool=\"walled\""],
    ["dns_wrong_nameserver", "pool=\"\""],
];

/// Lists any Node that is asked for, in the pool that its name starts with. Nothing ever changes.
fn api_server(authority: &Authority) -> TcpServer {
    let identity = authority.issue(&["127.0.0.1"], Validity::current()).unwrap();
    let acceptor = Tls::new(identity).acceptor().unwrap();
    let server = TcpServer::start(ANY_PORT, move |stream| {
        let acceptor = acceptor.clone();
        async move {
            let mut stream = acceptor.accept(stream).await?;
            let target = HttpRequest::read(&mut stream).await?.target;
            stream.write_all(OK.as_bytes()).await?;
            if target.contains("watch=true") {
                stream.flush().await?;
                return ignore(stream).await;
            }
            let name = target.split_once("metadata.name%3D").filter(|_| target.contains("/nodes"));
            let node = name.and_then(|(_, rest)| rest.split('&').next()).map(node);
            let list = json!({"metadata": {"resourceVersion": "1"}, "items": node.as_slice()});
            stream.write_all(list.to_string().as_bytes()).await?;
            stream.shutdown().await
        }
    });
    server.unwrap()
}

fn node(name: &str) -> Value {
    let labels = json!({
        "karpenter.sh/nodepool": name.split('-').next(),
        "node.kubernetes.io/instance-type": "m7g.large",
        "topology.kubernetes.io/region": "eu-west-1",
        "topology.kubernetes.io/zone": "eu-west-1a",
    });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "resourceVersion": "1"},
        "spec": {"providerID": "aws:///eu-west-1a/i-0"},
        "status": {"nodeInfo": {"osImage": "Bottlerocket OS"}},
    })
}
