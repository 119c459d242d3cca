//! `sweep`: one short-lived pod on each node, and their reports as a fleet's.

mod coverage;
mod resources;
mod visit;

use std::{cell::RefCell, future::ready, time::Duration};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    EnvVar, LocalObjectReference, Pod, PodSpec, ResourceRequirements, Toleration,
};
use serde_json::{Value, json};

use super::{
    Anchors, Briefing, Errand, Error,
    anchor::Anchor,
    container::{self, Miss},
    image,
};
use crate::{
    cluster::{
        operator::{self, Cluster, Filter, Kind, Node},
        watch::DnsSnapshot,
    },
    fleet::{Member, Roll, State, placement},
    model::{Network, count, printable},
};
use visit::{CONTAINER, Visitor};

/// Where to run the pods, and how many.
pub struct Scope<'a> {
    pub namespace: Option<&'a str>,
    pub node_selector: Option<&'a str>,
    pub pull_secrets: &'a [String],
    /// Whether the user has agreed to a pod on every node of a large cluster.
    pub all_nodes: bool,
    pub concurrency: usize,
}

/// A sweep of one cluster that has created nothing yet.
pub struct Sweep<'a> {
    cluster: Cluster,
    errand: &'a Errand,
    concurrency: usize,
    anchor: Anchor,
    image: String,
    pull_secrets: &'a [String],
    resources: ResourceRequirements,
    /// Why a dry run of the first pod failed.
    refusal: Option<operator::Error>,
    dns: DnsSnapshot,
    /// Those that get a pod.
    nodes: Vec<Node>,
    /// Starts with the nodes that can run none.
    roll: Roll,
}

impl<'a> Sweep<'a> {
    pub async fn prepare(
        cluster: &Cluster,
        errand: &'a Errand,
        scope: &Scope<'a>,
    ) -> Result<Self, Error> {
        let namespace = cluster.namespace(scope.namespace);
        let (nodes, image, dns, ranges) = tokio::join!(
            cluster.nodes(Filter { labels: scope.node_selector, ..Filter::default() }),
            image::choose(cluster, errand.image.as_deref(), &namespace.name),
            DnsSnapshot::take(cluster, &errand.config.dns),
            namespace.limit_ranges(),
        );
        let listing = nodes.map_err(Error::advising(ON_REFUSAL))?;
        if listing.items.is_empty() {
            return Err(Error::Failed(match scope.node_selector {
                Some(selector) => format!("no node matches `{}`", printable(selector)),
                None => "the cluster has no node".to_owned(),
            }));
        }
        let image = image?;
        if listing.items.len() > MAX_UNASKED && !scope.all_nodes && scope.node_selector.is_none() {
            return Err(Error::Failed(format!(
                "the cluster has {} nodes, and each would get a pod. Pass --all-nodes to check them \
                 all, or -l with a selector",
                listing.items.len()
            )));
        }

        let time = listing.time.unwrap_or_else(Timestamp::now);
        let mut roll = Roll { time, ..Roll::default() };
        roll.notes.extend(dns.problem.iter().map(|problem| {
            format!("DNS faults are named less exactly, as the DNS Service is not fully known: {problem}.")
        }));
        let mut nodes = Vec::new();
        for node in listing.items {
            match excuse(&node, time) {
                Some((state, reason)) => {
                    let member =
                        Member::without_report(node.object.name.clone(), state, reason.into());
                    roll.members.push(placed(member, errand, &node, time));
                }
                None => nodes.push(node),
            }
        }
        // The first pods decide whether the image can be pulled, so they must not share one pool.
        fastrand::Rng::with_seed(0).shuffle(&mut nodes);

        let ranges = ranges.unwrap_or_default();
        let mut sweep = Self {
            cluster: cluster.clone(),
            errand,
            concurrency: scope.concurrency,
            anchor: Anchor::new(namespace),
            image,
            pull_secrets: scope.pull_secrets,
            resources: resources::smallest(&ranges),
            refusal: None,
            dns,
            nodes,
            roll,
        };
        if !sweep.nodes.is_empty() {
            let admit = async |resources: &ResourceRequirements| {
                sweep.anchor.namespace.rehearse(Kind::POD, &sweep.pod(0, resources)).await
            };
            match resources::negotiate(&ranges, admit).await {
                Ok(resources) => sweep.resources = resources,
                Err(error) => sweep.refusal = Some(error),
            }
        }
        Ok(sweep)
    }

    pub fn notes(&self) -> &[String] {
        &self.roll.notes
    }

    /// All that [`Self::run`] would create.
    pub fn preview(&self) -> Vec<Value> {
        let mut objects = self.anchor.preview(self.template(), &self.errand.order);
        objects.extend((0..self.nodes.len()).map(|index| json!(self.pod(index, &self.resources))));
        objects
    }

    /// `progress` hears how many of how many nodes are done.
    pub async fn run(
        mut self,
        anchors: &Anchors,
        progress: impl Fn(usize, usize),
    ) -> Result<Roll, Error> {
        if self.nodes.is_empty() {
            return Ok(self.roll);
        }
        let advise = Error::advising(match self.errand.config.node.host_network {
            true => ON_HOST_REFUSAL,
            false => ON_REFUSAL,
        });
        if let Some(refusal) = self.refusal.take() {
            return Err(advise(refusal));
        }
        let order = &self.errand.order;
        self.anchor.create(self.template(), order, anchors).await.map_err(&advise)?;

        let visitor = Visitor::new(self.errand, &self.anchor);
        let mut results = vec![None; self.nodes.len()];
        let visits = async {
            tokio::select! {
                outcome = self.visit_all(&visitor, &mut results, progress) => outcome,
                error = visitor.watch() => Err(advise(error)),
                error = self.anchor.hold() => Err(error),
            }
        };
        let (outcome, of_agents) = tokio::join!(visits, coverage::agents_targets(&self.cluster));
        match outcome {
            Ok(()) => {}
            Err(error) if results.iter().flatten().any(|it| it.state == State::Reporting) => {
                self.roll.errors.push(error.to_string());
            }
            Err(error) => return Err(error),
        }
        for (node, result) in self.nodes.iter().zip(results) {
            let cut_off = || {
                Member::without_report(
                    node.object.name.clone(),
                    State::Unmeasured,
                    CUT_OFF.to_owned(),
                )
            };
            let member = placed(result.unwrap_or_else(cut_off), self.errand, node, self.roll.time);
            self.roll.members.push(member);
        }
        let has_proxy = !order.proxy_variables.is_empty();
        self.roll.notes.extend(coverage::notes(&self.roll.members, &of_agents, has_proxy));
        if let Some((nodes, error)) = visitor.unread_logs() {
            let nodes = count(nodes, "node", "nodes");
            let note =
                format!("The report of {nodes} is shortened, as its log cannot be read: {error}.");
            self.roll.notes.push(note);
        }
        Ok(self.roll)
    }

    /// Fills in each node's result. Once the API is broken, only the pods that exist are finished.
    async fn visit_all(
        &self,
        visitor: &Visitor<'_>,
        results: &mut [Option<Member>],
        progress: impl Fn(usize, usize),
    ) -> Result<(), Error> {
        let outage = RefCell::new(None);
        let mut visits = stream::iter(0..self.nodes.len())
            .take_while(|_| ready(outage.borrow().is_none()))
            .map(async |index| (index, visitor.visit(self.pod(index, &self.resources)).await))
            .buffer_unordered(self.concurrency);
        // One node that cannot pull is a finding. If none of the first can, the image is to blame.
        let first = self.nodes.len().min(self.concurrency.max(ENOUGH_TO_TELL));
        let (mut hopeless, mut done) = (0, 0);
        progress(0, self.nodes.len());
        while let Some((index, outcome)) = visits.next().await {
            let name = self.nodes[index].object.name.clone();
            if let Err(miss @ (Miss::Unpullable(_) | Miss::Complained(_))) = &outcome {
                hopeless += usize::from(index < first);
                if hopeless == first {
                    return Err(miss.clone().into_error(&self.image, ON_UNPULLABLE));
                }
            }
            results[index] = Some(match outcome {
                Ok(report) => Member::from_report(name, report, None),
                Err(Miss::Unpullable(cause)) => Member::without_report(
                    name,
                    State::Silent,
                    format!("it cannot pull the image: {cause}"),
                ),
                Err(Miss::Complained(reason) | Miss::Node(reason)) => {
                    Member::without_report(name, State::Silent, reason)
                }
                Err(Miss::NotRun(reason)) => {
                    Member::without_report(name, State::Unmeasured, reason)
                }
                Err(Miss::Api(error)) => {
                    outage.replace(Some(error));
                    continue;
                }
            });
            done += 1;
            progress(done, self.nodes.len());
        }
        outage.take().map_or(Ok(()), |error| Err(error.into()))
    }

    /// The owner Job's pod template.
    fn template(&self) -> PodSpec {
        self.pod_spec(Vec::new(), &self.resources)
    }

    /// What all pods share. They have no priority to evict with.
    fn pod_spec(&self, variables: Vec<EnvVar>, resources: &ResourceRequirements) -> PodSpec {
        let mut container = container::manifest(CONTAINER, &self.image, variables);
        container.resources = Some(resources.clone());
        let pull_secrets = self.pull_secrets.iter().cloned();
        PodSpec {
            containers: vec![container],
            image_pull_secrets: Some(
                pull_secrets.map(|name| LocalObjectReference { name }).collect(),
            ),
            restart_policy: Some("Never".into()),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            // The pod can then be deleted even if its kubelet never answers.
            termination_grace_period_seconds: Some(0),
            ..Default::default()
        }
    }

    /// With `nodeName` set, no scheduler refuses the pod or preempts for it.
    fn pod(&self, index: usize, resources: &ResourceRequirements) -> Pod {
        let Node { object: node, taints, .. } = &self.nodes[index];
        let briefing = Briefing::new(&node.name, self.dns.view_from(Some(node.clone())), None);
        let mut variables = self.errand.order.variables(&self.anchor.name);
        variables.push(briefing.variable());
        let mut spec = self.pod_spec(variables, resources);
        spec.node_name = Some(node.name.clone());
        // Only these taints bear on such a pod, and some clusters refuse a toleration of all.
        let evicting = taints.iter().filter(|taint| taint.effect == "NoExecute");
        let tolerations = evicting.map(|taint| Toleration {
            key: Some(taint.key.clone()),
            operator: Some("Exists".into()),
            effect: Some(taint.effect.clone()),
            ..Default::default()
        });
        spec.tolerations = Some(tolerations.collect());
        if self.errand.config.node.host_network {
            (spec.host_network, spec.dns_policy) = (Some(true), Some("Default".into()));
        }
        let mut metadata = self.anchor.metadata(&format!("{}-{index}", self.anchor.name));
        // As with the agents, the node's path is wanted, not a mesh's.
        let labels = metadata.labels.get_or_insert_default();
        labels.insert("sidecar.istio.io/inject".into(), "false".into());
        labels.insert("istio.io/dataplane-mode".into(), "none".into());
        metadata.annotations = Some([("linkerd.io/inject".into(), "disabled".into())].into());
        Pod { metadata, spec: Some(spec), status: None }
    }
}

/// Why a node gets no pod.
fn excuse(node: &Node, now: Timestamp) -> Option<(State, &'static str)> {
    let age =
        node.object.created.and_then(|time| Duration::try_from(now.duration_since(time)).ok());
    match placement::unfit(node) {
        Some(reason) => Some((State::Exempt, reason)),
        None if node.taints.iter().any(|taint| taint.key == AKS_SYSTEM_TAINT) => Some((
            State::Exempt,
            "it is a system node of AKS Automatic, which admits no user's pod",
        )),
        None if placement::is_leaving(node) => Some((State::Pending, "the node is being removed")),
        None if node.ready => None,
        None if age.is_none_or(|age| age < JOINING) => {
            Some((State::Pending, "the node has just joined, and is not yet Ready"))
        }
        None => Some((State::Silent, "the Node is not Ready")),
    }
}

fn placed(mut member: Member, errand: &Errand, node: &Node, now: Timestamp) -> Member {
    let on_host = errand.config.node.host_network;
    member.swept = true;
    member.node.network = Some(if on_host { Network::Host } else { Network::Pod });
    let label = errand.config.node.pool_label.as_deref();
    member.node.pool = member.node.pool.take().or(crate::plan::node_info(&node.object, label).pool);
    member.on(node, now)
}

const AKS_SYSTEM_TAINT: &str = "kubernetes.azure.com/hostedvm";
const CUT_OFF: &str = "the sweep was cut short before this node's result came in";
/// More nodes than this are swept only on request.
const MAX_UNASKED: usize = 1_000;
const ENOUGH_TO_TELL: usize = 10;
/// As long as `fleet` gives a new node.
const JOINING: Duration = Duration::from_mins(2);
const ON_REFUSAL: &str = "Pass -n with a namespace that admits it, or --image with a registry that \
    is allowed. --dry-run prints the objects for the policy's owner";
const ON_HOST_REFUSAL: &str =
    "--host-network needs -n with a namespace at the `privileged` Pod Security level";
const ON_UNPULLABLE: &str = "Pass --image with one that the nodes can pull, and --image-pull-secret \
    if its registry is private";
