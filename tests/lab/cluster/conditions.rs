//! Node conditions and Events, and the policy that holds an agent to its own Node.

use serde_json::{Value, json};

use crate::harness::{
    Lab, N1, N2, Node, Release, Run, ensure, failures, overlay, short_rounds, wait_for,
};

#[test]
fn a_condition_appears_with_an_event_and_clears_with_the_fault() {
    let lab = Lab::take();
    let _conditions = lab.without_conditions();
    lab.kubectl("delete events --all").text();
    let mut values = short_rounds();
    values["nodeConditions"] = json!({"enabled": true});
    let release = Release::install(&lab, values);

    let condition = lab.condition(N2, DNS, "False");
    assert!(condition["message"].as_str().unwrap().contains(Lab::WRONG_DNS), "{condition}");
    assert_eq!(condition["reason"], "DNSWrongNameserver");
    let warning = event(&lab, N2, "Warning");
    assert!(warning["message"].as_str().unwrap().contains(Lab::WRONG_DNS), "{warning}");
    let described = lab.kubectl("describe node k-n2").text();
    let (_, events) = described.split_once("\nEvents:").unwrap();
    assert!(events.contains(Lab::WRONG_DNS), "{described}");

    // With no cloud and no target, there is no endpoint to judge.
    lab.condition(N1, DNS, "True");
    lab.condition(N1, "NodeprobeEndpointsHealthy", "Unknown");

    // One agent sees a fault come and go.
    let dead = lab.drop_packets(N1, &format!("-d {}", Lab::DNS_SERVICE));
    lab.condition(N1, DNS, "False");
    event(&lab, N1, "Warning");
    lab.kubectl("delete events --all").text();
    drop(dead);
    lab.condition(N1, DNS, "True");
    event(&lab, N1, "Normal");

    // A new agent clears what the last one wrote.
    let _mended = lab.mend_n2();
    release.recreate_pods();
    lab.condition(N2, DNS, "True");

    drop(release);
    assert!(lab.kubectl("get nodes -o yaml").text().contains(DNS), "nothing is written on exit");
    drop(_conditions);
    assert!(!lab.kubectl("get nodes -o yaml").text().contains("Nodeprobe"));
}

#[test]
fn an_override_that_quiets_the_alert_leaves_the_condition_false() {
    let lab = Lab::take();
    let _conditions = lab.without_conditions();
    let with_level = |level| {
        let mut values = short_rounds();
        values["nodeConditions"] = json!({"enabled": true});
        values["config"]["overrides"] = json!([{"code": "dns_wrong_nameserver", "level": level}]);
        values
    };
    let release = Release::install(&lab, with_level("warning"));
    let report = release.agent(N2).report_with("dns_wrong_nameserver");
    assert_eq!(failures(&report), [""; 0]);
    assert_eq!(lab.condition(N2, DNS, "False")["reason"], "DNSWrongNameserver");

    release.upgrade(with_level("ignore"));
    release.recreate_pods();
    lab.condition(N2, DNS, "True");
}

#[test]
fn helm_holds_a_token_to_its_own_conditions() {
    let lab = Lab::take();
    let _conditions = lab.without_conditions();
    let release = Release::install(&lab, json!({"nodeConditions": {"enabled": true}}));
    assert_confined(&lab, &release);
}

#[test]
fn kustomize_in_another_namespace_holds_a_token_to_its_own_conditions() {
    let lab = Lab::take();
    let _conditions = lab.without_conditions();
    let release = Release::kustomize(&lab, "elsewhere", json!({"components": [COMPONENT]}));
    assert_confined(&lab, &release);
    lab.condition(N1, "NodeprobeEndpointsHealthy", "Unknown");
}

#[test]
fn an_overlay_that_renames_the_account_gets_no_right_to_write() {
    let lab = Lab::take();
    let dir = overlay("default", json!({"namePrefix": "my-", "components": [COMPONENT]}));
    let answer = lab.kubectl("apply --dry-run=server -k").arg(dir.path()).attempt();
    refused(answer, "ClusterRoleBinding \"my-nodeprobe-node-conditions\" is invalid");
}

#[test]
fn by_default_a_token_can_write_nothing() {
    let lab = Lab::take();
    let release = Release::install(&lab, json!({}));
    let token = Token::of_agent(&lab, &release);
    refused(token.patch(N1, set_condition(DNS)), "cannot patch resource");
    refused(token.create_event("default", "Node", N1.name), "cannot create resource");
}

fn assert_confined(lab: &Lab, release: &Release) {
    let token = Token::of_agent(lab, release);
    // The API server takes a moment to load a new policy.
    wait_for("the policy", || {
        let answer = token.patch(N2, set_condition(DNS));
        ensure(answer.as_ref().is_err_and(|error| error.contains("only its own Node")), answer)
    });
    token.patch(N1, set_condition(DNS)).unwrap();
    token.create_event("default", "Node", N1.name).unwrap();

    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "0"});
    for change in [
        json!({"metadata": {"labels": {"example.com/new": "a"}}}),
        json!({"metadata": {"labels": {"kubernetes.io/arch": null}}}),
        json!({"metadata": {"annotations": {"example.com/new": "a"}}}),
        json!({"metadata": {"ownerReferences": [owner]}}),
        json!({"status": {"capacity": {"cpu": "64"}}}),
        json!({"status": {"addresses": null}}),
    ] {
        refused(token.patch(N1, change), "nothing but conditions");
    }
    for change in [
        set_condition("Ready"),
        set_condition("SomethingNew"),
        set_condition("NodeprobeHostDNSHealthy"),
        json!({"status": {"conditions": [{"type": "DiskPressure", "$patch": "delete"}]}}),
    ] {
        refused(token.patch(N1, change), "only the conditions");
    }
    for (namespace, kind, name) in [
        ("default", "Node", N2.name),
        ("default", "Pod", N1.name),
        ("kube-system", "Node", N1.name),
    ] {
        refused(token.create_event(namespace, kind, name), "Events only about its own Node");
    }
    refused(Token::new(lab, release, "").patch(N1, set_condition(DNS)), "a pod on a node");
}

/// A token of the release's ServiceAccount. Its requests are dry runs, which admission sees too.
struct Token<'a> {
    lab: &'a Lab,
    text: String,
}

impl<'a> Token<'a> {
    /// Bound to the agent on `k-n1`, like the one that the kubelet gives it.
    fn of_agent(lab: &'a Lab, release: &Release) -> Self {
        let agent = release.agent(N1);
        let binding = format!("--bound-object-kind Pod --bound-object-name {}", agent.name());
        Self::new(lab, release, &binding)
    }

    fn new(lab: &'a Lab, release: &Release, binding: &str) -> Self {
        Self { lab, text: release.kubectl(&format!("create token nodeprobe {binding}")).text() }
    }

    fn patch(&self, node: Node, patch: Value) -> Result<String, String> {
        let path = format!("nodes/{}/status", node.name);
        self.send("PATCH", &path, "strategic-merge-patch+json", patch)
    }

    fn create_event(&self, namespace: &str, kind: &str, name: &str) -> Result<String, String> {
        let about = json!({"kind": kind, "name": name, "namespace": namespace});
        let event = json!({"metadata": {"generateName": "test."}, "involvedObject": about});
        self.send("POST", &format!("namespaces/{namespace}/events"), "json", event)
    }

    fn send(&self, method: &str, path: &str, media: &str, body: Value) -> Result<String, String> {
        let url = format!("https://{}:6443/api/v1/{path}?dryRun=All", Lab::CONTROL_PLANE);
        self.lab
            .run(&format!("curl --silent --fail-with-body --max-time 30 -X {method} {url}"))
            .args(["--oauth2-bearer", self.text.trim(), "--data", &body.to_string()])
            .args(["--header", &format!("Content-Type: application/{media}"), "--cacert"])
            .arg(self.lab.state("pki/ca.crt"))
            .attempt()
    }
}

#[track_caller]
fn refused(answer: Result<String, String>, why: &str) {
    let error = answer.expect_err(why);
    assert!(error.contains(why), "refused, but not with \"{why}\": {error}");
}

fn set_condition(kind: &str) -> Value {
    json!({"status": {"conditions": [{"type": kind, "status": "False", "reason": "Test"}]}})
}

/// The node's first Event of this type from nodeprobe.
fn event(lab: &Lab, node: Node, kind: &str) -> Value {
    let selector = format!("source=nodeprobe,involvedObject.name={},type={kind}", node.name);
    wait_for(&format!("an Event with {selector}"), || {
        let events = lab.kubectl(&format!("get events -o json --field-selector {selector}")).json();
        events["items"].get(0).cloned().ok_or_else(|| lab.kubectl("get events -o wide").text())
    })
}

const COMPONENT: &str = "manifests/components/node-conditions";
const DNS: &str = "NodeprobeDNSHealthy";
