//! Managed platforms' refusals, imitated, and an upgrade from the released chart.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Lab, N1, N2, Release, Run, Undo, ensure, wait_for};

#[test]
fn each_platform_refuses_the_defaults_and_runs_its_own_values() {
    let lab = Lab::take();
    lab.namespace("nodeprobe", "restricted");
    let defaults = lab
        .run("helm template nodeprobe manifests/helm/nodeprobe -n nodeprobe")
        .args(["--set", "image.repository=unused", "--show-only", "templates/daemonset.yaml"])
        .text();
    for (platform, refusal) in [("gke-autopilot", "node affinity"), ("aks-automatic", "wildcard")] {
        let policy = |verb| lab.kubectl(&format!("{verb} -f {FIXTURES}/{platform}.yaml"));
        policy("create").text();
        let try_defaults =
            || lab.kubectl("create --dry-run=server -f -").input(&defaults).attempt();
        // The API server goes on enforcing a deleted policy for a moment.
        let _policy = Undo::new(|| {
            policy("delete").attempt()?;
            Ok(wait_for("the policy to be dropped", try_defaults))
        });
        wait_for("the policy to refuse the defaults", || {
            let answer = try_defaults();
            ensure(answer.as_ref().is_err_and(|error| error.contains(refusal)), answer)
        });

        let file = format!("manifests/helm/nodeprobe/platforms/{platform}.yaml");
        assert!(include_str!("../../../docs/install.md").contains(&file));
        let values = serde_saphyr::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        let release = Release::install(&lab, values);
        release.agent(N1).healthy_report();
        release.agent(N2);
    }
}

#[test]
fn an_upgrade_from_the_released_chart_brings_the_quota_and_evicts_nothing_on_a_full_node() {
    let lab = Lab::take();
    let values = json!({"nodeSelector": {"kubernetes.io/hostname": N1.name}});
    let release =
        Release::install_chart(&lab, &format!("{FIXTURES}/nodeprobe-0.1.0.tgz"), values.clone());
    wait_for("the refusal of a pod without a quota", || {
        let events = release.kubectl("get events --field-selector reason=FailedCreate").text();
        ensure(events.contains("insufficient quota"), events)
    });
    // What the released manual told GKE's users to do.
    release.kubectl("create -f -").input(own_quota()).text();
    let own = Undo::new(|| release.kubectl("delete quota own").attempt());
    let old = release.agent(N1);
    let _workload = fill(&lab, &release);
    drop(own);

    let upgrade = "helm upgrade nodeprobe manifests/helm/nodeprobe -n nodeprobe --reuse-values";
    lab.run(upgrade).args(["--set", "config.interval=50s"]).text();
    release.kubectl("rollout status daemonset/nodeprobe --timeout 90s").text();
    let new = release.agent(N1);
    assert_ne!(new.name(), old.name());
    assert_eq!(new.healthy_report().interval_seconds, Some(50.0));
    let workload = release.kubectl("get pod workload -o json").json();
    assert_eq!(workload["status"]["phase"], "Running");
    assert_eq!(workload["metadata"]["deletionTimestamp"], Value::Null);

    // The node was full indeed: the released chart's way to update costs the workload its place.
    let mut surging = values;
    surging["updateStrategy"] = json!({"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}});
    surging["logFormat"] = json!("json");
    release.upgrade(surging);
    release.kubectl("wait pod/workload --for delete --timeout 90s").text();
}

fn own_quota() -> Value {
    let class =
        json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]});
    json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "own"},
        "spec": {"hard": {"pods": "9"}, "scopeSelector": {"matchExpressions": [class]}},
    })
}

/// Starts a workload that leaves `k-n1` the CPU for one agent, and not for two.
fn fill<'a>(lab: &Lab, release: &'a Release) -> Undo<'a> {
    let node = lab.kubectl(&format!("get node {} -o json", N1.name)).json();
    let cores: u32 = node["status"]["allocatable"]["cpu"].as_str().unwrap().parse().unwrap();
    let container = json!({
        "name": "app", "image": "localhost/pause:local",
        "resources": {"requests": {"cpu": format!("{}m", cores * 1000 - 7)}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "workload"},
        "spec": {
            "nodeName": N1.name, "containers": [container],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        },
    });
    release.kubectl("create -f -").input(pod).text();
    let undo = Undo::new(|| release.kubectl("delete pod workload --ignore-not-found").attempt());
    release.kubectl("wait pod/workload --for condition=Ready --timeout 90s").text();
    undo
}

const FIXTURES: &str = "tests/lab/cluster/fixtures";
