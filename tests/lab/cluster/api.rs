//! The agent outlives its API server, and its permissions.

use nodeprobe::model::Report;

use crate::harness::{Lab, N1, N2, Release, Run, Undo, failures, finding, short_rounds};

#[test]
fn with_the_api_server_stopped_it_probes_with_what_it_last_knew() {
    let lab = Lab::take();
    let release = Release::install(&lab, short_rounds());
    let (healthy, broken) = (release.agent(N1), release.agent(N2));
    healthy.healthy_report();
    broken.report_with("dns_wrong_nameserver");

    lab.script("stop-api").text();
    let stopped = Undo::new(|| lab.script("start-api").attempt());
    // Only the API could tell it the Service IP that this verdict needs.
    let first = broken.report_with("kubernetes_api_unreachable");
    let later = broken.report_where("another round", |report| report.time > first.time);
    assert_eq!(failures(&later), ["dns_wrong_nameserver"]);
    assert!(failures(&healthy.report_with("kubernetes_api_unreachable")).is_empty());

    drop(stopped);
    healthy.report_where("the API's return", |report| !has(report, "kubernetes_api_unreachable"));
}

#[test]
fn with_the_api_server_silent_it_starts_and_probes() {
    let lab = Lab::take();
    let _silent = lab.drop_packets(N1, "-d 198.19.0.1");
    let release = Release::install(&lab, short_rounds());
    let agent = release.agent(N1);

    let report = agent.report_with("kubernetes_api_unreachable");
    assert!(finding(&report, "kubernetes_api_unreachable").contains("198.19.0.1"));
    assert!(failures(&report).is_empty());
    assert!(agent.resolves_cluster_names());
    agent.get("/readyz").unwrap();
}

#[test]
fn with_the_rbac_deleted_it_names_what_is_missing_and_probes() {
    let lab = Lab::take();
    let release = Release::install(&lab, short_rounds());
    let binding = lab.kubectl("get clusterrolebinding nodeprobe -o yaml").text();
    lab.kubectl("delete clusterrolebinding nodeprobe").text();
    // An open watch is not authorised again.
    release.recreate_pods();

    let agent = release.agent(N1);
    let report = agent.report_with("kubernetes_api_forbidden");
    let text = finding(&report, "kubernetes_api_forbidden");
    for wanted in ["list", "nodes", "rbac.create"] {
        assert!(text.contains(wanted), "no {wanted} in: {text}");
    }
    assert!(failures(&report).is_empty());
    assert!(agent.resolves_cluster_names());

    lab.kubectl("create -f -").input(binding).text();
    agent.report_where("the permission's return", |report| {
        report.node.kubelet_version.is_some() && !has(report, "kubernetes_api_forbidden")
    });
}

fn has(report: &Report, code: &str) -> bool {
    report.findings.iter().any(|finding| finding.code == code)
}
