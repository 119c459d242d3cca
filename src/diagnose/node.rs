//! Findings about the Node object, the choice of cloud, and the API.

use std::time::Duration;

use jiff::Timestamp;

use super::verdict::Verdict;
use crate::model::{
    ApiProblem, Area, Check, CheckStatus, Code, Finding, NodeObject, NodePlan, Subject, Topic,
    list, span,
};

/// The findings that need no probe, for a Node that has no report.
pub fn findings(plan: &NodePlan, now: Timestamp) -> Vec<Finding> {
    let mut verdict = Verdict::default();
    judge(plan, now, &mut verdict);
    verdict.findings
}

pub(super) fn judge(plan: &NodePlan, now: Timestamp, verdict: &mut Verdict) {
    if let Some(problems) = &plan.api_problems {
        let findings = problems.iter().map(api_finding).collect();
        record(verdict, &[Topic::Api], "Kubernetes API", "answers", findings);
    }

    verdict.judge(Subject::node_wide(Topic::Cloud));
    if let Some(why) = &plan.cloud_unknown {
        let summary = "No cloud endpoint is being checked: the cloud or its region is unknown";
        let finding = Finding::new(Code::CloudUnknown, summary).with_evidence([why]);
        record(verdict, &[Topic::Cloud], "cloud", "", vec![finding]);
    }

    let Some(node) = &plan.object else { return };
    let age =
        node.created.map(|created| now.duration_since(created).try_into().unwrap_or_default());
    let Some(age) = age.filter(|age| *age >= plan.grace) else { return };

    verdict.judge(Subject::node_wide(Topic::ProviderId));
    match (&node.provider_id, why_provider_id_is_expected(plan, node)) {
        (Some(_), _) => record(verdict, &[Topic::ProviderId], "providerID", "set", Vec::new()),
        (None, Some(why)) => {
            let summary = format!("Node {} has no spec.providerID", node.name);
            let finding = Finding::new(Code::NodeProviderIdMissing, summary)
                .with_evidence([why, past_grace(age, plan)]);
            record(verdict, &[Topic::ProviderId], "providerID", "", vec![finding]);
        }
        (None, None) => {}
    }

    verdict.judge(Subject::node_wide(Topic::Labels));
    if !plan.required_labels.is_empty() {
        let missing: Vec<_> =
            plan.required_labels.iter().filter(|label| !node.labels.contains_key(*label)).collect();
        let finding = (!missing.is_empty()).then(|| {
            Finding::new(
                Code::NodeLabelMissing,
                format!("Node {} lacks {}", node.name, list(&missing)),
            )
            .with_evidence(missing.iter().map(|label| format!("no label {label}")))
            .with_evidence([past_grace(age, plan)])
        });
        record(verdict, &[Topic::Labels], "required labels", "present", Vec::from_iter(finding));
    }
}

/// Bare-metal Nodes have none, so only a sign of a cloud controller or an autoscaler counts.
fn why_provider_id_is_expected(plan: &NodePlan, node: &NodeObject) -> Option<String> {
    if node.taints.iter().any(|key| key == UNINITIALIZED) {
        return Some(format!("it still has the taint {UNINITIALIZED}"));
    }
    let provisioner = plan.info.provisioner.as_ref()?;
    Some(format!("its labels show the provisioner {provisioner}, whose Nodes have one"))
}

fn past_grace(age: Duration, plan: &NodePlan) -> String {
    format!("the Node is {} old, and the grace period is {}", span(age), span(plan.grace))
}

fn api_finding(problem: &ApiProblem) -> Finding {
    match problem {
        ApiProblem::Forbidden { verb, resource, chart_value } => Finding::new(
            Code::KubernetesApiForbidden,
            format!("The Kubernetes API forbids the agent to {verb} {resource}"),
        )
        .with_evidence([format!(
            "{verb} {resource} is forbidden; the chart value {chart_value} grants it"
        )]),
        ApiProblem::Unreachable { server, cause } => Finding::new(
            Code::KubernetesApiUnreachable,
            format!("The Kubernetes API at {server} cannot be used"),
        )
        .with_evidence([cause]),
    }
}

fn record(
    verdict: &mut Verdict,
    topic: &'static [Topic; 1],
    name: &str,
    when_well: &str,
    findings: Vec<Finding>,
) {
    let check = match findings.first() {
        Some(finding) => Check::new(Area::Node, name, CheckStatus::Failure, &finding.summary),
        None => Check::new(Area::Node, name, CheckStatus::Ok, when_well),
    };
    verdict.line(check, topic);
    verdict.judge(Subject::node_wide(topic[0]));
    findings.into_iter().for_each(|finding| verdict.find(finding));
}

const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(age: i64, change: impl FnOnce(&mut NodePlan, &mut NodeObject)) -> Vec<String> {
        let mut node = NodeObject { created: Some(Timestamp::UNIX_EPOCH), ..NodeObject::default() };
        let mut plan = NodePlan { grace: Duration::from_secs(300), ..NodePlan::default() };
        change(&mut plan, &mut node);
        plan.object = Some(node);
        let now = Timestamp::from_second(age).unwrap();
        findings(&plan, now).into_iter().map(|finding| finding.code).collect()
    }

    #[test]
    fn a_provider_id_is_missed_only_where_expected_and_after_the_grace_period() {
        let tainted =
            |_: &mut NodePlan, node: &mut NodeObject| node.taints.push(UNINITIALIZED.into());
        let autoscaled = |plan: &mut NodePlan, _: &mut NodeObject| {
            plan.info.provisioner = Some("karpenter".into())
        };
        assert_eq!(codes(300, tainted), ["node_provider_id_missing"]);
        assert_eq!(codes(300, autoscaled), ["node_provider_id_missing"]);
        assert!(codes(299, tainted).is_empty());
        assert!(codes(-900, tainted).is_empty());
        assert!(codes(9_000, |_, node| node.taints.push("other".into())).is_empty());
        let matched = codes(300, |plan, node| {
            autoscaled(plan, node);
            node.provider_id = Some("aws:///a/i-1".into());
        });
        assert!(matched.is_empty());
    }

    #[test]
    fn an_empty_label_is_present() {
        let with = |label: &'static str| {
            codes(300, |plan, node| {
                plan.required_labels.push("a".into());
                node.labels.insert(label.into(), String::new());
            })
        };
        assert!(with("a").is_empty());
        assert_eq!(with("b"), ["node_label_missing"]);
    }
}
