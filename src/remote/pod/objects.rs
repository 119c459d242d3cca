//! Reads all that the API can tell about one pod: its objects and its log. It changes nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::{
    api::{
        core::v1::{Container, Pod, PodSpec, ServiceAccount},
        networking::v1::NetworkPolicy,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::select;
use crate::{
    cluster::operator::{self, Cluster, Filter, Kind, Namespace, Node},
    identity::{Account, Agents, Evidence, LogError, Mechanism, Observed, Subject, status_of},
    model::Report,
    plan::node_info,
    remote::{Error, audit::pod_identity_agents, container},
};

pub struct PodObjects {
    pub(super) namespace: Namespace,
    pub(super) pod: Pod,
    pub(super) container: Container,
    /// `Ok(None)` if the pod has no node, or its node is gone.
    pub(super) node: Result<Option<Node>, operator::Error>,
    pub(super) egress_policies: Vec<String>,
    pub(super) log: Result<Option<LogError>, String>,
    account: Option<Account>,
    agents: Option<Agents>,
    recreated: Option<Pod>,
    issuer: Option<String>,
    now: Timestamp,
    /// What could not be read.
    pub notes: Vec<String>,
}

impl PodObjects {
    pub async fn read(
        cluster: &Cluster,
        namespace: Option<&str>,
        name: &str,
        container: Option<&str>,
    ) -> Result<Self, Error> {
        let (namespace, pod, now) = select::pod(cluster, namespace, name).await?;
        let container = select::container(&pod, container, now)?.clone();
        let (spec, labels) = (pod.spec.clone().unwrap_or_default(), pod.metadata.labels.clone());
        let alone =
            Subject { pod: &pod, account: None, node: None, agents: None, recreated: None, now };
        let has = |mechanism| alone.is_wired(mechanism, &container);

        let by_name = format!("metadata.name={}", spec.node_name.as_deref().unwrap_or_default());
        let account_name = spec.service_account_name.as_deref().unwrap_or("default");
        let labels = labels.unwrap_or_default();
        let (account, nodes, policies, issuer, logs, agents, recreated) = tokio::join!(
            namespace.get::<ServiceAccount>(Kind::SERVICE_ACCOUNT, account_name),
            cluster.nodes(Filter { fields: Some(&by_name), ..Filter::default() }),
            namespace.egress_policies(&labels),
            cluster.token_issuer(),
            logs(&namespace, &pod, &container.name),
            async {
                pod_identity_agents(has(Mechanism::EksPodIdentity).then_some(cluster)?).await.ok()
            },
            async {
                recreate(&namespace, (!Mechanism::ALL.into_iter().any(has)).then_some(&pod)?).await
            },
        );
        let mut notes = Vec::new();
        notes.extend(
            account.as_ref().err().map(|it| format!("the ServiceAccount is not known: {it}")),
        );
        notes.extend(nodes.as_ref().err().map(|it| format!("the Node is not known: {it}")));
        let mut objects = Self {
            node: nodes.map(|mut nodes| nodes.items.pop()),
            egress_policies: policies.unwrap_or_default(),
            log: Ok(None),
            account: account.ok().map(Account::from),
            namespace,
            pod,
            container,
            agents,
            recreated,
            issuer,
            now,
            notes,
        };
        objects.log = logs.map_err(|error| error.to_string()).map(|(current, previous)| {
            LogError::find(&objects.subject(), &objects.container, &current, &previous)
        });
        Ok(objects)
    }

    pub fn evidence(&self, observed: Option<Observed>) -> Evidence<'_> {
        Evidence {
            subject: self.subject(),
            container: &self.container,
            issuer: self.issuer.clone(),
            log: self.log.clone(),
            observed,
            has_egress_policy: !self.egress_policies.is_empty(),
        }
    }

    /// Takes the place of the probe's, where none has run.
    pub fn empty_report(&self) -> Report {
        let node = self.known_node().map(|node| node_info(&node.object, None));
        Report::new(self.now, node.unwrap_or_default(), Vec::new(), Vec::new())
    }

    pub(super) fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn known_node(&self) -> Option<&Node> {
        self.node.as_ref().ok()?.as_ref()
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        Subject {
            pod: &self.pod,
            account: self.account.as_ref(),
            node: self.known_node().map(|node| &node.object),
            agents: self.agents.as_ref(),
            recreated: self.recreated.as_ref(),
            now: self.now,
        }
    }
}

/// The keys of the labels by which the namespace's NetworkPolicies select pods.
pub(super) async fn policy_keys(cluster: &Cluster, namespace: &Namespace) -> BTreeSet<String> {
    let keys = |policy: NetworkPolicy| {
        let selector = policy.spec?.pod_selector?;
        let of_expressions = selector.match_expressions.into_iter().flatten().map(|it| it.key);
        Some(Vec::from_iter(
            selector.match_labels.unwrap_or_default().into_keys().chain(of_expressions),
        ))
    };
    let policies = cluster.list(Kind::NETWORK_POLICY, namespace.filter(), keys).await;
    policies.into_iter().flat_map(|it| it.items).flatten().collect()
}

/// The end of the container's log, and of that of its run before.
async fn logs(
    namespace: &Namespace,
    pod: &Pod,
    name: &str,
) -> Result<(String, String), operator::Error> {
    let pod_name = pod.metadata.name.as_deref().unwrap_or_default();
    // The kubelet starts the next run before it reports that, so an ended run counts too.
    let may_have_restarted = status_of(pod, name).is_some_and(|status| {
        status.restart_count > 0 || status.state.as_ref().is_some_and(|it| it.terminated.is_some())
    });
    let before = format!("{LOG_OPTIONS}&previous=true");
    let (current, previous) =
        tokio::join!(container::log(namespace, pod_name, name, LOG_OPTIONS), async {
            let namespace = may_have_restarted.then_some(namespace)?;
            container::log(namespace, pod_name, name, &before).await.ok()
        });
    match (current, previous) {
        (Err(error), None) => Err(error),
        (current, previous) => Ok((current.unwrap_or_default(), previous.unwrap_or_default())),
    }
}

/// What the webhooks would make of the same pod now. A dry run stores nothing.
async fn recreate(namespace: &Namespace, pod: &Pod) -> Option<Pod> {
    let metadata = ObjectMeta {
        generate_name: Some("nodeprobe-dry-run-".to_owned()),
        labels: pod.metadata.labels.clone(),
        annotations: pod.metadata.annotations.clone(),
        ..ObjectMeta::default()
    };
    let spec = PodSpec { ephemeral_containers: None, ..pod.spec.clone()? };
    let copy = Pod { metadata, spec: Some(spec), status: None };
    serde_json::from_value(namespace.dry_run(Kind::POD, &copy).await.ok()?).ok()
}

const LOG_OPTIONS: &str = "&timestamps=true&tailLines=2000";
