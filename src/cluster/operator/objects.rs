//! Cuts Nodes, pods and DaemonSets down to what tells where agents run.
//!
//! A large cluster has thousands of each, and whole objects would take hundreds of megabytes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1 as apps,
    core::v1::{self as core, NodeSelectorTerm, Taint, Toleration},
};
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
        Self {
            ready: { conditions }.any(|found| found.type_ == "Ready" && found.status == "True"),
            taints: node.spec.as_ref().and_then(|spec| spec.taints.clone()).unwrap_or_default(),
            deleted: node.metadata.deletion_timestamp.is_some(),
            uid: node.metadata.uid.clone(),
            object: node_object(node),
        }
    }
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

    pub(super) fn new(core::Pod { metadata, spec, status }: core::Pod) -> Option<Self> {
        let (spec, status) = (spec?, status.unwrap_or_default());
        let (container, port) = agent_container(&spec)?;
        let own =
            status.container_statuses.into_iter().flatten().find(|it| it.name == container.name);
        let ready = own.as_ref().is_some_and(|own| own.ready);
        let state = own.and_then(|own| own.state).unwrap_or_default();
        let unscheduled = (status.conditions.into_iter().flatten())
            .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
        let reason = (status.reason)
            .or(state.waiting.and_then(|waiting| waiting.reason))
            .or(state.terminated.and_then(|end| end.reason))
            .or(unscheduled.and_then(|condition| condition.reason));

        let node = spec.node_name.clone();
        let mut spec = PodSpec::from(spec);
        // A DaemonSet pins each pod by affinity, in place of the template's own.
        let terms = std::mem::take(&mut spec.node_affinity);
        let pinned = terms.into_iter().filter_map(|term| term.match_fields).flatten().next();
        let namespace = metadata.namespace.unwrap_or_default();
        let owner =
            metadata.owner_references.into_iter().flatten().find(|it| it.kind == "DaemonSet");
        Some(Self {
            node: node.or_else(|| pinned?.values?.into_iter().next())?,
            daemon_set: owner.map(|owner| format!("{namespace}/{}", owner.name)),
            running_since: state.running.and_then(|running| Some(running.started_at?.0)),
            state: reason.or(status.phase).unwrap_or_default(),
            created: metadata.creation_timestamp.map(|time| time.0),
            deleted: metadata.deletion_timestamp.map(|time| time.0),
            name: metadata.name?,
            namespace,
            ready,
            port,
            spec,
        })
    }
}

#[derive(Clone, Debug)]
pub struct DaemonSet {
    /// `namespace/name`.
    pub name: String,
    pub created: Option<Timestamp>,
    /// The image of the agent's container.
    pub image: Option<String>,
    pub template: PodSpec,
}

impl DaemonSet {
    pub(super) fn new(apps::DaemonSet { metadata, spec, .. }: apps::DaemonSet) -> Option<Self> {
        let template = spec?.template.spec?;
        Some(Self {
            name: format!("{}/{}", metadata.namespace?, metadata.name?),
            created: metadata.creation_timestamp.map(|time| time.0),
            image: agent_container(&template)?.0.image.clone(),
            template: template.into(),
        })
    }
}

/// The parts of a pod's spec that decide where it runs.
#[derive(Clone, Debug, Default)]
pub struct PodSpec {
    pub node_selector: BTreeMap<String, String>,
    /// A node must match one of these, unless there are none.
    pub node_affinity: Vec<NodeSelectorTerm>,
    pub tolerations: Vec<Toleration>,
    host_network: bool,
}

impl PodSpec {
    pub fn network(&self) -> Network {
        if self.host_network { Network::Host } else { Network::Pod }
    }
}

impl From<core::PodSpec> for PodSpec {
    fn from(spec: core::PodSpec) -> Self {
        let affinity = spec.affinity.and_then(|affinity| affinity.node_affinity);
        let required =
            affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution);
        Self {
            node_selector: spec.node_selector.unwrap_or_default(),
            node_affinity: required.unwrap_or_default().node_selector_terms,
            tolerations: spec.tolerations.unwrap_or_default(),
            host_network: spec.host_network.unwrap_or_default(),
        }
    }
}

/// The agent's container and port. An injected sidecar may have a port of the same name.
fn agent_container(spec: &core::PodSpec) -> Option<(&core::Container, u16)> {
    let candidates = spec.containers.iter().filter_map(|container| {
        let mut ports = container.ports.iter().flatten();
        let port = ports.find(|port| port.name.as_deref() == Some("metrics"))?;
        Some((container, u16::try_from(port.container_port).ok()?))
    });
    candidates.min_by_key(|(container, _)| !matches!(&*container.name, "nodeprobe" | "agent"))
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
