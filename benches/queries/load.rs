//! Writes the history of a simulated fleet into Prometheus, by remote write.
//!
//! Usage: `load ADDRESS END NODES MINUTES SCRAPE_SECONDS < agent.prom`. Prints the number of series.
//!
//! Every node has the series of the agent on standard input. The fleet has a bad hour, as findings
//! are what cost the rules most: post-quantum hellos fail to every target from every node, one pool
//! has the wrong nameserver, and one node in a hundred has no agent.
//!
//! It needs only the standard library, so that `run` can compile it in seconds.

use std::{
    collections::BTreeMap,
    env,
    error::Error,
    io::{self, Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [address, end, nodes, minutes, scrape] = arguments.as_slice() else {
        return Err("usage: load ADDRESS END NODES MINUTES SCRAPE_SECONDS < agent.prom".into());
    };
    let (end, nodes): (u64, u64) = (end.parse()?, nodes.parse()?);
    let times: Vec<_> =
        (end - minutes.parse::<u64>()? * 60..=end).step_by(scrape.parse()?).collect();
    let agent: Vec<_> = io::read_to_string(io::stdin())?.lines().filter_map(parse).collect();

    // Prometheus refuses samples that are an hour older than its newest.
    for times in times.chunks(times.len().div_ceil(2)) {
        let write = |first| {
            (first..nodes).step_by(WRITERS).try_for_each(|node| {
                post(address, &write_request(&series_of(node, &agent), node, times))
            })
        };
        thread::scope(|scope| {
            let writers: Vec<_> =
                (0..WRITERS as u64).map(|n| scope.spawn(move || write(n))).collect();
            writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
        })?;
    }
    println!("{}", (0..nodes).map(|node| series_of(node, &agent).len()).sum::<usize>());
    Ok(())
}

/// Sorted by name, as remote write requires.
type Labels = BTreeMap<String, String>;

const WRITERS: usize = 2;
const POOLS: u64 = 20;
const YEAR: u64 = 365 * 86_400;

fn parse(line: &str) -> Option<Labels> {
    let (name, rest) = line.split_once('{').filter(|_| !line.starts_with('#'))?;
    let pairs = rest.split_once("\"}")?.0.split("\",").filter_map(|pair| pair.split_once("=\""));
    Some(with(&Labels::new(), &pairs.chain([("__name__", name)]).collect::<Vec<_>>()))
}

fn with(labels: &Labels, changes: &[(&str, &str)]) -> Labels {
    let mut labels = labels.clone();
    labels.extend(changes.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    labels.retain(|_, value| !value.is_empty());
    labels
}

/// The agent's series as a PodMonitor labels them, and those of kube-state-metrics that the rules read.
fn series_of(number: u64, agent: &[Labels]) -> Vec<Labels> {
    let node = format!("ip-10-0-{}-{}.eu-west-1.compute.internal", number / 250, number % 250);
    let pool = format!("pool-{}", number % POOLS);
    let pod = format!("nodeprobe-{number:05}");
    let instance = format!("10.1.{}.{}:9779", number / 250, number % 250);

    let about_node = with(&Labels::new(), &[("job", "kube-state-metrics"), ("node", &node)]);
    let mut all = vec![
        with(&about_node, &[("__name__", "kube_node_info")]),
        with(
            &about_node,
            &[
                ("__name__", "kube_node_status_condition"),
                ("condition", "Ready"),
                ("status", "unknown"),
            ],
        ),
        with(
            &about_node,
            &[
                ("__name__", "kube_pod_info"),
                ("created_by_kind", "DaemonSet"),
                ("created_by_name", "nodeprobe"),
                ("host_network", "false"),
                ("namespace", "nodeprobe"),
                ("pod", &pod),
            ],
        ),
    ];
    if number % 101 == 100 {
        return all;
    }

    let scraped = [
        ("container", "nodeprobe"),
        ("endpoint", "metrics"),
        ("instance", &instance),
        ("job", "nodeprobe/nodeprobe"),
        ("namespace", "nodeprobe"),
        ("node", &node),
        ("pod", &pod),
    ];
    for series in agent {
        let series = with(series, &scraped);
        let finding = |code| {
            let name = ("__name__", "nodeprobe_finding");
            with(&series, &[name, ("code", code), ("level", "failure"), ("pool", &pool)])
        };
        match series["__name__"].as_str() {
            "nodeprobe_node_info" => {
                all.push(with(&series, &[("pool", &pool)]));
                continue;
            }
            "nodeprobe_target_success" => all.push(finding("tls_split_hello_dropped")),
            "nodeprobe_rounds_total" if number.is_multiple_of(POOLS) => {
                all.push(finding("dns_wrong_nameserver"));
            }
            _ => {}
        }
        all.push(series);
    }
    all
}

fn values(series: &Labels, node: u64) -> fn(u64, u64) -> f64 {
    let has = |name: &str, value: &str| series.get(name).is_some_and(|own| own == value);
    match series["__name__"].trim_start_matches("nodeprobe_") {
        "tls_handshake_success" if has("hello", "post_quantum") => |_, _| 0.0,
        "dns_query_success" if has("server", "resolv_conf") && node.is_multiple_of(POOLS) => {
            |_, _| 0.0
        }
        "kube_node_status_condition" | "target_success" | "local_errors_total" => |_, _| 0.0,
        "interval_seconds" => |_, _| 60.0,
        "last_round_timestamp_seconds" => |time, node| (time - (time + node) % 60) as f64,
        "tls_certificate_expiry_timestamp_seconds" => |time, _| ((time / YEAR + 2) * YEAR) as f64,
        name if name.ends_with("_total") => |time, _| (time / 60) as f64,
        // Noise, since it is the dearest to store and to read.
        name if name.ends_with("duration_seconds") => {
            |time, node| ((time / 60 * 7919 + node * 104_729) % 49_999) as f64 / 1e6
        }
        _ => |_, _| 1.0,
    }
}

/// A `WriteRequest` in protobuf.
fn write_request(all: &[Labels], node: u64, times: &[u64]) -> Vec<u8> {
    let (mut request, mut part) = (Vec::new(), Vec::new());
    for labels in all {
        let mut series = Vec::new();
        for (name, value) in labels {
            part.clear();
            field(&mut part, 1, name.as_bytes());
            field(&mut part, 2, value.as_bytes());
            field(&mut series, 1, &part);
        }
        let value = values(labels, node);
        for time in times {
            part.clear();
            part.push(1 << 3 | 1); // Field 1, a double.
            part.extend(value(*time, node).to_le_bytes());
            part.push(2 << 3); // Field 2, a varint.
            varint(&mut part, time * 1000);
            field(&mut series, 2, &part);
        }
        field(&mut request, 1, &series);
    }
    request
}

fn field(buffer: &mut Vec<u8>, number: u8, bytes: &[u8]) {
    buffer.push(number << 3 | 2);
    varint(buffer, bytes.len() as u64);
    buffer.extend_from_slice(bytes);
}

fn varint(buffer: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        buffer.push(value as u8 | 0x80);
        value >>= 7;
    }
    buffer.push(value as u8);
}

fn post(address: &str, request: &[u8]) -> io::Result<()> {
    // Snappy's block format with no compression: the length, then one literal.
    let mut body = Vec::new();
    varint(&mut body, request.len() as u64);
    body.push(63 << 2);
    body.extend((request.len() as u32 - 1).to_le_bytes());
    body.extend_from_slice(request);

    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.set_write_timeout(Some(Duration::from_secs(60)))?;
    let head = format!("POST /api/v1/write HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), &body].concat())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    if answer.starts_with("HTTP/1.0 204") { Ok(()) } else { Err(io::Error::other(answer)) }
}
