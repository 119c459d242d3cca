//! Whether a node is meant to have an agent, by the rules that Kubernetes places pods with.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, Taint};

use crate::cluster::operator::{Node, PodSpec};

/// Why no pod made from `template` is expected on `node`.
pub fn exemption(template: &PodSpec, node: &Node) -> Option<String> {
    let label = |key: &str| node.object.labels.get(key).map(String::as_str);
    if let Some(reason) = unfit(node) {
        return Some(reason.to_owned());
    }
    let unmet = template.node_selector.iter().find(|(key, value)| label(key) != Some(value));
    if let Some((key, value)) = unmet {
        return Some(format!("the agent's nodeSelector asks for `{key}={value}`"));
    }
    let terms = &template.node_affinity;
    if !terms.is_empty() && !terms.iter().any(|term| matches(term, node)) {
        return Some("the agent's node affinity leaves it out".to_owned());
    }
    let taint = node.taints.iter().find(|taint| repels(taint, template))?;
    Some(format!("the agent does not tolerate the taint `{}`", taint.key))
}

/// Why no agent could run on `node`, whatever its DaemonSet says.
pub fn unfit(node: &Node) -> Option<&'static str> {
    if is_virtual(node) {
        return Some("it is a Fargate or virtual node, which runs no DaemonSet");
    }
    (node.object.labels.get("kubernetes.io/os")? == "windows").then_some("it runs Windows")
}

/// Whether no machine of its own stands behind the Node.
pub fn is_virtual(node: &Node) -> bool {
    let has = |key: &str, value: &str| node.object.labels.get(key).is_some_and(|has| has == value);
    has("eks.amazonaws.com/compute-type", "fargate")
        || has("type", "virtual-kubelet")
        || node.taints.iter().any(|taint| taint.key == "virtual-kubelet.io/provider")
}

/// Whether the node is being deleted, or an autoscaler has chosen to remove it.
pub fn is_leaving(node: &Node) -> bool {
    let marks = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
    node.deleted || node.taints.iter().any(|taint| marks.contains(&taint.key.as_str()))
}

fn matches(term: &NodeSelectorTerm, node: &Node) -> bool {
    let [labels, fields] = [&term.match_expressions, &term.match_fields]
        .map(|rules| rules.as_deref().unwrap_or_default());
    !(labels.is_empty() && fields.is_empty())
        && labels.iter().all(|rule| is_met(rule, node.object.labels.get(&rule.key)))
        && fields.iter().all(|rule| is_met(rule, Some(&node.object.name)))
}

/// Whether a label with this value, or its absence, meets the rule.
fn is_met(rule: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let listed = value.is_some_and(|value| values.contains(value));
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match rule.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
        // A rule that is not understood must not excuse a node.
        _ => true,
    }
}

fn repels(taint: &Taint, template: &PodSpec) -> bool {
    let tolerated = template.tolerations.iter().any(|it| {
        let [effect, key, operator, value, own_value] =
            [&it.effect, &it.key, &it.operator, &it.value, &taint.value]
                .map(|text| text.as_deref().unwrap_or_default());
        (effect.is_empty() || effect == taint.effect)
            && (key.is_empty() || key == taint.key)
            && (operator == "Exists" || value == own_value)
    });
    // Kubernetes' own taints mark a node in trouble, not one that is set aside.
    let trouble = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"]
        .iter()
        .any(|prefix| taint.key.starts_with(prefix));
    taint.effect != "PreferNoSchedule" && !tolerated && !trouble
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn is_exempt(template: Value) -> bool {
        let mut node = Node::default();
        node.object.name = "a".into();
        node.object.labels = [("cores".into(), "8".into())].into();
        let taint = |key: &str, effect: &str| Taint {
            key: key.into(),
            value: Some("yes".into()),
            time_added: None,
            effect: effect.into(),
        };
        node.taints = vec![
            taint("gpu", "NoSchedule"),
            taint("costly", "PreferNoSchedule"),
            taint("node.kubernetes.io/not-ready", "NoSchedule"),
        ];
        let template: k8s_openapi::api::core::v1::PodSpec =
            serde_json::from_value(template).unwrap();
        exemption(&template.into(), &node).is_some()
    }

    #[test]
    fn follows_tolerations() {
        for (toleration, exempt) in [
            (json!({"operator": "Exists"}), false),
            (json!({"key": "gpu", "value": "yes"}), false),
            (json!({"key": "gpu", "value": "no"}), true),
            (json!({"key": "other", "operator": "Exists"}), true),
            (json!({"operator": "Exists", "effect": "NoExecute"}), true),
        ] {
            assert_eq!(is_exempt(json!({"tolerations": [toleration]})), exempt, "{toleration}");
        }
    }

    #[test]
    fn follows_affinity() {
        let rule =
            |key, operator, value| json!([{"key": key, "operator": operator, "values": [value]}]);
        let labels = |key, operator, value| json!({"matchExpressions": rule(key, operator, value)});
        for (terms, exempt) in [
            (json!([labels("cores", "In", "8")]), false),
            (json!([labels("cores", "NotIn", "8")]), true),
            (json!([labels("other", "NotIn", "8")]), false),
            (json!([labels("other", "Exists", "")]), true),
            (json!([labels("cores", "DoesNotExist", "")]), true),
            (json!([labels("cores", "Gt", "8")]), true),
            (json!([labels("cores", "Gt", "8"), labels("cores", "Lt", "16")]), false),
            (json!([{"matchFields": rule("metadata.name", "NotIn", "a")}]), true),
            (json!([{}]), true),
        ] {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            let template = json!({"tolerations": [{"operator": "Exists"}], "affinity": {"nodeAffinity": required}});
            assert_eq!(is_exempt(template), exempt, "{terms}");
        }
    }
}
