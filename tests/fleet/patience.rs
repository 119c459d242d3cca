//! `fleet` is never green before every node that takes workloads has a verdict.

use serde_json::{Value, json};

use crate::{
    api::{Agent, Cluster, node, pod},
    live::{A_MOMENT_AGO, healthy, one_healthy_node, waiting},
    support::{finding, from, report},
};

/// Two healthy nodes, which used to outvote the third.
fn with_third(reports: &[Value]) -> Cluster {
    let mut cluster = one_healthy_node();
    cluster.add("second", "general", healthy("second"));
    cluster.add("late", "spot", Agent::InTurn(reports.iter().map(Value::to_string).collect()));
    cluster
}

fn late(keys: Value) -> Value {
    let mut report = report("late", &[]);
    report.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    report
}

fn broken() -> Value {
    report("late", &[finding("tcp_timeout", Some("sts"))])
}

#[test]
fn an_agent_that_stays_undecided_makes_the_status_unknown() {
    let mut warning = finding("tls_certificate_expiring", Some("sts"));
    warning["level"] = json!("warning");
    for keys in [
        json!({"status": "unknown", "checks": []}),
        json!({"status": "unknown", "pending": ["sts"]}),
        json!({"status": "unknown", "pending": ["dns"], "findings": [warning]}),
        json!({"unconfirmed": [finding("tcp_timeout", Some("sts"))]}),
    ] {
        let server = with_third(&[late(keys)]).serve();
        let printed = server.fleet(&["--settle", "0"]);
        printed.says(2, &["A verdict is still to come from late", "unknown: 3 nodes"]);
        let saved = server.fleet(&["--settle", "0", "-o", "json"]).stdout;
        assert_eq!(from(saved).says(2, &[]).stdout, printed.stdout);
    }
    with_third(&[late(json!({"unconfirmed": [warning]}))]).serve().fleet(&[]).says(0, &[]);
}

#[test]
fn waits_for_the_undecided_agent_alone() {
    let server = with_third(&[late(json!({"status": "unknown", "checks": []})), broken()]).serve();
    server.fleet(&["--via", "proxy"]).says(1, &["tcp_timeout on 1 node"]).omits("still to come");
    let requests = server.requests.lock().unwrap();
    assert_eq!(requests.iter().filter(|uri| uri.contains("/pods/good:")).count(), 1);
}

#[test]
fn a_starting_pod_counts_unless_its_node_is_not_ready_or_is_leaving() {
    let status = |change: fn(&mut Value)| {
        let mut cluster = one_healthy_node();
        cluster.nodes.push(node("new", json!({})));
        change(&mut cluster.nodes[1]);
        cluster.pods.push(waiting(pod("new", "new", "nodeprobe"), "ContainerCreating"));
        cluster.pods[1]["metadata"]["creationTimestamp"] = json!(A_MOMENT_AGO);
        let printed = cluster.serve().fleet(&["--settle", "0"]);
        printed.says(printed.status, &["1 healthy, 1 pending"]).status
    };
    assert_eq!(status(|_| ()), 2);
    assert_eq!(status(|node| node["status"]["conditions"][0]["status"] = json!("False")), 0);
    assert_eq!(status(|node| node["metadata"]["deletionTimestamp"] = json!(A_MOMENT_AGO)), 0);
}

#[test]
fn an_old_pod_cannot_vouch_for_its_successor() {
    let status = |state: &str| {
        let mut cluster = one_healthy_node();
        cluster.pods.push(waiting(pod("good-new", "good", "nodeprobe"), state));
        cluster.pods[1]["metadata"]["creationTimestamp"] = json!(A_MOMENT_AGO);
        cluster.serve().fleet(&["--settle", "0"]).status
    };
    assert_eq!((status("ContainerCreating"), status("ImagePullBackOff")), (2, 0));
}

#[test]
fn wait_takes_only_results_that_were_begun_after_the_command() {
    let alone = |reports: &[Value]| {
        let mut cluster = Cluster::new();
        cluster.add("late", "spot", Agent::InTurn(reports.iter().map(Value::to_string).collect()));
        cluster.serve()
    };
    let (before, after) = ("2026-03-01T11:59:02Z", "2026-03-01T12:00:02Z");
    let old = late(json!({"time": after, "oldestResult": before}));
    let server = alone(std::slice::from_ref(&old));
    server.fleet(&[]).says(0, &["results are up to 58 s old"]);
    server.fleet(&["--wait", "0"]).says(2, &["still to come from late"]);
    let mut new = broken();
    new["oldestResult"] = json!(after);
    alone(&[old, new]).fleet(&["--wait", "1m"]).says(1, &["tcp_timeout"]).omits("still to come");
}
