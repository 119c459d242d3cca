//! What the agent makes of its Node.

use nodeprobe::model::{CheckStatus, Report};
use serde_json::json;

use crate::harness::{Cloud, Lab, N1, N2, Release, failures, finding, short_rounds};

#[test]
fn each_node_probes_its_own_cloud_and_only_one_meets_the_firewall() {
    let lab = Lab::take();
    let _dns = lab.mend_n2();
    let cloud = Cloud::start(&lab);
    let _firewall = cloud.firewall(N1);
    let _aws = lab.patch_node(
        N1,
        json!({
            "spec": {"providerID": "aws:///eu-west-1a/i-0123456789abcdef0"},
            "metadata": {"labels": {
                "eks.amazonaws.com/nodegroup": "general",
                "topology.kubernetes.io/region": "eu-west-1",
                "topology.kubernetes.io/zone": "eu-west-1a",
                "node.kubernetes.io/instance-type": "m7i.large",
            }},
        }),
    );
    let _azure = lab.patch_node(
        N2,
        json!({
            "spec": {"providerID": "azure:///subscriptions/s/resourceGroups/g/providers/\
                Microsoft.Compute/virtualMachineScaleSets/set/virtualMachines/0"},
            "metadata": {"labels": {
                "kubernetes.azure.com/agentpool": "system",
                "topology.kubernetes.io/region": "westeurope",
            }},
        }),
    );
    let mut values = cloud.values();
    values["networkPolicy"] = json!({"enabled": true}); // The lab validates it, but enforces none.
    let release = Release::install(&lab, values);

    let aws = release.agent(N1);
    let report = aws.report_with("tls_split_hello_dropped");
    assert_eq!(failures(&report), ["tls_split_hello_dropped"]);
    assert_eq!(targets(&report), ["aws-sts"]);
    let metrics = aws.get("/metrics").unwrap();
    let info = metrics.lines().find(|line| line.starts_with("nodeprobe_node_info")).unwrap();
    for fact in ["k-n1", "aws", "general", "eu-west-1", "eu-west-1a", "m7i.large"] {
        assert!(info.contains(&format!("=\"{fact}\"")), "no {fact} in {info}");
    }

    let azure = release.agent(N2);
    let report = azure.report_where("a passing authority", |report| {
        !targets(report).is_empty()
            && report.checks.iter().all(|check| check.status != CheckStatus::Failure)
            && report.findings.is_empty()
    });
    assert_eq!(targets(&report), ["azure-authority"]);
    assert_eq!(report.node.pool.as_deref(), Some("system"));
    let discovery = format!("{} {} /", azure.address(), Cloud::AZURE_AUTHORITY);
    let requests = cloud.requests();
    let is_discovery = |line: &str| {
        line.starts_with(&discovery) && line.ends_with("/.well-known/openid-configuration")
    };
    assert!(requests.lines().any(is_discovery), "{requests}");
}

#[test]
fn a_tainted_karpenter_node_with_no_provider_id_gets_an_agent_that_says_so() {
    let lab = Lab::take();
    let _karpenter = lab.patch_node(
        N1,
        json!({
            "metadata": {"labels": {"karpenter.sh/nodepool": "spot"}},
            "spec": {"taints": [
                {"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"},
                {"key": "karpenter.sh/unregistered", "effect": "NoExecute"},
            ]},
        }),
    );
    let mut values = short_rounds();
    values["config"]["node"] = json!({"grace": "1s", "requiredLabels": ["example.com/team"]});
    let release = Release::install(&lab, values);

    let agent = release.agent(N1);
    let report = agent.report_where("both faults", |report| failures(report).len() == 2);
    assert!(finding(&report, "node_provider_id_missing").contains("--provider-id"));
    assert!(finding(&report, "node_label_missing").contains("example.com/team"));
    assert_eq!(report.node.pool.as_deref(), Some("spot"));

    // A bare-metal node is not expected to have one.
    let bare = release.agent(N2).report_with("node_label_missing");
    assert!(!failures(&bare).contains(&"node_provider_id_missing"));

    // The agent sees its Node change, without a restart.
    let _mended = lab.patch_node(
        N1,
        json!({
            "metadata": {"labels": {"example.com/team": "a"}},
            "spec": {"providerID": "rke2://k-n1", "taints": null},
        }),
    );
    agent.healthy_report();
}

fn targets(report: &Report) -> Vec<&str> {
    let mut targets: Vec<_> = report.checks.iter().filter_map(|c| c.target.as_deref()).collect();
    targets.sort();
    targets.dedup();
    targets
}
