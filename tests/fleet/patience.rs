//! `fleet` is never green before every node that takes workloads has a verdict.

use serde_json::{Value, json};

use crate::{
    api::{Agent, Cluster, Server, node, pod},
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

/// Marks a report as begun after any command of these tests.
fn fresh(mut report: Value) -> Value {
    report["oldestResult"] = json!("2026-03-01T12:00:02Z");
    report
}

fn answering(agents: &[(&str, &[Value])]) -> Server {
    let mut cluster = Cluster::new();
    for (name, reports) in agents {
        let bodies = reports.iter().map(|report| fresh(report.clone()).to_string());
        cluster.add(name, "spot", Agent::InTurn(bodies.collect()));
    }
    cluster.serve()
}

#[test]
fn wait_outlasts_a_finding_that_is_clearing() {
    let mut clearing = broken();
    clearing["clearing"] = json!(true);
    let reports = [clearing.clone(), clearing.clone(), late(json!({}))];
    answering(&[("late", &reports)]).fleet(&["--wait", "1m"]).says(0, &["1 healthy"]);
    answering(&[("late", &[clearing])])
        .fleet(&["--wait", "0"])
        .says(1, &["A finding on late was absent from the last round"]);
}

#[test]
fn waits_for_a_warning_that_is_not_yet_confirmed() {
    let mut warning = finding("node_cloud_unknown", None);
    warning["level"] = json!("warning");
    let reports = [
        late(json!({"unconfirmed": [warning]})),
        late(json!({"status": "warning", "findings": [warning]})),
    ];
    let others = [[report("a", &[])], [report("b", &[])]];
    answering(&[("late", &reports)]).fleet(&[]).says(0, &["1 with warnings"]);
    answering(&[("late", &reports), ("a", &others[0]), ("b", &others[1])])
        .fleet(&["--wait", "1m"])
        .says(0, &["1 with warnings, 2 healthy"]);
}

#[test]
fn wait_ends_with_the_latest_verdict_of_those_who_answered_early() {
    let early = [report("a", &[]), report("a", &[finding("tcp_refused", Some("sts"))])];
    let slow = [late(json!({"pending": ["sts"]})), late(json!({}))];
    answering(&[("a", &early), ("late", &slow)]).fleet(&["--wait", "1m"]).says(1, &["Nodes: a"]);
}

#[test]
fn says_when_configs_differ_and_waits_until_they_agree() {
    let with = |mut report: Value, digest| {
        report["configDigest"] = json!(digest);
        report
    };
    let updated = [with(report("a", &[]), "new")];
    let lagging = [with(late(json!({})), "old"), with(broken(), "new")];
    let agents = [("a", &updated[..]), ("late", &lagging)];
    let note = "The agents of probes/nodeprobe have different configs: one on a; another on late.";
    from(answering(&agents).fleet(&["-o", "json"]).stdout).says(0, &[note]);
    answering(&agents).fleet(&["--wait", "1m"]).says(1, &["tcp_timeout"]).omits("configs");
}
