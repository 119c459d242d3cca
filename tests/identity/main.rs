//! `audit`, and `pod` without a probe, against an API server on loopback.

#![allow(clippy::unwrap_used, clippy::panic)]

mod api;

use api::Api;
use serde_json::{Value, json};

const ROLE: &str = "arn:aws:iam::111122223333:role/checkout";
const NOW: &str = "2026-03-01T12:00:00Z";
const DENIED: &str = "2026-03-01T11:59:30Z ClientError: An error occurred (AccessDenied) when calling the \
    AssumeRoleWithWebIdentity operation: Not authorized to perform sts:AssumeRoleWithWebIdentity\n";

fn account(name: &str, role: &str) -> Value {
    let annotations = json!({"eks.amazonaws.com/role-arn": role});
    json!({"metadata": {"name": name, "namespace": "shop", "annotations": annotations}})
}

/// A ready pod of the Deployment, and with the ServiceAccount, of that name.
fn pod(deployment: &str, suffix: &str) -> Value {
    let owner =
        json!({"kind": "ReplicaSet", "name": format!("{deployment}-5d8f"), "controller": true});
    json!({
        "metadata": {"name": format!("{deployment}-5d8f-{suffix}"), "namespace": "shop",
                     "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]},
        "spec": {"serviceAccountName": deployment, "nodeName": "a", "containers": [{"name": "app"}]},
        "status": {"phase": "Running", "containerStatuses": [
            {"name": "app", "ready": true, "state": {"running": {"startedAt": "2026-03-01T11:00:00Z"}}}]},
    })
}

fn injected(mut pod: Value) -> Value {
    let token = json!({"serviceAccountToken": {"audience": "sts.amazonaws.com", "path": "token"}});
    pod["spec"]["volumes"] = json!([{"name": "t", "projected": {"sources": [token]}}]);
    let container = &mut pod["spec"]["containers"][0];
    container["volumeMounts"] = json!([{"name": "t", "mountPath": "/aws"}]);
    container["env"] = json!([
        {"name": "AWS_ROLE_ARN", "value": ROLE},
        {"name": "AWS_WEB_IDENTITY_TOKEN_FILE", "value": "/aws/token"},
    ]);
    pod
}

fn crashing(mut pod: Value) -> Value {
    let last = json!({"exitCode": 1, "startedAt": "2026-03-01T11:59:29Z", "finishedAt": "2026-03-01T11:59:31Z"});
    pod["status"]["containerStatuses"][0] = json!({
        "name": "app", "restartCount": 4, "lastState": {"terminated": last},
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    });
    pod
}

fn shop() -> Api {
    let pods = [
        injected(pod("checkout", "a")),
        crashing(injected(pod("checkout", "b"))),
        injected(pod("checkout", "c")),
        pod("orders", "a"),
        pod("orders", "b"),
        pod("web", "a"),
    ];
    let accounts = [account("checkout", ROLE), account("orders", ROLE), account("web", "")];
    let issuer = json!({"issuer": "https://oidc.example.test/id/A1"}).to_string();
    let api = Api::default().objects("pods", &pods).objects("serviceaccounts", &accounts);
    api.objects("nodes", &[]).route("/openid-configuration", 200, issuer).route("/log", 200, DENIED)
}

#[test]
fn audit_gives_one_finding_for_a_workload_and_only_reads() {
    let api = shop();
    let report = api.run("audit -A -o json", 1).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(finding["code"], "identity_not_injected");
    assert_eq!([&finding["namespace"], &finding["workload"]], ["shop", "deployment/orders"]);
    assert_eq!(finding["pods"], json!(["orders-5d8f-a", "orders-5d8f-b"]));
    assert!(api.requests().iter().all(|request| request.starts_with("GET ")));
    insta::assert_snapshot!("audit", api.run("audit -n shop", 1).0);
    assert!(
        api.run("audit -n shop -o markdown", 1).0.contains("rollout restart deployment/orders")
    );
}

#[test]
fn audit_is_not_green_on_what_it_may_not_read() {
    let healthy = || shop().objects("pods", &[injected(pod("checkout", "a"))]);
    assert_eq!(healthy().run("audit -o json", 0).json()["skipped"], json!([]));
    let without = |resource| healthy().forbid(resource);
    let printed = without("/serviceaccounts").run("audit -n shop", 2).flat();
    assert!(printed.contains("`list` on `serviceaccounts` in namespace `shop`"), "{printed}");
    // No pod here depends on its node.
    assert!(without("/nodes").run("audit", 0).flat().contains("Skipped: whether nodes"));
    assert!(without("/pods").run("audit -A", 2).flat().contains("`list` on `pods` across"));
    assert!(shop().objects("pods", &[]).run("audit", 2).flat().contains("no pod to audit"));
}

#[test]
fn pod_picks_the_failing_replica_and_names_the_cause_from_its_log() {
    let api = shop();
    insta::assert_snapshot!("pod", api.run("pod deploy/checkout -n shop --no-probe", 1).0);
    for name in
        ["shop/checkout-5d8f-b", "shop/deployments.apps/checkout", "rs/checkout-5d8f -n shop"]
    {
        let report = api.run(&format!("pod {name} -o json"), 1).json();
        assert_eq!(report["identity"]["pod"], "checkout-5d8f-b");
        assert_eq!(report["findings"][0]["code"], "identity_refused");
    }
    assert!(
        api.run("pod deploy/absent -n shop", 2).flat().contains("no pod of a deployment `absent`")
    );
}

#[test]
fn the_log_of_a_first_crash_is_read_though_the_restart_is_not_reported_yet() {
    let mut pod = crashing(injected(pod("checkout", "b")));
    let status = &mut pod["status"]["containerStatuses"][0];
    *status = json!({"name": "app", "restartCount": 0, "state": status["lastState"]});
    let api = shop().objects("pods", &[pod]).route("/log", 200, "");
    let api = api.route("previous=true", 200, DENIED);
    let report = api.run("pod shop/checkout-5d8f-b -o json", 1).json();
    assert_eq!(report["findings"][0]["code"], "identity_refused");
}

#[test]
fn in_a_well_pod_it_picks_the_container_with_the_identity() {
    let mut pod = injected(pod("checkout", "a"));
    pod["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "logger"}));
    let status = json!({"name": "logger", "ready": true, "state": {"running": {}}});
    pod["status"]["containerStatuses"].as_array_mut().unwrap().push(status);
    let api = shop().objects("pods", &[pod]).route("/log", 200, "");
    let report = api.run("pod deploy/checkout -n shop -o json", 2).json();
    assert_eq!(report["identity"]["container"], "app");
}

#[test]
fn pod_without_a_probe_is_never_healthy() {
    let printed = shop().route("/log", 200, "").run("pod shop/checkout-5d8f-a", 2).flat();
    assert!(
        printed.contains("Not tested: the token") && printed.contains("Pass --image"),
        "{printed}"
    );
    let printed = shop().forbid("/log").run("pod shop/checkout-5d8f-b", 2).flat();
    assert!(
        printed.contains("`get` on `pods/log`") && printed.contains("keeps ending"),
        "{printed}"
    );
}

#[test]
fn an_error_that_has_just_stopped_does_not_read_as_current() {
    let log = format!("{DENIED}2026-03-01T11:59:40Z got credentials\n");
    let printed = shop().route("/log", 200, log).run("pod shop/checkout-5d8f-a", 2).flat();
    assert!(printed.contains("warning: identity_refused This has stopped"), "{printed}");
    assert!(printed.contains("ask the cloud with --exchange"), "{printed}");
}

#[test]
fn a_value_from_the_cluster_cannot_add_to_a_pasted_command() {
    let issuer = json!({"issuer": "https://a.test/$(reboot)"}).to_string();
    let log = "2026-03-01T11:59:30Z No OpenIDConnect provider found in your account\n";
    let api = shop().route("/openid-configuration", 200, issuer).route("/log", 200, log);
    let printed = api.run("pod shop/checkout-5d8f-b", 1).flat();
    assert!(
        printed.contains("create-open-id-connect-provider --url ISSUER --client-id-list"),
        "{printed}"
    );
}

#[test]
fn a_stand_in_has_nothing_of_the_workloads_that_runs_or_stores() {
    let mut pod = crashing(injected(pod("checkout", "b")));
    pod["metadata"]["labels"] = json!({"app": "checkout", "k8s-app": "peer", "tier": "pay", "spark-role": "executor", "pod-template-hash": "5d8f"});
    pod["metadata"]["annotations"] = json!({"vault.example.test/inject": "true"});
    pod["spec"]["initContainers"] = json!([{"name": "migrate", "command": ["WORKLOAD"]}]);
    let volumes = pod["spec"]["volumes"].as_array_mut().unwrap();
    volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": "WORKLOAD"}}));
    volumes.push(json!({"name": "keys", "secret": {"secretName": "WORKLOAD"}}));
    let container = &mut pod["spec"]["containers"][0];
    let mounts = container["volumeMounts"].as_array_mut().unwrap();
    mounts.extend(
        ["data", "keys"].map(|name| json!({"name": name, "mountPath": format!("/{name}")})),
    );
    container["env"].as_array_mut().unwrap().push(json!({"name": "PASSWORD", "value": "WORKLOAD"}));
    container["command"] = json!(["WORKLOAD"]);
    container["lifecycle"] = json!({"postStart": {"exec": {"command": ["WORKLOAD"]}}});
    container["livenessProbe"] = json!({"exec": {"command": ["WORKLOAD"]}});
    container["image"] = json!("checkout:1");
    let service = |selector, publishes| json!({"metadata": {"name": "s"}, "spec": {"selector": selector, "publishNotReadyAddresses": publishes}});
    let services =
        [service(json!({"app": "checkout"}), false), service(json!({"k8s-app": "peer"}), true)];

    let api = shop().objects("pods", &[pod]).objects("services", &services);
    let policy = json!({"metadata": {"name": "p"}, "spec": {"podSelector": {"matchLabels": {"tier": "pay"}}}});
    let api = api.objects("networkpolicies", &[policy]);
    let printed =
        api.run("pod shop/checkout-5d8f-b --container app --image nodeprobe --dry-run", 0);
    let stand_in = &printed.json()["items"][2];
    assert!(!printed.0.contains("WORKLOAD") && !printed.0.contains("vault"), "{}", printed.0);
    assert_eq!(stand_in["spec"]["containers"][0]["image"], "checkout:1");
    assert_eq!(stand_in["spec"]["serviceAccountName"], "checkout");
    let labels = &stand_in["metadata"]["labels"];
    assert_eq!([&labels["app"], &labels["tier"]], ["checkout", "pay"]);
    for key in ["k8s-app", "spark-role", "pod-template-hash"] {
        assert_eq!(labels[key], Value::Null, "{key}");
    }
    assert!(
        printed.flat().contains("lacks some labels (spark-role, k8s-app"),
        "{}",
        printed.flat()
    );
    assert!(api.requests().iter().all(|it| it.starts_with("GET ") || it.contains("dryRun=All")));
}
