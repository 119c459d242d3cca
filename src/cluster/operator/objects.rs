//! Nodes, pods and DaemonSets, cut down to what tells where agents run.
//!
//! Pods have types of their own here, because k8s-openapi's would add their whole schema to the
//! binary that every node pulls.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;

use crate::{
    cluster::node::node_object,
    model::{Network, NodeObject},
};

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub object: NodeObject,
    pub uid: Option<String>,
    pub taints: Vec<Taint>,
    pub ready: bool,
    pub deleted: bool,
}

impl Node {
    pub(super) fn new(node: core::Node) -> Self {
        let conditions = node.status.iter().flat_map(|status| &status.conditions).flatten();
        let taints = node.spec.iter().flat_map(|spec| &spec.taints).flatten();
        Self {
            ready: { conditions }.any(|found| found.type_ == "Ready" && found.status == "True"),
            taints: taints
                .map(|taint| Taint {
                    key: taint.key.clone(),
                    value: taint.value.clone().unwrap_or_default(),
                    effect: taint.effect.clone(),
                })
                .collect(),
            deleted: node.metadata.deletion_timestamp.is_some(),
            uid: node.metadata.uid.clone(),
            object: node_object(node),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Clone, Debug)]
pub struct AgentPod {
    pub namespace: String,
    pub name: String,
    pub port: u16,
    /// The node that it runs on, or waits for.
    pub node: String,
    /// `namespace/name` of its DaemonSet.
    pub daemon_set: Option<String>,
    pub created: Option<Timestamp>,
    /// When it must be gone.
    pub deleted: Option<Timestamp>,
    /// `None` while the agent's container is not running.
    pub running_since: Option<Timestamp>,
    pub ready: bool,
    /// The most exact of Kubernetes' words for its state, such as `ImagePullBackOff`.
    pub state: String,
    pub spec: PodSpec,
}

impl AgentPod {
    /// `namespace/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(super) fn new(Pod { metadata, mut spec, status }: Pod) -> Option<Self> {
        let (container, port) = spec.agent()?;
        let container = status.container_statuses.iter().find(|found| found.name == container);
        let state = container.map(|container| &container.state);
        let stopped = state.and_then(|state| state.waiting.as_ref().or(state.terminated.as_ref()));
        let unscheduled = (status.conditions.iter())
            .find(|condition| condition.kind == "PodScheduled" && condition.status == "False");
        let reasons = [
            status.reason.as_ref(),
            stopped.and_then(|stopped| stopped.reason.as_ref()),
            unscheduled.and_then(|condition| condition.reason.as_ref()),
        ];
        // A DaemonSet pins each pod by affinity, in place of the template's own.
        let affinity = std::mem::take(&mut spec.affinity);
        let pinned = affinity.terms().iter().flat_map(|term| &term.match_fields).next();
        let node = spec.node_name.clone().or_else(|| pinned?.values.first().cloned())?;
        let owner = metadata.owner_references.iter().find(|owner| owner.kind == "DaemonSet");
        Some(Self {
            daemon_set: owner.map(|owner| format!("{}/{}", metadata.namespace, owner.name)),
            running_since: state.and_then(|state| state.running.as_ref()?.started_at),
            ready: container.is_some_and(|container| container.ready),
            state: reasons.into_iter().flatten().next().unwrap_or(&status.phase).clone(),
            created: metadata.creation_timestamp,
            deleted: metadata.deletion_timestamp,
            namespace: metadata.namespace,
            name: metadata.name,
            port,
            node,
            spec,
        })
    }
}

#[derive(Clone, Debug)]
pub struct DaemonSet {
    /// `namespace/name`.
    pub name: String,
    pub created: Option<Timestamp>,
    pub template: PodSpec,
}

impl DaemonSet {
    pub(super) fn new(WholeDaemonSet { metadata, spec }: WholeDaemonSet) -> Option<Self> {
        let template = spec.template.spec;
        template.agent()?;
        let name = format!("{}/{}", metadata.namespace, metadata.name);
        Some(Self { name, created: metadata.creation_timestamp, template })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    pub node_selector: BTreeMap<String, String>,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
    host_network: bool,
    node_name: Option<String>,
    containers: Vec<Container>,
}

impl PodSpec {
    pub fn network(&self) -> Network {
        if self.host_network { Network::Host } else { Network::Pod }
    }

    pub fn agent_image(&self) -> Option<&str> {
        let (name, _) = self.agent()?;
        Some(&self.containers.iter().find(|container| container.name == name)?.image)
    }

    /// The agent's container and port. An injected sidecar may have a port of the same name.
    fn agent(&self) -> Option<(&str, u16)> {
        let candidates = self.containers.iter().filter_map(|container| {
            let port = container.ports.iter().find(|port| port.name == "metrics")?;
            Some((container.name.as_str(), port.container_port))
        });
        candidates.min_by_key(|(name, _)| !matches!(*name, "nodeprobe" | "agent"))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Affinity {
    node_affinity: NodeAffinity,
}

impl Affinity {
    /// A node must match one of these, unless there are none.
    pub fn terms(&self) -> &[NodeSelectorTerm] {
        &self.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeSelectorTerm {
    pub match_expressions: Vec<Requirement>,
    pub match_fields: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

impl Requirement {
    /// Whether a label with this value, or its absence, meets it.
    pub fn is_met_by(&self, value: Option<&String>) -> bool {
        let listed = value.is_some_and(|value| self.values.contains(value));
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = number(value).zip(number(self.values.first()));
        match self.operator.as_str() {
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
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}

#[derive(Deserialize)]
pub(super) struct Page<T> {
    pub metadata: PageMetadata,
    pub items: Option<Vec<T>>,
}

#[derive(Deserialize)]
pub(super) struct PageMetadata {
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    metadata: Metadata,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Deserialize)]
pub(super) struct WholeDaemonSet {
    metadata: Metadata,
    spec: DaemonSetSpec,
}

#[derive(Deserialize)]
struct DaemonSetSpec {
    template: Template,
}

#[derive(Deserialize)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    name: String,
    namespace: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: NodeSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    image: String,
    ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Port {
    name: String,
    container_port: u16,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PodStatus {
    phase: String,
    reason: Option<String>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    ready: bool,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    running: Option<Running>,
    waiting: Option<Stopped>,
    terminated: Option<Stopped>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Stopped {
    reason: Option<String>,
}
