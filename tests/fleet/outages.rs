//! A fault of the API is retried, and never blamed on a node.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    api::{Agent, Cluster, Fault, Server},
    live::{failing, healthy},
    support::{from, report},
};

const FAULTS: [Fault; 7] = [
    Fault::Status(500),
    Fault::Status(503),
    Fault::Status(429),
    Fault::Status(401),
    Fault::Gateway(502),
    Fault::Cut,
    Fault::Hang,
];

fn healthy_nodes(count: usize) -> Cluster {
    let mut cluster = Cluster::new();
    (0..count)
        .map(|index| format!("n{index:02}"))
        .for_each(|name| cluster.add(&name, "pool", healthy(&name)));
    cluster
}

/// From the request that follows `skip` with this text in their path, all requests fail for a time.
fn outage(
    cluster: Cluster,
    (text, skip): (&'static str, usize),
    fault: Fault,
    time: Duration,
) -> Server {
    let (seen, start) = (AtomicUsize::new(0), OnceLock::new());
    let hook = move |request: &http::Request<_>| {
        if request.uri().path().contains(text) && seen.fetch_add(1, Ordering::Relaxed) >= skip {
            start.get_or_init(Instant::now);
        }
        (start.get()?.elapsed() < time).then_some(fault)
    };
    Cluster { fault: Some(Box::new(hook)), ..cluster }.serve()
}

/// The cases mostly wait, so they run side by side.
fn each(faults: &[Fault], test: impl Fn(Fault) + Sync) {
    thread::scope(|scope| {
        for fault in faults {
            let named = thread::Builder::new().name(format!("{fault:?}"));
            named.spawn_scoped(scope, || test(*fault)).unwrap();
        }
    });
}

#[test]
fn a_passing_fault_while_agents_are_asked_changes_nothing() {
    each(&FAULTS, |fault| {
        let server = outage(healthy_nodes(20), ("/report", 5), fault, Duration::from_secs(2));
        server.fleet(&["--timeout", "4s"]).says(0, &["20 nodes, 20 healthy"]);
    });
}

#[test]
fn a_passing_fault_in_a_list_changes_nothing() {
    each(&FAULTS[..6], |fault| {
        let server = outage(healthy_nodes(6), ("/nodes", 1), fault, Duration::from_secs(2));
        server.fleet(&[]).says(0, &["6 nodes, 6 healthy"]);
    });
}

#[test]
fn a_lasting_fault_keeps_the_results_so_far_and_blames_no_node() {
    each(&FAULTS[..6], |fault| {
        let mut cluster = healthy_nodes(20);
        if matches!(fault, Fault::Cut) {
            cluster.agents.insert("n00".into(), failing("n00"));
        }
        let server = outage(cluster, ("/report", 5), fault, Duration::MAX);
        let saved = server.fleet(&["--concurrency", "1", "-o", "json"]);
        let counts = &saved.says(2, &[]).json()["counts"];
        assert_eq!((&counts["unmeasured"], &counts["unreported"]), (&json!(15), &json!(0)));
        let found = if matches!(fault, Fault::Cut) { "tcp_timeout on 1 node" } else { "5 healthy" };
        from(saved.stdout)
            .says(2, &[found, "15 not measured", "n05: the API failed"])
            .omits("no report");
    });
}

#[test]
fn a_fault_during_a_wait_keeps_the_results_so_far() {
    let mut cluster = healthy_nodes(1);
    let mut undecided = report("late", &[]);
    undecided["pending"] = json!(["sts"]);
    cluster.add("late", "pool", Agent::Answers(undecided.to_string()));
    outage(cluster, ("/nodes", 1), Fault::Status(500), Duration::MAX)
        .fleet(&["--settle", "10s"])
        .says(2, &["could not be asked again: cannot list nodes", "1 healthy, 1 pending"]);
}

#[test]
fn an_answer_that_could_not_be_renewed_is_kept_and_said_to_be() {
    let mut cluster = healthy_nodes(1);
    let mut undecided = report("late", &[]);
    undecided["pending"] = json!(["sts"]);
    cluster.add("late", "pool", Agent::Answers(undecided.to_string()));
    // The lists go on working, and only the way to the pods breaks.
    let asked = AtomicUsize::new(0);
    let hook = move |request: &http::Request<_>| {
        let is_to_a_pod = request.uri().path().contains("/pods/");
        (is_to_a_pod && asked.fetch_add(1, Ordering::Relaxed) >= 2).then_some(Fault::Status(503))
    };
    Cluster { fault: Some(Box::new(hook)), ..cluster }
        .serve()
        .fleet(&["--settle", "10s", "--via", "proxy"])
        .says(2, &["some agents could not be asked again", "1 healthy, 1 pending"]);
}

#[test]
fn an_agent_that_may_not_be_asked_is_not_silent() {
    let forbidden = vec!["n01:9779/proxy/report", "n01/portforward"];
    let printed = Cluster { forbidden, ..healthy_nodes(2) }.serve().fleet(&[]);
    printed.says(2, &["you lack the permission", "1 not measured, 1 healthy"]);
}
