//! Finding and asking the agents of a cluster.

use serde_json::{Value, json};

use crate::{
    api::{Agent, Cluster, TOKEN, daemon_set, node, pod},
    support::{finding, fleet, from, report, run},
};

pub const A_MOMENT_AGO: &str = "2026-03-01T11:59:40Z";

pub fn healthy(node: &str) -> Agent {
    Agent::Answers(report(node, &[]).to_string())
}

pub fn failing(node: &str) -> Agent {
    Agent::Answers(report(node, &[finding("tcp_timeout", Some("sts"))]).to_string())
}

pub fn one_healthy_node() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.add("good", "general", healthy("good"));
    cluster
}

pub fn waiting(mut pod: Value, reason: &str) -> Value {
    pod["status"] = json!({"phase": "Pending", "containerStatuses": [
        {"name": "nodeprobe", "state": {"waiting": {"reason": reason}}}]});
    pod
}

#[test]
fn reads_every_page_and_saves_what_it_prints() {
    let mut cluster = Cluster::new();
    for index in 0..21 {
        let name = format!("node-{index}");
        match index % 3 {
            0 => cluster.add(&name, "spot", failing(&name)),
            _ => cluster.add(&name, "general", healthy(&name)),
        }
    }
    let server = cluster.serve();
    let printed = server.fleet(&[]);
    printed.says(
        1,
        &[
            "All 7 failing nodes, and none of the 14 healthy ones, are in pool `spot`.",
            "21 nodes, 7 failing, 14 healthy",
        ],
    );
    printed.omits("error");
    assert_eq!(from(server.fleet(&["-o", "json"]).stdout).stdout, printed.stdout);

    server.fleet(&["-l", "karpenter.sh/nodepool=general"]).says(0, &["14 nodes, 14 healthy"]);
    server.fleet(&["-l", "app.kubernetes.io/name=nodeprobe"]).says(2, &["-l selects nodes"]);
    server.fleet(&["-n", "other"]).says(2, &["found no agent in namespace `other`"]);
}

#[test]
fn gives_the_reason_for_each_node_without_a_report() {
    let mut cluster = one_healthy_node();
    cluster.add("down", "spot", healthy("down"));
    cluster.agents.remove("down");
    cluster.nodes[1]["status"]["conditions"][0]["status"] = json!("Unknown");
    cluster.add("garbled", "spot", Agent::Answers("<html>".into()));
    cluster.add("huge", "spot", Agent::Answers(" ".repeat(129 << 20)));
    cluster.add("impostor", "spot", healthy("good"));
    cluster.add(
        "stuck",
        "spot",
        Agent::AnswersAt(report("stuck", &[]).to_string(), "2026-03-01T12:20:00Z"),
    );
    cluster.nodes.extend(["bare", "pulling", "unscheduled"].map(|name| node(name, json!({}))));
    cluster.pods.push(waiting(pod("pulling", "pulling", "nodeprobe"), "ImagePullBackOff"));
    let mut unscheduled = pod("unscheduled", "", "nodeprobe");
    unscheduled["spec"]["nodeName"] = Value::Null;
    unscheduled["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["unscheduled"]}]}]}}});
    unscheduled["status"] = json!({"phase": "Pending", "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    cluster.pods.push(unscheduled);
    let printed = cluster.serve().fleet(&[]);
    assert_eq!(printed.status, 1);
    insta::assert_snapshot!(printed.stdout);
}

#[test]
#[cfg(target_os = "linux")]
fn reads_many_large_reports_in_little_memory() {
    let findings: Vec<_> =
        (0..500).map(|index| finding("tcp_timeout", Some(&format!("target-{index}")))).collect();
    let mut large = report("any", &findings);
    (large["node"]["name"], large["details"]["targets"]) = (Value::Null, json!("…"));
    let large = large.to_string().replace('…', &"x".repeat(27 << 20));
    let mut cluster = Cluster::new();
    (0..6)
        .for_each(|index| cluster.add(&format!("n{index}"), "spot", Agent::Answers(large.clone())));
    let server = cluster.serve();
    let config = server.kubeconfig(json!({"token": TOKEN}));
    let mut limited = std::process::Command::new("/bin/sh");
    limited.args(["-c", r#"ulimit -d 120000 && exec "$0" fleet --timeout 1m --kubeconfig "$1""#]);
    run(limited.env_clear().arg(env!("CARGO_BIN_EXE_nodeprobe")).arg(config.path()), b"")
        .says(1, &["tcp_timeout on 6 nodes", "and 492 more", "6 nodes, 6 failing"]);
}

#[test]
fn keeps_every_verdict_of_agents_with_500_targets_and_the_evidence_once() {
    let target = |index: usize| format!("target-{index}");
    let findings =
        Vec::from_iter((0..499).map(|index| finding("tcp_timeout", Some(&target(index)))));
    let check = |index: usize| {
        let status = if index % 16 == 9 && index / 16 < 499 { "failure" } else { "ok" };
        json!({"area": "endpoint", "target": target(index / 16), "name": "connect", "status": status})
    };
    let mut cluster = Cluster::new();
    for name in ["b", "a"] {
        let mut large = report(name, &findings);
        large["checks"] = (0..500 * 16).map(check).collect();
        cluster.add(name, "spot", Agent::Answers(large.to_string()));
    }
    let saved = cluster.serve().fleet(&["--timeout", "1m", "-o", "json"]).json();
    let count = |items: &Value, test: fn(&Value) -> bool| {
        items.as_array().unwrap().iter().filter(|item| test(item)).count()
    };
    let has_evidence = |finding: &Value| finding["evidence"] != json!([]);
    let nodes = [0, 1].map(|index| &saved["nodes"][index]);
    assert_eq!(count(&saved["causes"], has_evidence), 499);
    assert_eq!(nodes.map(|node| count(&node["findings"], has_evidence)).iter().sum::<usize>(), 499);
    for node in nodes {
        assert_eq!(count(&node["checks"], |check| check["status"] == "failure"), 499);
        assert_eq!(count(&node["checks"], |check| check["status"] == "ok"), 1);
    }
}

#[test]
fn a_hung_agent_ends_at_its_deadline() {
    let mut cluster = Cluster::new();
    cluster.add("hung", "spot", Agent::Hangs);
    cluster.serve().fleet(&["--timeout", "200ms"]).says(1, &["by pod proxy: no answer in 200 ms"]);
}

#[test]
fn asks_no_more_agents_at_once_than_allowed() {
    let mut cluster = Cluster::new();
    for name in ["a", "b"] {
        cluster.add(name, "spot", Agent::Throttled(report(name, &[]).to_string()));
    }
    let server = cluster.serve();
    server.fleet(&["--concurrency", "1", "--via", "proxy"]).says(0, &["2 healthy"]);
    let requests = server.requests.lock().unwrap();
    let asked =
        requests.iter().filter_map(|uri| uri.strip_prefix("/api/v1/namespaces/probes/pods/"));
    assert_eq!(asked.map(|rest| &rest[..1]).collect::<String>(), "aabb");
}

#[test]
fn neither_a_wrong_clock_nor_a_long_round_makes_a_report_stale() {
    let mut cluster = Cluster::new();
    let mut behind = report("behind", &[]);
    behind["time"] = json!("2020-01-01T00:00:00Z");
    cluster.add("behind", "spot", Agent::AnswersAt(behind.to_string(), "2020-01-01T00:00:30Z"));
    cluster.add(
        "slow",
        "spot",
        Agent::AnswersAt(report("slow", &[]).to_string(), "2026-03-01T12:06:00Z"),
    );
    cluster.serve().fleet(&[]).says(0, &["2 nodes, 2 healthy"]);
}

#[test]
fn nodes_that_are_not_meant_to_have_an_agent_fail_nothing() {
    let mut cluster = one_healthy_node();
    cluster.nodes.extend([
        node("windows", json!({"kubernetes.io/os": "windows"})),
        node("fargate", json!({"eks.amazonaws.com/compute-type": "fargate"})),
        node("virtual", json!({"type": "virtual-kubelet"})),
        node("other", json!({})),
    ]);
    cluster.pods.push(waiting(pod("never-starts", "virtual", "nodeprobe"), "ProviderFailed"));
    cluster.daemon_sets[0]["spec"]["template"]["spec"]["nodeSelector"] =
        json!({"karpenter.sh/nodepool": "general"});
    cluster.serve().fleet(&[]).says(
        0,
        &[
            "windows: it runs Windows",
            "other: the agent's nodeSelector asks for `karpenter.sh/nodepool=general`",
            "5 nodes, 1 healthy, 4 not meant to have an agent",
        ],
    );
}

#[test]
fn nodes_that_are_coming_or_going_fail_nothing() {
    let mut cluster = one_healthy_node();
    cluster.nodes.extend(["new", "leaving", "starting"].map(|name| node(name, json!({}))));
    cluster.nodes[1]["metadata"]["creationTimestamp"] = json!(A_MOMENT_AGO);
    cluster.nodes[2]["metadata"]["deletionTimestamp"] = json!(A_MOMENT_AGO);
    cluster.pods.push(waiting(pod("starting", "starting", "nodeprobe"), "ContainerCreating"));
    cluster.pods[1]["metadata"]["creationTimestamp"] = json!(A_MOMENT_AGO);
    for index in [1, 3] {
        cluster.nodes[index]["status"]["conditions"][0]["status"] = json!("False");
    }
    cluster.add("second", "general", healthy("second"));
    cluster.add("third", "general", healthy("third"));
    cluster.serve().fleet(&[]).says(0, &["6 nodes, 3 healthy, 3 pending"]);
}

#[test]
fn a_pod_that_never_starts_is_silent() {
    let mut cluster = one_healthy_node();
    cluster.nodes.push(node("no-cni", json!({})));
    cluster.pods.push(waiting(pod("no-cni", "no-cni", "nodeprobe"), "ContainerCreating"));
    cluster.serve().fleet(&[]).says(1, &["no-cni: its pod is not running: ContainerCreating"]);
}

#[test]
fn judges_the_node_object_where_no_agent_does() {
    let mut cluster = one_healthy_node();
    cluster.nodes.push(node("orphan", json!({})));
    cluster.nodes[1]["spec"] = json!({"taints": [
        {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"}]});
    cluster.serve().fleet(&[]).says(
        1,
        &[
            "node_provider_id_missing on 1 node",
            "has the taint `node.cloudprovider.kubernetes.io/uninitialized`",
            "orphan: its DaemonSet has made no pod for it",
        ],
    );
}

#[test]
fn in_a_rollout_the_pod_with_a_verdict_speaks_for_the_node() {
    let mut cluster = Cluster::new();
    let mut unfinished = report("a", &[]);
    unfinished["status"] = json!("unknown");
    unfinished["checks"] = json!([]);
    for (name, new_agent) in [("a", Agent::Answers(unfinished.to_string())), ("b", healthy("b"))] {
        cluster.add(name, "spot", failing(name));
        let mut new = pod(&format!("{name}-new"), name, "nodeprobe");
        new["metadata"]["creationTimestamp"] = json!(A_MOMENT_AGO);
        cluster.add_pod(new, new_agent);
    }
    let printed = cluster.serve().fleet(&["--settle", "0", "-o", "json"]).json();
    let pods: Vec<_> =
        printed["nodes"].as_array().unwrap().iter().map(|node| &node["pod"]).collect();
    assert_eq!(pods, ["a", "b-new"]);
}

#[test]
fn keeps_the_pod_and_host_networks_apart() {
    let mut cluster = Cluster::new();
    cluster.daemon_sets.push(daemon_set("host"));
    for name in ["a", "b"] {
        cluster.add(name, "spot", failing(name));
        let mut host = pod(&format!("{name}-host"), name, "host");
        host["spec"]["hostNetwork"] = json!(true);
        cluster.add_pod(host, healthy(name));
    }
    let server = cluster.serve();
    server.fleet(&[]).says(
        1,
        &[
            "spot pod 2/2 ok 2 fail spot host 2/2 ok ok",
            "tcp_timeout on 2 nodes (pod network)",
            "failure: 2 nodes, 2 failing",
        ],
    );
    server.fleet(&["--pod-selector", "release=host"]).says(0, &["2 nodes, 2 healthy"]);
}

#[test]
fn names_a_missing_permission_and_goes_on_where_it_can() {
    let without = |forbidden: &[&'static str]| {
        Cluster { forbidden: forbidden.to_vec(), ..one_healthy_node() }.serve().fleet(&[])
    };
    without(&["/pods"]).says(2, &["`list` on `pods` across the cluster. Pass -n"]);
    without(&["/report", "/portforward"]).says(
        2,
        &[
            "`get` on `pods/proxy` in namespace `probes`",
            "`get` and `create` on `pods/portforward` in namespace `probes`",
        ],
    );
    without(&["/v1/pods"]).says(0, &["Only namespace `probes` was searched", "1 healthy"]);
    without(&["/nodes"]).says(0, &["`list` on `nodes`", "1 healthy"]);
    without(&["/daemonsets"]).says(0, &["`list` on `daemonsets`", "1 healthy"]);
}

#[test]
fn finds_credentials_as_kubectl_does() {
    let server = one_healthy_node().serve();
    let credential = json!({"kind": "ExecCredential", "apiVersion": "client.authentication.k8s.io/v1",
                            "status": {"token": TOKEN}});
    let with_plugin = |ending: &str| {
        let exec = json!({"apiVersion": credential["apiVersion"], "command": "/bin/sh",
                          "args": ["-c", format!("echo '{credential}'; {ending}")], "interactiveMode": "Never"});
        let config = server.kubeconfig(json!({"exec": exec}));
        run(fleet().env("KUBECONFIG", format!("/nonexistent:{}", config.path().display())), b"")
    };
    with_plugin("").says(0, &["1 healthy"]);
    with_plugin("echo session expired >&2; exit 3")
        .says(2, &["exec plugin `/bin/sh` failed", "session expired"])
        .omits(TOKEN);
    with_plugin("echo }").says(2, &["printed no ExecCredential"]).omits(TOKEN);

    server.fleet(&["--context", "guest"]).says(2, &["does not accept your credentials"]);
    server
        .fleet(&["--context", "typo"])
        .says(2, &["no context `typo`. Pass --context with one of: own, guest"]);
    run(&mut fleet(), b"").says(2, &["found no kubeconfig"]);
    let malformed = server.kubeconfig(json!([TOKEN]));
    run(fleet().arg("--kubeconfig").arg(malformed.path()), b"")
        .says(2, &["is malformed"])
        .omits(TOKEN);
}

#[test]
fn says_which_server_it_could_not_reach() {
    let config = Cluster::new().serve().kubeconfig(json!({}));
    run(fleet().arg("--kubeconfig").arg(config.path()), b"")
        .says(2, &["cannot list nodes at 127.0.0.1:"]);
}

#[test]
fn a_refusal_by_a_mesh_is_no_missing_permission() {
    let mut cluster = Cluster::new();
    cluster.add("meshed", "spot", Agent::Denied);
    cluster.serve().fleet(&["--via", "proxy"]).says(1, &["RBAC: access denied (status 403)"]);
}

#[test]
fn an_agent_that_read_its_node_has_the_last_word_on_it() {
    let mut cluster = Cluster::new();
    let mut informed = report("overridden", &[]);
    informed["node"]["kubeletVersion"] = json!("v1.34.0");
    cluster.add("overridden", "spot", Agent::Answers(informed.to_string()));
    cluster.add("cut-off", "spot", healthy("cut-off"));
    cluster.nodes.iter_mut().for_each(|node| node["spec"] = json!({}));
    cluster.serve().fleet(&[]).says(1, &["node_provider_id_missing on 1 node", "Nodes: cut-off"]);
}
