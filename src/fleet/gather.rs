//! Finds the nodes and their agents in a cluster, and collects the reports.

use std::{path::Path, time::Duration};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::{
    FleetReport,
    ask::{Asker, Failure},
    member::{Member, State},
    roster::{self, Seat},
};
use crate::{
    cluster::operator::{self, AgentPod, Cluster, DaemonSet, Listing, Node, Route},
    model::printable,
};

/// Where to look, and how patiently.
pub struct Search<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub node_selector: Option<&'a str>,
    pub pod_selector: &'a str,
    /// `None` tries both.
    pub route: Option<Route>,
    /// The deadline of each agent.
    pub timeout: Duration,
    pub concurrency: usize,
}

/// `progress` hears how many of how many agents have been asked.
pub async fn gather(
    search: &Search<'_>,
    progress: impl Fn(usize, usize),
) -> Result<FleetReport, Error> {
    let list_timeout = search.timeout.max(LIST_TIMEOUT);
    let cluster = Cluster::connect(search.kubeconfig, search.context, list_timeout).await?;
    let mut notes = Vec::new();
    // Nodes first: one that joins in between would otherwise seem to lack its pod.
    let nodes = find_nodes(&cluster, search, &mut notes).await?;
    let (pods, daemon_sets) = find_agents(&cluster, search, &mut notes).await?;
    let now = pods.time.unwrap_or_else(Timestamp::now);
    let seats = roster::seats(nodes.as_deref(), &daemon_sets, &pods.items);

    let asker = Asker::new(&cluster, search.route, search.timeout);
    let mut answers = stream::iter(&seats)
        .map(async |seat| (seat, hear(&asker, seat).await))
        .buffer_unordered(search.concurrency);
    let mut members = Vec::with_capacity(seats.len());
    let (mut refusal, mut admitted) = (None, false);
    progress(0, seats.len());
    while let Some((seat, answer)) = answers.next().await {
        match &answer {
            Some(Err(failure)) if failure.refused => refusal = Some(failure.reason.clone()),
            Some(_) => admitted = true,
            None => {}
        }
        let member = match answer {
            Some(Ok(member)) => member,
            Some(Err(failure)) => seat.vacancy(Some(failure.reason), now),
            None => seat.vacancy(None, now),
        };
        members.push(seat.complete(member, now));
        progress(members.len(), seats.len());
    }
    match refusal {
        Some(reason) if !admitted => Err(Error::Refused(reason)),
        _ => Ok(FleetReport::new(now, members, notes)),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] operator::Error),
    #[error("{0}. Pass -n with the agents' namespace")]
    WhichNamespace(operator::Error),
    #[error("no node matches `{0}`. -l selects nodes; --pod-selector selects the agents' pods")]
    NoNodes(String),
    #[error(
        "found no agent {place}: no pod has the labels `{selector}` and a port named `metrics`. \
         Install the chart, or check --context, -n and --pod-selector"
    )]
    NoAgents { place: String, selector: String },
    #[error("the API server lets you ask no agent: {0}")]
    Refused(String),
}

/// `None` when the seat has no running pod to ask.
async fn hear(asker: &Asker<'_>, seat: &Seat<'_>) -> Option<Result<Member, Failure>> {
    let mut best = None;
    for pod in seat.pods.iter().filter(|pod| pod.running_since.is_some()).take(MAX_PODS) {
        match (asker.ask(pod).await, &best) {
            (Ok(member), _) if member.state == State::Reporting => return Some(Ok(member)),
            (answer, None) | (answer @ Ok(_), Some(Err(_))) => best = Some(answer),
            _ => {}
        }
    }
    best
}

async fn find_nodes(
    cluster: &Cluster,
    search: &Search<'_>,
    notes: &mut Vec<String>,
) -> Result<Option<Vec<Node>>, Error> {
    match (cluster.nodes(search.node_selector).await, search.node_selector) {
        (Ok(nodes), Some(selector)) if nodes.items.is_empty() => {
            Err(Error::NoNodes(printable(selector)))
        }
        (Ok(nodes), _) => Ok(Some(nodes.items)),
        (Err(error @ operator::Error::Forbidden(_)), None) => {
            notes.push(format!("Labels and nodes without an agent are not shown: {error}."));
            Ok(None)
        }
        (Err(error), _) => Err(error.into()),
    }
}

async fn find_agents(
    cluster: &Cluster,
    search: &Search<'_>,
    notes: &mut Vec<String>,
) -> Result<(Listing<AgentPod>, Vec<DaemonSet>), Error> {
    let selector = search.pod_selector;
    let mut namespace = search.namespace;
    let pods = match cluster.agent_pods(namespace, selector).await {
        Err(error @ operator::Error::Forbidden(_)) if namespace.is_none() => {
            let own = cluster.default_namespace();
            notes.push(format!("Only namespace `{}` was searched: {error}.", printable(own)));
            namespace = Some(own);
            let pods = cluster.agent_pods(namespace, selector).await.ok();
            pods.filter(|pods| !pods.items.is_empty()).ok_or(Error::WhichNamespace(error))?
        }
        pods => pods?,
    };
    let daemon_sets = match cluster.daemon_sets(namespace, selector).await {
        Err(error @ operator::Error::Forbidden(_)) => {
            notes.push(format!("The agents' node affinity is not taken into account: {error}."));
            Vec::new()
        }
        daemon_sets => daemon_sets?.items,
    };
    if pods.items.is_empty() && daemon_sets.is_empty() {
        let place = namespace.map(|name| format!("in namespace `{}`", printable(name)));
        let place = place.unwrap_or_else(|| "in any namespace".to_owned());
        return Err(Error::NoAgents { place, selector: printable(selector) });
    }
    Ok((pods, daemon_sets))
}

const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// The old pod and the new one.
const MAX_PODS: usize = 2;
