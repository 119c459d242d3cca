//! What the chart renders.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::render::{CHART, Objects, helm, list, run, template};

#[test]
fn it_passes_helm_lint() {
    for values in [json!({}), everything()] {
        helm("lint --strict", &values).unwrap();
    }
}

#[test]
fn it_has_the_version_of_the_crate() {
    let chart = fs::read_to_string(format!("{CHART}/Chart.yaml")).unwrap();
    let chart: Value = serde_saphyr::from_str(&chart).unwrap();
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn rendering_depends_on_the_values_alone() {
    let first = template(&everything()).unwrap();
    for extra in
        ["--is-upgrade", "--kube-version=1.30.0", "--api-versions=monitoring.coreos.com/v1"]
    {
        let words = format!("template nodeprobe --namespace nodeprobe {extra}");
        assert_eq!(helm(&words, &everything()).unwrap(), first, "{extra}");
    }
    let pattern = r"helm\.sh/hook|\.Capabilities|\{\{.*\b(lookup|now|rand[A-Z]\w*|uuidv4)\b";
    let found = run(Command::new("grep").args(["-rE", pattern]).arg(format!("{CHART}/templates")));
    assert_eq!(found, Err(String::new()));
}

#[test]
fn by_default_the_pod_sees_what_a_workload_sees_on_every_linux_node() {
    let objects = Objects::of_chart(json!({}));
    let Value::Object(pod) = objects.pod() else { panic!() };
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    assert_eq!(spec["dnsPolicy"], "ClusterFirst");
    assert_eq!(spec["hostNetwork"], Value::Null);
    assert_eq!(spec["tolerations"], json!([{"operator": "Exists"}]));
    assert_eq!(spec["priorityClassName"], "system-node-critical");
    assert_eq!(spec["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
    let affinity = spec["affinity"].to_string();
    assert!(affinity.contains("fargate") && affinity.contains("virtual-kubelet"));
    assert_eq!(metadata["labels"]["sidecar.istio.io/inject"], "false");
    assert_eq!(metadata["labels"]["istio.io/dataplane-mode"], "none");
    assert_eq!(metadata["annotations"]["linkerd.io/inject"], "disabled");

    let container = objects.container();
    assert_eq!(container["ports"], json!([{"name": "metrics", "containerPort": 9779}]));
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(container["resources"]["requests"]["memory"], "16Mi");
    assert_eq!(container["resources"]["limits"], json!({"memory": "32Mi"}));
}

#[test]
fn only_what_an_agent_cannot_reload_rolls_the_pods() {
    let pod = |values| Objects::of_chart(values).pod().clone();
    let config = |config| pod(json!({"config": config}));
    let pins = json!(["api.test:443:192.0.2.1"]);
    let reloaded = json!({"interval": "30s", "dns": {"names": ["a.test"]}, "resolve": pins});
    assert_eq!(config(json!({})), config(reloaded));
    assert_ne!(config(json!({})), config(json!({"dns": {"service": "a/b"}})));
    assert_ne!(config(json!({})), config(json!({"dns": {"serviceIP": "none"}})));
    let api = json!({"apiServer": "api.test"});
    assert_ne!(config(json!({})), config(json!({"kubernetes": api})));
    assert_ne!(
        config(json!({"kubernetes": api})),
        config(json!({"kubernetes": api, "resolve": pins}))
    );
    let ca = |body: &str| json!({"extraCA": {"pem": format!("{PEM}{body}")}});
    assert_eq!(pod(ca("a")), pod(ca("b")));
    assert_eq!(pod(json!({})), pod(json!({"podMonitor": {"enabled": true}})));
}

#[test]
fn the_image_is_named_by_tag_or_digest() {
    let image = |image| Objects::of_chart(json!({"image": image})).container()["image"].clone();
    let digest = format!("sha256:{}", "0".repeat(64));
    assert_eq!(image(json!({})), concat!("nodeprobe:", env!("CARGO_PKG_VERSION")));
    assert_eq!(image(json!({"tag": "v2"})), "nodeprobe:v2");
    assert_eq!(image(json!({"tag": 20260101})), "nodeprobe:20260101");
    assert_eq!(image(json!({"tag": "v2", "digest": digest})), format!("nodeprobe@{digest}"));
}

#[test]
fn options_reach_the_pod() {
    let objects = Objects::of_chart(everything());
    let spec = &objects.pod()["spec"];
    for argument in ["--listen=[::]:9000", "--log-format=json", "--node-conditions"] {
        assert!(objects.passes(argument), "{argument}");
    }
    assert!(objects.passes("--ca-file=/etc/nodeprobe/extra-ca/ca.crt"));
    assert_eq!(spec["volumes"][1]["configMap"]["name"], "roots");
    assert_eq!(spec["volumes"][2]["name"], "more");
    assert_eq!(objects.container()["volumeMounts"][2]["mountPath"], "/more");
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "pull"}]));
    let names: Vec<_> = list(&objects.container()["env"]).iter().map(|env| &env["name"]).collect();
    assert_eq!(names, ["NODE_NAME", "HTTPS_PROXY", "NO_PROXY", "AWS_REGION"]);
    for object in objects.0.iter().chain([objects.pod()]) {
        assert_eq!(object["metadata"]["labels"]["team"], "a", "{}", object["kind"]);
    }
    // No label may take the pods away from their DaemonSet.
    assert_eq!(objects.pod()["metadata"]["labels"]["app.kubernetes.io/name"], "nodeprobe");

    let inline = Objects::of_chart(json!({"extraCA": {"pem": PEM}}));
    assert!(inline.passes("--ca-file=/etc/nodeprobe/config/extra-ca.pem"));
    assert_eq!(inline.only("ConfigMap")["data"]["extra-ca.pem"], PEM);
}

#[test]
fn the_network_policy_opens_the_ports_that_the_values_name() {
    let ports = |mut values: Value| {
        values["networkPolicy"] = json!({"enabled": true});
        let objects = Objects::of_chart(values);
        let ports = list(&objects.only("NetworkPolicy")["spec"]["egress"][1]["ports"]).iter();
        let mut ports: Vec<_> = ports.map(|port| port["port"].as_u64().unwrap()).collect();
        ports.sort();
        ports
    };
    assert_eq!(ports(json!({})), [443, 6443]);
    assert_eq!(ports(json!({"kubernetes": {"enabled": false}})), [443]);
    assert_eq!(ports(json!({"proxy": {"https": "proxy.test"}})), [80, 443, 6443]);
    let config = json!({
        "kubernetes": {"apiServer": "https://api.test:16443"},
        "cloud": {"endpoints": {"aws-sts": "sts.test:4443"}},
        "targets": [
            "a.test", "b.test:8443", "http://c.test/path:1", "fd00::2",
            {"endpoint": "https://[fd00::1]:8200/", "proxy": "http://user:9@proxy.test:3128"},
            {"endpoint": "d.test", "proxy": "none"},
            {"endpoint": "tcp://192.0.2.7:22", "expect": "blocked"},
        ],
    });
    assert_eq!(ports(json!({"config": config})), [80, 443, 3128, 4443, 8200, 8443, 16443]);

    let dns = json!({"serviceIP": "10.96.0.10:1053", "pods": ["fd00::53", "[fd00::1]:2053"]});
    let objects =
        Objects::of_chart(json!({"networkPolicy": {"enabled": true}, "config": {"dns": dns}}));
    let to_dns = list(&objects.only("NetworkPolicy")["spec"]["egress"][0]["ports"]).iter();
    let over_udp = to_dns.filter(|port| port["protocol"] == "UDP").map(|port| &port["port"]);
    assert_eq!(over_udp.collect::<Vec<_>>(), [53, 5353, 1053, 2053]);

    let mut named =
        json!({"networkPolicy": {"enabled": true}, "config": {"cloud": {"provider": "aws"}}});
    assert!(!template(&named).unwrap().contains("169.254.169.254"));
    named["config"]["cloud"]["enable"] = json!(["aws-imds"]);
    assert!(template(&named).unwrap().contains("169.254.169.254"));
}

#[test]
fn the_right_to_write_and_its_policy_come_together_or_not_at_all() {
    for bits in 0..8 {
        let [conditions, rbac, host] = [1, 2, 4].map(|bit| bits & bit != 0);
        let objects = Objects::of_chart(json!({
            "nodeConditions": {"enabled": conditions}, "rbac": {"create": rbac}, "hostNetwork": host,
        }));
        let rules = objects.all("ClusterRole").into_iter().flat_map(|role| list(&role["rules"]));
        let mut verbs = rules.flat_map(|rule| list(&rule["verbs"]));
        assert_eq!(verbs.any(|verb| verb != "list" && verb != "watch"), conditions);
        assert_eq!(objects.passes("--node-conditions"), conditions);
        for kind in ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"] {
            assert_eq!(objects.all(kind).len(), usize::from(conditions));
        }
    }
}

#[test]
fn without_kubernetes_there_is_no_token_and_no_role() {
    let objects = Objects::of_chart(json!({"kubernetes": {"enabled": false}}));
    assert!(objects.passes("--no-kubernetes"));
    assert_eq!(objects.pod()["spec"]["automountServiceAccountToken"], false);
    let kinds: Vec<_> = objects.0.iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["ConfigMap", "DaemonSet", "ResourceQuota", "ServiceAccount"]);
}

#[test]
fn a_quota_comes_with_a_system_priority_class_only() {
    let classes = |values| {
        let objects = Objects::of_chart(values);
        let quotas = objects.all("ResourceQuota").into_iter();
        let classes =
            quotas.map(|it| it["spec"]["scopeSelector"]["matchExpressions"][0]["values"].clone());
        classes.collect::<Value>()
    };
    assert_eq!(classes(json!({})), json!([["system-node-critical"]]));
    // As after `helm upgrade --reuse-values` from a chart that had no such value.
    assert_eq!(classes(json!({"priorityQuota": null})), json!([["system-node-critical"]]));
    let class = "system-cluster-critical";
    assert_eq!(classes(json!({"priorityClassName": class})), json!([[class]]));
    for values in [
        json!({"priorityClassName": "own"}),
        json!({"priorityClassName": ""}),
        json!({"priorityQuota": {"enabled": false}}),
    ] {
        assert_eq!(classes(values), json!([]));
    }
}

#[test]
fn the_released_charts_values_render_as_they_are() {
    for version in ["0.1.0", "0.2.0"] {
        let values = fs::read_to_string(format!("tests/released/fixtures/{version}/values.yaml"));
        let mut values: Value = serde_saphyr::from_str(&values.unwrap()).unwrap();
        values["image"]["repository"] = "nodeprobe".into();
        template(&values).unwrap();
    }
}

#[test]
fn the_role_names_a_configured_dns_service() {
    let objects = Objects::of_chart(json!({"config": {"dns": {"service": "dns/own"}}}));
    assert_eq!(objects.only("ClusterRole")["rules"][1]["resourceNames"], json!(["own"]));
}

#[test]
fn a_host_network_release_shares_no_name_with_the_first_and_never_surges() {
    let mut values = everything();
    let pod = Objects::of_chart(values.clone());
    values["hostNetwork"] = json!(true);
    let host = Objects::parse(&helm("template host --namespace nodeprobe", &values).unwrap());
    for object in &host.0 {
        let twins = pod.all(object["kind"].as_str().unwrap());
        assert!(twins.iter().all(|twin| twin["metadata"]["name"] != object["metadata"]["name"]));
    }
    let spec = &host.only("DaemonSet")["spec"];
    assert_ne!(spec["selector"], pod.only("DaemonSet")["spec"]["selector"]);
    assert_eq!(spec["updateStrategy"]["rollingUpdate"]["maxSurge"], 0);
    assert!(host.passes("--host-network"));
}

#[test]
fn the_notes_select_the_releases_pods_and_not_nodes() {
    let printed = helm("install nodeprobe --dry-run=client", &json!({})).unwrap();
    assert!(printed.contains("--pod-selector app.kubernetes.io/instance=nodeprobe"));
}

#[test]
fn the_notes_warn_of_a_missing_release_label() {
    for (value, kind) in [("podMonitor", "PodMonitor"), ("prometheusRule", "PrometheusRule")] {
        let warns = |settings| {
            let printed = helm("install nodeprobe --dry-run=client", &json!({value: settings}));
            printed.unwrap().contains(&format!("kube-prometheus-stack ignores a {kind}"))
        };
        assert!(warns(json!({"enabled": true})));
        assert!(!warns(json!({"enabled": true, "labels": {"release": "stack"}})));
        assert!(!warns(json!({})));
    }
}

fn everything() -> Value {
    let on = json!({"enabled": true});
    json!({
        "config": {"targets": ["a.test:8443"], "cloud": {"endpoints": {"aws-sts": "b.test:1", "aws-ec2": "c.test:2"}}},
        "port": 9000,
        "logFormat": "json",
        "imagePullSecrets": [{"name": "pull"}],
        "extraCA": {"configMap": "roots"},
        "proxy": {"https": "http://proxy.test:3128", "noProxy": ".svc,10.0.0.0/8"},
        "env": [{"name": "AWS_REGION", "value": "eu-west-1"}],
        "extraVolumes": [{"name": "more", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
        "commonLabels": {"team": "a"},
        "podLabels": {"app.kubernetes.io/name": "other"},
        "nodeConditions": on, "networkPolicy": on,
        "podMonitor": on, "prometheusRule": on, "dashboards": on,
    })
}

const PEM: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
