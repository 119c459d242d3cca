//! Installing as an operator does, with nothing but an image name.

use serde_json::json;

use crate::harness::{Lab, N1, N2, Release, failures, finding};

#[test]
fn helm_with_no_config_finds_the_wrong_nameserver() {
    let lab = Lab::take();
    assert_only_n2_fails(&Release::install(&lab, json!({})));
}

#[test]
fn kustomize_with_no_config_finds_the_wrong_nameserver() {
    let lab = Lab::take();
    assert_only_n2_fails(&Release::kustomize(&lab, "elsewhere", json!({})));
}

fn assert_only_n2_fails(release: &Release) {
    let broken = release.agent(N2).report_with("dns_wrong_nameserver");
    assert_eq!(failures(&broken), ["dns_wrong_nameserver"]);
    let text = finding(&broken, "dns_wrong_nameserver");
    for wanted in [Lab::WRONG_DNS, Lab::DNS_SERVICE, "clusterDNS"] {
        assert!(text.contains(wanted), "no {wanted} in: {text}");
    }

    // The lab is in no cloud, and the agent must say so rather than pass in silence.
    let healthy = release.agent(N1).report_with("cloud_unknown");
    let codes: Vec<_> = healthy.findings.iter().map(|finding| &finding.code).collect();
    assert_eq!(codes, ["cloud_unknown"]);
    assert!(finding(&healthy, "cloud_unknown").contains("cloud.provider"));
    assert_eq!(healthy.node.name.as_deref(), Some(N1.name));
    assert_eq!(healthy.node.nameservers, [Lab::DNS_SERVICE]);
}
