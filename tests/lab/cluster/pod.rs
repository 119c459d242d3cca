//! `nodeprobe pod` on workloads that are broken each in its own way, on a node that is fine.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    harness::{Lab, N1, Release, Run, Undo, ensure, short_rounds, wait_for},
    operator::{IMAGE, Running, as_plugin, grant, kubeconfig_as, leftovers, namespace, nodeprobe},
};

/// A name that cluster DNS knows, with a certificate from the cluster's CA. It also plays STS.
const API: &str = "kubernetes.default.svc.cluster.local";
const PASSWORD: &str = "hunter2";
const FINE: &str = "the node is fine";
const NOT_COMPARED: &str = "not compared with the node";
const OWN_TEAM: &str = "Owner: the team that runs this workload";

#[test]
fn is_right_on_six_broken_pods_and_on_healthy_ones() {
    let (lab, dir) = (Lab::take(), TempDir::new().unwrap());
    let mut values = short_rounds();
    values["config"]["interval"] = json!("10s");
    let release = Release::install(&lab, values);
    let _role = grant(&lab);
    let _pods = create_pods(&lab);
    let address = lab.kubectl("-n shop get pod dropped -o jsonpath={.status.podIP}").text();
    let _dropped = lab.drop_packets(N1, &format!("-s {address}"));
    release.agent(N1).healthy_report();
    release.kubectl("wait pods --all --for condition=Ready").text();

    let pod = |words: &str| {
        Running::start(nodeprobe(&lab, &format!("pod shop/{words} --timeout 2s --image {IMAGE}")))
    };
    Running::start(nodeprobe(&lab, "pod shop/proxy"))
        .says(2, &["Pass --image", &format!("not verified: {IMAGE} in the DaemonSet")]);
    assert_eq!(lab.kubectl("-n shop get pods -o jsonpath={..ephemeralContainers}").text(), "");
    let with_api = |name: &str| pod(&format!("{name} {API}"));
    let blames = |run: Running, code: &str, node: &str, setting: &str| {
        let printed = run.says(1, &[&format!("failure: {code}"), node, setting, OWN_TEAM]);
        assert!(
            printed.contains("(1 failure)")
                && !printed.contains("kubelet")
                && !printed.contains(PASSWORD)
        );
    };
    let runs = ["default-policy", "dns-config", "host-aliases", "proxy"].map(with_api);
    let [policy, config, aliases, proxy] = runs;
    blames(policy, "dns_", "", "this pod has `dnsPolicy: Default`");
    blames(
        config,
        "dns_wrong_nameserver",
        FINE,
        "this pod has `dnsConfig.nameservers: [198.19.0.53]`",
    );
    blames(aliases, "tcp_timeout", NOT_COMPARED, "this pod has `hostAliases`");
    blames(
        proxy,
        "proxy_unreachable",
        NOT_COMPARED,
        "this pod has HTTPS_PROXY from the Secret `proxy`",
    );

    let (own_server, short_name) = (pod("own-server"), pod("no-search kubernetes.default"));
    blames(own_server, "dns_wrong_nameserver", FINE, "`dnsConfig.nameservers: [198.19.0.53]`");
    blames(short_name, "dns_", "", "this pod has `dnsConfig.searches: []`");
    pod("bad-search --dns-name sts.example.com").says(
        1,
        &["dns_search_suffix_failing", "this pod has `dnsConfig.searches: [broken.test]`"],
    );
    pod("proxy").says(0, &["none was checked"]);
    // It waits for the kubelet's retries, so it runs beside what follows.
    let unpullable =
        Running::start(nodeprobe(&lab, "pod shop/proxy --image localhost/nodeprobe:absent"));

    let (bundle, dropped) = (pod("bad-bundle"), with_api("dropped"));
    let operator = kubeconfig_as(&lab, &dir, "operator");
    let words = format!("pod healthy -n shop {API} --kubeconfig {operator} --image {IMAGE}");
    let (healthy, good_bundle) =
        (Running::start(as_plugin(&lab, &dir, &words)), pod("good-bundle"));
    blames(
        bundle,
        "tls_untrusted_certificate for aws-sts",
        NOT_COMPARED,
        "this pod has AWS_CA_BUNDLE from",
    );
    let printed = dropped.says(1, &["failure: dns_unreachable", FINE, "NetworkPolicy `deny`"]);
    assert!(printed.contains("applies to this pod alone") && !printed.contains("platform team"));
    assert!(!printed.contains("out of `hostAliases`"));
    healthy.says(0, &["Verdict: healthy", "route tested direct", "Kubernetes keeps it on the pod"]);
    good_bundle.says(0, &["aws-sts", "Verdict: healthy"]);

    let ca = lab.state("pki/ca.crt");
    let (image_ca, hidden_ca) = (with_api("image-file"), with_api("hidden-file"));
    let private = format!("https://{API}/{PASSWORD}/{PASSWORD}?{PASSWORD} --kubeconfig {operator}");
    let given_ca = pod(&format!("hidden-file {private} -o json --ca-file {}", ca.display()));
    image_ca.says(0, &["Verdict: healthy"]);
    hidden_ca.says(0, &["from the stand-in pod", "Verdict: healthy"]);
    given_ca.says(0, &[r#""kind": "Report""#]);
    wait_for("the stand-in's removal", || ensure(leftovers(&lab).is_empty(), leftovers(&lab)));
    stops_with_the_command(&lab, &operator);

    pod("absent").says(2, &["namespace `shop` has no pod `absent`"]);
    unpullable.says(2, &["cannot be pulled", "Pass --image"]);
    pod(&format!("healthy --kubeconfig {}", kubeconfig_as(&lab, &dir, "nobody")))
        .says(2, &["you lack the permission `get` on `pods` in namespace `shop`"]);
    let guests = lab.kubectl("-n shop get pods -o jsonpath={..ephemeralContainers}{..ephemeralContainerStatuses..state}").text();
    assert!(
        guests.contains("nodeprobe-pod-")
            && !guests.contains("kube-api-access")
            && !guests.contains(PASSWORD)
    );
}

/// These pods fail for good, so each container would go on for ten minutes.
fn stops_with_the_command(lab: &Lab, kubeconfig: &str) {
    let wait_until = |pod: &str, state: &str| {
        // Statuses are sorted by name, and the pod's earlier containers have ended.
        let states =
            format!("-n shop get pod {pod} -o jsonpath={{..ephemeralContainerStatuses..state}}");
        wait_for(state, || {
            let states = lab.kubectl(&states).text();
            ensure(states.contains(state), states)
        });
    };
    let cases = [("own-server", "INT"), ("dns-config", "TERM"), ("host-aliases", "KILL")];
    let runs = cases.map(|(pod, _)| {
        let words =
            format!("pod shop/{pod} {API} --wait 10m --image {IMAGE} --kubeconfig {kubeconfig}");
        Running::start(nodeprobe(lab, &words))
    });
    for ((pod, signal), run) in cases.iter().zip(&runs) {
        wait_until(pod, "running");
        run.signal(signal);
    }
    let [interrupted, terminated, _killed] = runs;
    interrupted.says(130, &[]);
    terminated.says(143, &[]);
    cases.iter().for_each(|(pod, _)| wait_until(pod, "`nodeprobe pod` was interrupted"));
}

fn create_pods(lab: &Lab) -> Undo<'_> {
    namespace(lab, "shop");
    let variable = |name: &str, value: &str| json!({"name": name, "value": value});
    let with_bundle = |key: &str| {
        json!({
            "env": [
                variable("AWS_ROLE_ARN", "arn:aws:iam::1:role/app"),
                variable("AWS_ENDPOINT_URL_STS", &format!("https://{API}")),
                variable("AWS_CA_BUNDLE", "/etc/app/bundle.pem"),
            ],
            "volumeMounts": [{"name": "ca", "mountPath": "/etc/app/bundle.pem", "subPath": key}],
        })
    };
    let trusting = json!({"volumeMounts": [
        {"name": "ca", "mountPath": "/etc/ssl/certs/ca-certificates.crt", "subPath": "cluster"}]});
    // An ephemeral container gets no volume with a token. So this file shows through the process, as
    // an image's do, or else in a stand-in.
    let beside_token = json!({
        "env": [variable("SSL_CERT_FILE", "/run/ca/ca.crt")],
        "volumeMounts": [{"name": "token", "mountPath": "/run/ca"}],
    });
    let mut hidden = pod("hidden-file", json!({}), beside_token.clone());
    hidden["spec"]["shareProcessNamespace"] = json!(true);
    let mut proxied = trusting.clone();
    proxied["envFrom"] = json!([{"secretRef": {"name": "proxy"}}]);
    let searches = ["shop.svc.cluster.local", "svc.cluster.local", "cluster.local"];
    let own_dns = json!({"nameservers": ["198.19.0.53"], "searches": searches});
    let only_server = |it| json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": [it]}});
    let alias = |address| json!([{"ip": address, "hostnames": [API]}]);
    let bundles = json!({
        "cluster": fs::read_to_string(lab.state("pki/ca.crt")).unwrap(),
        "other": include_str!("../../released/fixtures/ca.pem"),
    });
    let items = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": bundles},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "proxy"},
         "stringData": {"HTTPS_PROXY": format!("http://app:{PASSWORD}@{}:3128", Lab::CONTROL_PLANE)}},
        // The lab's CNI enforces no policy, so the test drops that pod's packets itself.
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"},
         "spec": {"podSelector": {"matchLabels": {"app": "dropped"}}, "policyTypes": ["Egress"]}},
        pod("default-policy", json!({"dnsPolicy": "Default"}), trusting.clone()),
        pod("dns-config", json!({"dnsPolicy": "None", "dnsConfig": own_dns}), trusting.clone()),
        pod("own-server", only_server("198.19.0.53"), json!({})),
        pod("no-search", only_server("198.19.0.10"), json!({})),
        pod("bad-search", json!({"dnsConfig": {"searches": ["broken.test"]}}), json!({})),
        pod("host-aliases", json!({"hostAliases": alias("198.19.0.77")}), trusting.clone()),
        pod("proxy", json!({}), proxied),
        pod("bad-bundle", json!({}), with_bundle("other")),
        pod("good-bundle", json!({}), with_bundle("cluster")),
        // Its alias is right, and must not take the blame.
        pod("dropped", json!({"hostAliases": alias("198.19.0.1")}), trusting.clone()),
        pod("healthy", json!({}), trusting),
        pod("image-file", json!({}), beside_token),
        hidden,
    ]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let mut delete = lab.kubectl("-n shop delete -f -");
    delete.input(&list);
    let undo = Undo::new(move || delete.attempt());
    lab.kubectl("-n shop apply -f -").input(&list).text();
    lab.kubectl("-n shop wait pods --all --for condition=Ready --timeout 100s").text();
    undo
}

fn pod(name: &str, mut spec: Value, mut container: Value) -> Value {
    container["name"] = json!("app");
    container["image"] = json!("localhost/busybox:local");
    container["command"] = json!(["/bin/sleep", "900"]);
    container["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    spec["containers"] = json!([container]);
    spec["nodeName"] = json!(N1.name);
    spec["terminationGracePeriodSeconds"] = json!(0);
    spec["securityContext"] = json!({
        "runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000,
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let sources = json!([{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]);
    spec["volumes"] = json!([
        {"name": "ca", "configMap": {"name": "ca"}},
        {"name": "token", "projected": {"sources": sources}},
    ]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}
