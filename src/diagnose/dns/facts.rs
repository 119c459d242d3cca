//! Sorts a round's observations into the facts that the rules read.

use std::net::SocketAddr;

use super::{
    health::Health,
    history::DnsHistory,
    lookup::{LookupResult, is_cluster_name},
    requery::RequeryResult,
    round::Observed,
    sample,
    step::{LookupOutcome, SearchStep},
    survey::Survey,
};
use crate::model::{
    DnsCause, DnsPlan, Finding, LossStats, Plan, ResolvConf, ResponseKind, ServerFault, ServerRole,
    Target, Transport, Wanted,
};

/// All that a rule may know about a round.
pub struct RoundFacts<'a> {
    pub plan: &'a Plan,
    pub history: &'a DnsHistory,
    pub observed: &'a Observed,
    pub survey: &'a Survey<'a>,
    /// Every server that was asked. The next three divide them by role.
    pub servers: &'a [Health<'a>],
    /// From resolv.conf. Empty if there was nothing to ask them.
    pub nameservers: Vec<&'a Health<'a>>,
    pub service: Vec<&'a Health<'a>>,
    pub pods: Vec<&'a Health<'a>>,
    /// The server that the lookups went to.
    pub resolver: Option<&'a Health<'a>>,
    pub sample: LossStats,
    /// Empty if no server answered.
    pub names: Vec<NameFacts<'a>>,
}

impl<'a> RoundFacts<'a> {
    pub fn new(
        plan: &'a Plan,
        observed: &'a Observed,
        survey: &'a Survey<'a>,
        servers: &'a [Health<'a>],
    ) -> Self {
        let with_role = |role| servers.iter().filter(|it| it.server.role == role).collect();
        let resolver = observed.resolver.map(|resolver| resolver.server);
        let lookups = observed.lookups.iter().filter(|_| resolver.is_some());
        let names = lookups.map(|(lookup, requeried)| {
            NameFacts::new(
                lookup,
                requeried,
                !observed.unroutable.contains(&lookup.name),
                &plan.dns,
            )
        });
        Self {
            plan,
            history: survey.history,
            observed,
            survey,
            servers,
            nameservers: with_role(ServerRole::ResolvConf),
            service: with_role(ServerRole::Service),
            pods: with_role(ServerRole::Pod),
            resolver: servers.iter().find(|health| Some(health.server) == resolver),
            sample: sample::losses(&observed.sample),
            names: names.collect(),
        }
    }

    /// The servers that stand for this pod's DNS: its nameservers, else the Service, else the pods.
    pub fn in_use(&self) -> &[&'a Health<'a>] {
        [&self.nameservers, &self.service]
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or(&self.pods)
    }

    /// Whether local errors left enough answers to judge every server.
    pub fn are_servers_measured(&self) -> bool {
        !self.servers.iter().any(Health::is_unmeasured)
    }

    /// The DNS pods that do worse than their peers, if only over one transport. Sorted.
    pub fn failing_pods(&self) -> Vec<SocketAddr> {
        let mut failing = worse_than_peers(&self.pods);
        for transport in Transport::BOTH {
            if self.pods.iter().any(|pod| pod.replies_over(transport)) {
                let silent = self.pods.iter().filter(|pod| !pod.replies_over(transport));
                failing.extend(silent.map(|pod| pod.server.address));
            }
        }
        failing.sort();
        failing.dedup();
        failing
    }

    /// Whether the resolver can look up outside names, or no lookup needs it to.
    pub fn resolves_outside(&self) -> bool {
        // The survey may have taken a Service's short name for an outside one.
        let is_a_service = |name: &NameFacts<'_>| {
            let suffix = name.lookup.found().and_then(|step| step.suffix.as_deref());
            suffix.is_some_and(|suffix| suffix.starts_with("svc."))
        };
        self.resolver.and_then(Health::resolves_outside) != Some(false)
            || self.names.iter().all(is_a_service)
    }

    /// A finding with every server's answers as its evidence.
    pub fn finding(&self, fault: ServerFault) -> Finding {
        finding_at(self.servers, fault)
    }
}

/// One name's lookup.
pub struct NameFacts<'a> {
    pub lookup: &'a LookupResult,
    pub requeried: &'a RequeryResult,
    pub conf: &'a ResolvConf,
    pub outcome: LookupOutcome,
    /// The step whose failure left the name without a usable address.
    pub failed_step: Option<&'a SearchStep>,
    /// It is in the cluster's zone, or is short enough to be a Service's name.
    pub may_be_cluster_name: bool,
}

impl<'a> NameFacts<'a> {
    fn new(
        lookup: &'a LookupResult,
        requeried: &'a RequeryResult,
        is_routable: bool,
        plan: &'a DnsPlan,
    ) -> Self {
        let is_inside = is_cluster_name(&lookup.name, plan);
        let may_be_cluster_name = is_inside || lookup.name.matches('.').count() < 2;
        // A failure counts only at a step that could have been the name.
        let could_be_it = |step: &&SearchStep| match plan.pod_cluster_domain() {
            Some(domain) if is_inside => step.result.name.ends_with(domain),
            _ => may_be_cluster_name || step.suffix.is_none(),
        };
        let failed =
            lookup.walk.iter().filter(could_be_it).find(|it| it.outcome == LookupOutcome::Failed);
        let (outcome, failed_step) = match lookup.found().or(failed) {
            _ if lookup.found().is_some() && is_routable => (LookupOutcome::Found, None),
            _ if lookup.walk.iter().any(|it| it.outcome == LookupOutcome::Unmeasured) => {
                (LookupOutcome::Unmeasured, None)
            }
            None => (LookupOutcome::NotFound, None),
            step => (LookupOutcome::Failed, step),
        };
        Self {
            lookup,
            requeried,
            conf: &plan.resolv_conf,
            outcome,
            failed_step,
            may_be_cluster_name,
        }
    }

    /// The step at which a workload's lookup ends, if the name resolves.
    pub fn last_step(&self) -> Option<&'a SearchStep> {
        self.lookup.walk.last().filter(|_| self.outcome == LookupOutcome::Found)
    }

    pub fn met_silence(&self) -> bool {
        let mut responses = self.failed_step.iter().flat_map(|step| step.result.kinds());
        responses.any(|kind| matches!(kind, ResponseKind::Silence(_)))
    }

    pub fn failed_over_tcp(&self) -> bool {
        self.failed_step.is_some_and(SearchStep::needed_tcp)
    }
}

/// The servers that are down, or that fail on an outside name which a peer always resolves.
pub fn worse_than_peers(peers: &[&Health<'_>]) -> Vec<SocketAddr> {
    let has_control = peers.iter().any(|health| health.has_steady_upstream());
    let fails_outside = |health: &Health<'_>| {
        let (failed, tries) = health.outside_failures_and_tries();
        health.resolves_outside() == Some(false)
            || (failed >= 4 && failed * 2 >= tries && health.losses_of(Wanted::Cluster) == 0)
    };
    let worse = peers.iter().filter(|it| !it.is_up() || (has_control && fails_outside(it)));
    worse.map(|health| health.server.address).collect()
}

/// A finding with these servers' answers as its evidence.
pub fn finding_at<'a>(
    servers: impl IntoIterator<Item = &'a Health<'a>>,
    fault: ServerFault,
) -> Finding {
    let results = servers.into_iter().filter_map(Health::results).collect();
    DnsCause::Servers { fault, results }.into()
}

pub fn addresses(servers: &[&Health<'_>]) -> Vec<SocketAddr> {
    servers.iter().map(|health| health.server.address).collect()
}

/// Who needs `name`: each target, by its name, or else the name itself as an extra one to resolve.
pub fn owners<'a>(plan: &'a Plan, name: &'a str) -> Vec<(&'a str, Option<&'a Target>)> {
    let targets = plan.targets.iter().filter(|target| target.name_to_resolve() == Some(name));
    let owners: Vec<_> = targets.map(|target| (target.name.as_str(), Some(target))).collect();
    if owners.is_empty() { vec![(name.trim_end_matches('.'), None)] } else { owners }
}
