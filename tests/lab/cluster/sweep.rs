//! `nodeprobe sweep` in a cluster that has no nodeprobe.

use std::{env, fs, time::Instant};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    harness::{Cloud, Daemon, Lab, N1, Run, Undo, ensure, wait_for},
    operator::{
        IMAGE, Running, as_plugin, grant, kubeconfig, kubeconfig_as, leftovers, namespace,
        nodeprobe,
    },
};

#[test]
fn names_the_wrong_nameserver_and_the_firewall_each_on_its_own_node() {
    let (lab, dir) = (Lab::take(), TempDir::new().unwrap());
    namespace(&lab, "sweep");
    let cloud = Cloud::start(&lab);
    let _firewall = cloud.firewall(N1);
    let _role = grant(&lab);
    // No flag names the cloud: these labels do.
    let labels = "topology.k8s.aws/zone-id=euw1-az1 topology.kubernetes.io/region=eu-west-1";
    lab.kubectl(&format!("label nodes --all --overwrite {labels}")).text();
    lab.kubectl("taint nodes --all dedicated=other:NoSchedule").text();
    let _plain_again = Undo::new(|| {
        lab.kubectl("taint nodes --all dedicated-").attempt()?;
        lab.kubectl("label nodes --all topology.k8s.aws/zone-id- topology.kubernetes.io/region-")
            .attempt()
    });
    let ca = dir.path().join("ca.pem");
    fs::write(&ca, cloud.values()["extraCA"]["pem"].as_str().unwrap()).unwrap();
    let sweep = format!(
        "sweep -n sweep --image {IMAGE} --kubeconfig {} --ca-file {} --resolve {}:443:{}",
        kubeconfig_as(&lab, &dir, "operator"),
        ca.display(),
        Cloud::AWS_STS,
        Lab::CONTROL_PLANE,
    );

    let started = Instant::now();
    let printed = Running::start(as_plugin(&lab, &dir, &sweep)).says(
        1,
        &[
            "dns_wrong_nameserver on 1 node",
            "tls_split_hello_dropped on 1 node",
            "Target: aws-sts Nodes: k-n1",
            &format!("the DNS Service is at {} Nodes: k-n2", Lab::DNS_SERVICE),
            "Tested DNS and aws-",
            "Route: direct.",
            "2 nodes, 2 failing",
        ],
    );
    println!("sweep took {:.1?}", started.elapsed());
    // Like the footprint, the promise of speed is the release build's.
    assert!(started.elapsed().as_secs() < 30 || env::var("NODEPROBE_IMAGE").unwrap() == "debug");
    assert!(!printed.contains("shortened"));
    wait_for("the Secret's removal", || ensure(leftovers(&lab).is_empty(), leftovers(&lab)));
}

#[test]
fn leaves_nothing_behind_however_it_is_cut_off_or_hindered() {
    let (lab, dir) = (Lab::take(), TempDir::new().unwrap());
    let relay = format!("socat TCP-LISTEN:16443,fork,reuseaddr TCP:{}:6443", Lab::CONTROL_PLANE);
    let _relay = Daemon::start(&mut lab.run(&relay));
    let relayed = kubeconfig(&lab, &dir, "relayed", |config| {
        config["clusters"][0]["cluster"]["server"] =
            json!(format!("https://{}:16443", Lab::CONTROL_PLANE));
    });
    // The broken node's pod would go on for ten minutes.
    let start = |name: &str, more: &str| {
        namespace(&lab, name);
        let ca = lab.state("pki/ca.crt");
        let words =
            format!("-n {name} --image {IMAGE} --wait 10m --ca-file {} {more}", ca.display());
        Running::start(nodeprobe(&lab, &format!("sweep -l kubernetes.io/hostname=k-n2 {words}")))
    };
    let interrupted = start("sweep", "");
    let killed = start("sweep-killed", "");
    let disconnected = start("sweep-lost", &format!("--kubeconfig {relayed}"));
    wait_for("three running pods", || {
        let objects = leftovers(&lab);
        let running = objects.lines().filter(|it| it.contains("pod/") && it.contains("Running"));
        ensure(running.count() == 3 && objects.lines().count() == 9, &objects)
    });

    let rule = |action| lab.run(&format!("iptables {action} INPUT -p tcp --dport 16443 -j DROP"));
    rule("-I").text();
    let _reconnect = Undo::new(|| rule("-D").attempt());
    killed.signal("KILL");
    interrupted.signal("INT");
    interrupted.says(130, &[]);
    assert_eq!(lab.kubectl("-n sweep get jobs -o name").text(), "");
    // These fill the time until the other two Jobs reach their deadline.
    meets_obstacles(&lab, &dir);
    disconnected.says(2, &["lost the connection to the cluster", "the cluster removes it"]);
    wait_for("an empty cluster", || ensure(leftovers(&lab).is_empty(), leftovers(&lab)));
}

#[test]
fn fits_a_quota_and_a_limit_range_and_keeps_a_proxys_password_in_a_secret() {
    let (lab, dir) = (Lab::take(), TempDir::new().unwrap());
    let _role = grant(&lab);
    let operator = kubeconfig_as(&lab, &dir, "operator");
    let start = |name: &str, kind: &str, spec, more: &str| {
        namespace(&lab, name);
        let rule =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "rule"}, "spec": spec});
        lab.kubectl(&format!("-n {name} apply -f -")).input(rule).text();
        let plain = format!("-n {name} create --dry-run=server -f -");
        let mut plain = lab.kubectl(&plain);
        wait_for("the rule to refuse a request of zero", || {
            let refusal = plain.input(pod_without_requests()).attempt().err().unwrap_or_default();
            ensure(refusal.contains("must specify") || refusal.contains("minimum"), refusal)
        });
        let words = format!("sweep -n {name} --image {IMAGE} --kubeconfig {operator} --cloud none");
        Running::start(nodeprobe(&lab, &format!("{words} -l kubernetes.io/hostname=k-n1 {more}")))
    };
    let quota = start("sweep-quota", "ResourceQuota", json!({"hard": {"limits.cpu": "300m"}}), "");
    let min = json!({"limits": [{"type": "Container", "min": {"cpu": "20m", "memory": "150Mi"}}]});
    let proxy = format!("{}:3128", Lab::CONTROL_PLANE);
    let through =
        format!("https://a.test/hunter2 --https-proxy http://app:hunter2@{proxy} --timeout 2s");
    let range = start("sweep-range", "LimitRange", min, &through);

    let objects = |kinds: &str| lab.kubectl(&format!("-n sweep-range get {kinds} -o json")).text();
    let seen = wait_for("the pod", || {
        let seen = objects("jobs,pods,events");
        ensure(seen.contains("secretKeyRef"), &seen).map(|()| seen)
    });
    assert!(!seen.contains("hunter2") && seen.contains(r#""cpu": "20m""#), "{seen}");
    quota.says(0, &["1 node, 1 healthy", "Tested DNS and no endpoint"]);
    let route = format!("Route: through the proxy {proxy} from HTTPS_PROXY.");
    assert!(!range.says(1, &["proxy_unreachable on 1 node", &route]).contains("hunter2"));
    wait_for("the Secret's removal", || ensure(leftovers(&lab).is_empty(), leftovers(&lab)));
}

fn pod_without_requests() -> serde_json::Value {
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = json!({
        "name": "app", "image": IMAGE, "securityContext": security,
        "resources": {"requests": {"cpu": "0"}},
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": [container]}})
}

/// It says what stands in its way, and needs no log for a verdict.
fn meets_obstacles(lab: &Lab, dir: &TempDir) {
    let _no_logs = lab.drop_packets(N1, "-p tcp --dport 10250");
    let sweep = |words: &str| Running::start(nodeprobe(lab, &format!("sweep -n sweep {words}")));
    let unpullable = sweep("--image localhost/nodeprobe:absent");
    let unread = sweep(&format!("--image {IMAGE} --cloud none --timeout 2s"));

    sweep("").says(2, &["Pass --image"]);
    sweep(&format!("--image {IMAGE} --host-network"))
        .says(2, &["violates PodSecurity", "-n with a namespace at the `privileged`"]);
    sweep(&format!("--image {IMAGE} --kubeconfig {}", kubeconfig_as(lab, dir, "nobody")))
        .says(2, &["you lack the permission `list` on `nodes`", "Ask the cluster's administrator"]);
    unpullable.says(2, &["`localhost/nodeprobe:absent` cannot be pulled", "--image-pull-secret"]);
    unread.says(1, &["The report of 1 node is shortened", "2 nodes, 1 failing, 1 healthy"]);

    lab.namespace("nodeprobe-host", "privileged");
    let on_host = format!(
        "-n nodeprobe-host --image {IMAGE} --host-network --cloud none -l kubernetes.io/hostname=k-n2"
    );
    let api =
        format!("{}:6443 --ca-file {}", Lab::CONTROL_PLANE, lab.state("pki/ca.crt").display());
    Running::start(nodeprobe(lab, &format!("sweep {on_host} {api}"))).says(0, &["host 1/1"]);
}
