//! The agent's view of its own Node and of the cluster's DNS Service.
//!
//! The client is hyper's rather than kube's, because it has to work through the faults that the
//! agent diagnoses: a dead nameserver, a firewall that drops large hellos, an MTU black hole.

pub(super) mod client;
mod connect;
mod follow;
mod lookup;
#[cfg(test)]
#[cfg(feature = "sim")]
mod mock;
mod objects;
mod state;
#[cfg(test)]
#[cfg(feature = "sim")]
mod tests;

use std::{net::SocketAddr, time::Duration};

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::Node;
use tokio::{sync::watch, task::JoinSet};

pub use client::Api;
pub use connect::Server;
pub use lookup::Resolver;

use crate::{
    config::{DnsConfig, ServiceIp, ServiceName},
    model::{ApiProblem, DnsPods, NodeObject},
};
use follow::{Follower, Pace, Selection};
use objects::{EndpointSlice, Service};
use state::State;

/// What the API has told so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub node: Option<NodeObject>,
    /// The first request for the Node has been neither answered nor given up.
    pub node_pending: bool,
    pub service_ips: Vec<SocketAddr>,
    pub pods: DnsPods,
    /// `None` until the API has been tried.
    pub problems: Option<Vec<ApiProblem>>,
}

/// The running watches. They end when it is dropped.
pub struct Watch {
    state: watch::Receiver<State>,
    seen: View,
    _task: JoinSet<()>,
}

impl Watch {
    /// Starts to watch, and returns at once. Needs a tokio runtime.
    pub fn start(api: Api, node_name: &str, dns: &DnsConfig) -> Self {
        Self::start_at(Pace::default(), api, node_name, dns)
    }

    /// Waits until the first answers are in or have failed, but never for long.
    pub async fn settle(&mut self) {
        let _ = tokio::time::timeout(SETTLE_TIME, self.state.wait_for(State::is_settled)).await;
    }

    /// Waits until the view differs from the one last taken or announced. Cancel-safe.
    pub async fn changed(&mut self) {
        if self.state.wait_for(|state| state.view() != self.seen).await.is_err() {
            return std::future::pending().await;
        }
        self.view();
    }

    pub fn view(&mut self) -> View {
        self.seen = self.state.borrow().view();
        self.seen.clone()
    }

    fn start_at(pace: Pace, api: Api, node_name: &str, dns: &DnsConfig) -> Self {
        let candidates = candidates(dns);
        let initial = State::new(candidates.len());
        let seen = initial.view();
        let (sender, state) = watch::channel(initial);
        let watches = Watches { api, pace, state: sender, candidates };
        let node_name = node_name.to_owned();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let services = (0..watches.candidates.len()).map(|index| watches.service(index));
            tokio::join!(watches.node(&node_name), join_all(services), watches.slices());
        });
        Self { state, seen, _task: task }
    }
}

struct Watches {
    api: Api,
    pace: Pace,
    state: watch::Sender<State>,
    /// The names that the DNS Service may have, the likeliest first.
    candidates: Vec<ServiceName>,
}

impl Watches {
    async fn node(&self, name: &str) {
        let follower = self.follower(Selection::node(name));
        follower.run::<Node>(|news| self.state.send_modify(|state| state.note_node(news))).await;
    }

    async fn service(&self, index: usize) {
        loop {
            self.until(|state| state.wants_service(index)).await;
            let follower = self.follower(Selection::service(&self.candidates[index]));
            let note = |news| self.state.send_modify(|state| state.services[index].note(news));
            tokio::select! {
                () = follower.run::<Service>(note) => {}
                () = self.until(|state| !state.wants_service(index)) => {}
            }
            self.state.send_modify(|state| state.services[index] = Default::default());
        }
    }

    async fn slices(&self) {
        loop {
            self.until(|state| state.chosen().is_some()).await;
            let Some(index) = self.state.borrow().chosen() else { continue };
            let service = &self.candidates[index];
            tracing::info!(service = %service, "found the DNS Service");
            let follower = self.follower(Selection::slices_of(service));
            let note = |news| self.state.send_modify(|state| state.slices.note(news));
            tokio::select! {
                () = follower.run::<EndpointSlice>(note) => {}
                () = self.until(|state| state.chosen() != Some(index)) => {}
            }
            self.state.send_modify(|state| state.slices = Default::default());
        }
    }

    fn follower(&self, selection: Selection) -> Follower {
        Follower::new(self.api.clone(), selection, self.pace)
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self.state.subscribe().wait_for(condition).await;
    }
}

fn candidates(dns: &DnsConfig) -> Vec<ServiceName> {
    let usual = |(namespace, name): (&str, &str)| ServiceName {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
    };
    match (&dns.service_ip, &dns.service) {
        (ServiceIp::None, _) => Vec::new(),
        (_, Some(configured)) => vec![configured.clone()],
        (_, None) => USUAL_SERVICES.map(usual).into(),
    }
}

/// Most distributions, then RKE2, OpenShift and kubespray. The chart's RBAC lists the same names.
const USUAL_SERVICES: [(&str, &str); 4] = [
    ("kube-system", "kube-dns"),
    ("kube-system", "rke2-coredns-rke2-coredns"),
    ("openshift-dns", "dns-default"),
    ("kube-system", "coredns"),
];
const SETTLE_TIME: Duration = Duration::from_millis(1_500);
