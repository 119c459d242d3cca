//! Finds queries that fail at times: on the way to the resolver, or between it and its upstream.
//!
//! A query counts as lost if it drew an error or silence, and another try was answered.

use crate::{
    diagnose::dns::{
        facts::{RoundFacts, addresses},
        health::Health,
        lookup::is_cluster_name,
        sample::kept_socket_is_dead,
    },
    model::{Finding, Level, ServerFault, Wanted},
};

/// As [`upstream_unsteady`], counting the failures at the DNS pods too.
pub fn upstream_unsteady_at_pods(facts: &RoundFacts<'_>) -> Option<Finding> {
    facts.pods.iter().find(|pod| pod.resolves_outside() == Some(true))?;
    unsteady(facts, facts.pods.iter().map(|pod| pod.outside_failures_and_tries().0).sum())
}

/// Only outside names are lost, so the path to the resolver is not at fault.
pub fn upstream_unsteady(facts: &RoundFacts<'_>) -> Option<Finding> {
    unsteady(facts, 0)
}

pub fn heavy_loss(facts: &RoundFacts<'_>) -> Option<Finding> {
    let in_survey: usize = facts.in_use().iter().map(|health| health.losses()).sum();
    let enough = if facts.history.was_lossy() { 2 } else { CERTAIN };
    (all_lost(facts) >= enough || in_survey >= 2).then(|| loss(facts))
}

/// Among the sample's many queries, one loss is no more than any network has.
pub fn light_loss(facts: &RoundFacts<'_>) -> Option<Finding> {
    (all_lost(facts) > facts.sample.total().min(1)).then(|| loss(facts).at_level(Level::Warning))
}

pub fn stale_flow(facts: &RoundFacts<'_>) -> Option<Finding> {
    let fault = ServerFault::StaleFlow { server: facts.observed.resolver?.server };
    kept_socket_is_dead(&facts.observed.kept_socket)
        .then(|| facts.finding(fault).at_level(Level::Warning))
}

/// Whether any one question to the resolver may meet silence by chance.
pub fn path_is_lossy(facts: &RoundFacts<'_>) -> bool {
    facts.sample.total() + facts.resolver.map_or(0, Health::losses) > 1
}

/// Loss must not hide an upstream that never answers.
pub fn silence_may_be_loss(facts: &RoundFacts<'_>) -> bool {
    path_is_lossy(facts) && facts.resolves_outside()
}

fn unsteady(facts: &RoundFacts<'_>, failed_at_pods: usize) -> Option<Finding> {
    let failed = lost(facts, Wanted::External) + failed_at_pods;
    let path_is_clean =
        facts.sample.pairs > 0 && facts.sample.total() + lost(facts, Wanted::Cluster) == 0;
    let knows_pods = facts.pods.len() > 1 || facts.plan.dns.pods.addresses().len() == 1;
    (path_is_clean && failed >= CERTAIN)
        .then(|| facts.finding(ServerFault::UpstreamUnsteady { failed, knows_pods }))
}

fn loss(facts: &RoundFacts<'_>) -> Finding {
    let (servers, lost) = (addresses(facts.in_use()), all_lost(facts));
    facts.finding(ServerFault::Loss { servers, lost, sample: facts.sample })
}

fn all_lost(facts: &RoundFacts<'_>) -> usize {
    lost(facts, Wanted::Cluster) + lost(facts, Wanted::External) + facts.sample.total()
}

/// The lost queries for one kind of name, in the survey of the servers in use and in the lookups.
fn lost(facts: &RoundFacts<'_>, kind: Wanted) -> usize {
    let mut lost = facts.in_use().iter().map(|health| health.losses_of(kind)).sum();
    for (lookup, requeried) in &facts.observed.lookups {
        if is_cluster_name(&lookup.name, &facts.plan.dns) == (kind == Wanted::Cluster) {
            lost += requeried.losses + lookup.walk.iter().map(|step| step.losses).sum::<usize>();
        }
    }
    lost
}

/// This many failures in one round are no accident.
const CERTAIN: usize = 3;
