//! Counts, for each runtime, the nodes on which its ClientHello gets through.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::member::{Member, State};
use crate::model::{Area, CheckStatus, Profile};

/// An item of a fleet report's `clients`.
#[derive(Debug, Serialize)]
pub struct RuntimeResult {
    pub client: String,
    #[serde(flatten)]
    pub counts: NodeCounts,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct NodeCounts {
    /// Counts of nodes. One passes only if it does for each of its targets.
    pub passing: usize,
    pub failing: usize,
    pub unmeasured: usize,
    /// Where it fails.
    pub nodes: Vec<String>,
    pub pools: BTreeSet<String>,
    pub targets: BTreeSet<String>,
}

/// In the order of the table of profiles. Empty when no node sent any.
pub fn results(members: &[Member]) -> Vec<RuntimeResult> {
    let results = || members.iter().flat_map(|member| &member.clients);
    let surveyed: BTreeSet<_> = results().map(|result| result.target.as_str()).collect();
    let mut clients =
        Vec::from_iter(results().map(|result| result.client.as_str()).collect::<BTreeSet<_>>());
    let place = |client: &&str| Profile::all().iter().position(|own| own.name == *client);
    clients.sort_by_key(|client| place(client).unwrap_or(usize::MAX));
    clients.truncate(MAX_CLIENTS);
    let of = |client: &str| RuntimeResult {
        client: client.to_owned(),
        counts: counts(client, members, &surveyed),
    };
    clients.into_iter().map(of).collect()
}

fn counts(client: &str, members: &[Member], surveyed: &BTreeSet<&str>) -> NodeCounts {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum Outcome {
        Passes,
        Unmeasured,
        Fails,
    }
    let mut counts = NodeCounts::default();
    let mut worst = BTreeMap::new();
    for member in members.iter().filter(|member| member.state != State::Exempt) {
        let own = || member.clients.iter().filter(|result| result.client == client);
        let passed = own().filter(|result| result.passes() == Some(true));
        let passed: BTreeSet<_> = passed.map(|result| result.target.as_str()).collect();
        let failed: Vec<_> = own().filter(|result| result.passes() == Some(false)).collect();
        let checks = member.checks.iter().filter(|check| check.area == Area::Endpoint);
        // A target that fails on every node was surveyed on none, and still needs a result.
        let mut needed = checks.filter_map(|check| {
            let target = check.target.as_ref().filter(|it| !member.without_hello.contains(it))?;
            let target = target.as_str();
            (surveyed.contains(target) || check.status == CheckStatus::Failure).then_some(target)
        });
        let has_gap = needed.any(|target| !passed.contains(target));
        let outcome = match failed[..] {
            [] if has_gap || passed.is_empty() => Outcome::Unmeasured,
            [] => Outcome::Passes,
            _ => {
                counts.pools.extend(member.node.pool.clone());
                counts.targets.extend(failed.iter().map(|result| result.target.clone()));
                Outcome::Fails
            }
        };
        let known = worst.entry(&member.title).or_insert(outcome);
        *known = outcome.max(*known);
    }
    let with = |wanted| worst.iter().filter(move |(_, outcome)| **outcome == wanted);
    NodeCounts {
        passing: with(Outcome::Passes).count(),
        failing: with(Outcome::Fails).count(),
        unmeasured: with(Outcome::Unmeasured).count(),
        nodes: with(Outcome::Fails).map(|(title, _)| (*title).clone()).collect(),
        ..counts
    }
}

const MAX_CLIENTS: usize = 64;
