//! An installed set of agents, and their reports.

use std::{env, fs, process::Command, thread};

use nodeprobe::model::{Level, Report, ReportedFinding, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Lab, Node, Run, Undo, ensure, wait_for};

/// Uninstalled when dropped. If the test failed, the agents' logs are printed first.
pub struct Release<'a> {
    pub name: String,
    pub namespace: &'static str,
    lab: &'a Lab,
    _uninstall: Undo<'a>,
}

impl<'a> Release<'a> {
    /// Installs the chart as `nodeprobe`, in the restricted namespace `nodeprobe`.
    pub fn install(lab: &'a Lab, values: Value) -> Self {
        Self::install_as(lab, "nodeprobe", values)
    }

    /// The namespace is `nodeprobe`, or the privileged `nodeprobe-host` with `hostNetwork`.
    pub fn install_as(lab: &'a Lab, name: &str, values: Value) -> Self {
        Self::install_from(lab, CHART, name, values)
    }

    /// Like [`Self::install`], from another chart than the repository's.
    pub fn install_chart(lab: &'a Lab, chart: &str, values: Value) -> Self {
        Self::install_from(lab, chart, "nodeprobe", values)
    }

    fn install_from(lab: &'a Lab, chart: &str, name: &str, values: Value) -> Self {
        let (namespace, level) = match values["hostNetwork"] == true {
            true => ("nodeprobe-host", "privileged"),
            false => ("nodeprobe", "restricted"),
        };
        lab.namespace(namespace, level);
        let uninstall = lab.run(&format!("helm uninstall {name} -n {namespace}"));
        let release = Self::new(lab, name, namespace, uninstall);
        release.helm(chart, values);
        release
    }

    /// Takes charge of the release `nodeprobe`, which the test installs in its own way.
    pub fn adopt(lab: &'a Lab) -> Self {
        let uninstall = lab.run("helm uninstall nodeprobe -n nodeprobe --ignore-not-found");
        Self::new(lab, "nodeprobe", "nodeprobe", uninstall)
    }

    /// Applies an [`overlay`].
    pub fn kustomize(lab: &'a Lab, namespace: &'static str, keys: Value) -> Self {
        lab.namespace(namespace, "restricted");
        let dir = overlay(namespace, keys);

        let mut uninstall = lab.kubectl("delete -f -");
        uninstall.input(lab.kubectl("kustomize").arg(dir.path()).text());
        let release = Self::new(lab, "nodeprobe", namespace, uninstall);
        lab.kubectl("apply -k").arg(dir.path()).text();
        release
    }

    /// Replaces the values of a Helm release.
    pub fn upgrade(&self, values: Value) {
        self.helm(CHART, values);
    }

    fn helm(&self, chart: &str, values: Value) {
        let Self { name, namespace, .. } = self;
        let mut helm = self.lab.run(&format!(
            "helm upgrade --install {name} {chart} -n {namespace} -f - \
             --set image.repository={IMAGE},image.tag={TAG}"
        ));
        if env::var("NODEPROBE_IMAGE").unwrap() == "debug" {
            helm.args(["--set", "resources.limits.memory=128Mi"]);
        }
        helm.input(values).text();
    }

    /// kubectl in the release's namespace.
    pub fn kubectl(&self, words: &str) -> Command {
        self.lab.kubectl(&format!("-n {} {words}", self.namespace))
    }

    /// The node's agent, once it has only one and that is running.
    pub fn agent(&self, node: Node) -> Agent<'a> {
        let get = format!("get pods {} --field-selector spec.nodeName={}", self.pods(), node.name);
        wait_for(&format!("an agent on {}", node.name), || {
            let list = self.kubectl(&get).args(["-o", "json"]).json();
            let pods = list["items"].as_array().unwrap().iter();
            let pods: Vec<_> =
                pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect();
            let states: Vec<_> = pods.iter().map(|pod| &pod["status"]).collect();
            let running = matches!(states[..], [state] if state["phase"] == "Running");
            ensure(running, states)?;
            Ok(Agent { lab: self.lab, pod: pods[0].clone() })
        })
    }

    /// Has the DaemonSet replace every agent.
    pub fn recreate_pods(&self) {
        self.kubectl(&format!("delete pods {} --wait=false", self.pods())).text();
    }

    fn new(lab: &'a Lab, name: &str, namespace: &'static str, mut uninstall: Command) -> Self {
        // No agent may outlive its test, or it would show in the next.
        let mut await_end = lab.kubectl(&format!(
            "-n {namespace} wait pods -l app.kubernetes.io/instance={name} --for delete --timeout 90s"
        ));
        let _uninstall = Undo::new(move || uninstall.attempt().and_then(|_| await_end.attempt()));
        Self { name: name.to_owned(), namespace, lab, _uninstall }
    }

    fn pods(&self) -> String {
        format!("-l app.kubernetes.io/instance={}", self.name)
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let logs = self.kubectl(&format!("logs {} --prefix --tail 40", self.pods())).attempt();
            eprintln!("{}", logs.unwrap_or_else(|error| error));
        }
    }
}

/// One agent's pod. It is asked at its own address, so this works while the API is down.
pub struct Agent<'a> {
    /// As the API showed it when it was found.
    pub pod: Value,
    lab: &'a Lab,
}

impl Agent<'_> {
    pub fn name(&self) -> &str {
        self.pod["metadata"]["name"].as_str().unwrap()
    }

    pub fn address(&self) -> &str {
        self.pod["status"]["podIP"].as_str().unwrap()
    }

    /// The body of one of its routes, such as `/metrics`.
    pub fn get(&self, route: &str) -> Result<String, String> {
        let port = &self.pod["spec"]["containers"][0]["ports"][0]["containerPort"];
        self.lab.get(&format!("http://{}:{port}{route}", self.address()))
    }

    /// The first report of a finished round that is `wanted`.
    pub fn report_where(&self, what: &str, wanted: impl Fn(&Report) -> bool) -> Report {
        wait_for(&format!("{what} on {}", self.pod["spec"]["nodeName"]), || {
            let report: Report = serde_json::from_str(&self.get("/report")?).unwrap();
            let seen = (&report.node, &report.checks, &report.findings, &report.unconfirmed);
            ensure(report.status != Status::Unknown && wanted(&report), seen)?;
            Ok(report)
        })
    }

    /// The first report that confirms this code.
    pub fn report_with(&self, code: &str) -> Report {
        self.report_where(code, |report| report.findings.iter().any(|found| found.code == code))
    }

    /// Whether its nameserver answered for the cluster's name in the last round.
    pub fn resolves_cluster_names(&self) -> bool {
        let parts = ["nodeprobe_dns_query_success{", "\"resolv_conf\"", "\"cluster\"", "} 1"];
        let metrics = self.get("/metrics").unwrap();
        metrics.lines().any(|line| parts.iter().all(|part| line.contains(part)))
    }

    /// The first report that knows its Node and has no failure, confirmed or not.
    pub fn healthy_report(&self) -> Report {
        self.report_where("health", |report| {
            let known = report.node.kubelet_version.is_some();
            known && failures(report).is_empty() && report.unconfirmed.is_empty()
        })
    }
}

/// An overlay of the plain manifests, with these keys in its kustomization. The base is `manifests`.
pub fn overlay(namespace: &str, mut overlay: Value) -> TempDir {
    overlay["namespace"] = json!(namespace);
    overlay["resources"] = json!(["manifests"]);
    overlay["images"] = json!([{"name": "nodeprobe", "newName": IMAGE, "newTag": TAG}]);
    let dir = TempDir::new().unwrap();
    Command::new("cp").args(["-r", "manifests"]).arg(dir.path()).text();
    fs::write(dir.path().join("kustomization.yaml"), overlay.to_string()).unwrap();
    dir
}

/// The codes of a report's failures.
pub fn failures(report: &Report) -> Vec<&str> {
    let failures = report.findings.iter().filter(|finding| finding.level == Level::Failure);
    failures.map(|finding| finding.code.as_str()).collect()
}

/// A finding's summary, evidence and fix as one text.
pub fn finding(report: &Report, code: &str) -> String {
    let found = report.findings.iter().find(|finding| finding.code == code);
    let ReportedFinding { summary, evidence, fix, .. } =
        found.unwrap_or_else(|| panic!("no {code} in {:#?}", report.findings));
    format!("{summary}\n{}\n{fix}", evidence.join("\n"))
}

const CHART: &str = "manifests/helm/nodeprobe";
const IMAGE: &str = "localhost/nodeprobe";
const TAG: &str = "lab";
