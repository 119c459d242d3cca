//! Counts, for each runtime, the nodes on which its ClientHello gets through.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use super::member::{Member, State, by_node};
use crate::model::{
    Area, CheckStatus, ClientResult, Level, Profile, Report, ReportedFinding, Topic,
};

/// An item of a fleet report's `clients`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RuntimeResult {
    pub client: String,
    /// Counts of nodes. One passes only if it does for each of its targets.
    pub passing: usize,
    pub failing: usize,
    pub unmeasured: usize,
    /// Where it fails.
    pub nodes: Vec<String>,
    pub pools: BTreeSet<String>,
    pub targets: BTreeSet<String>,
    /// The findings about those targets there.
    pub codes: BTreeSet<String>,
}

/// In the order of the table of profiles. Empty when no node sent any.
pub fn results(members: &[Member]) -> Vec<RuntimeResult> {
    let results = || members.iter().flat_map(|member| &member.report.clients);
    let surveyed: BTreeSet<_> = results().map(|result| result.target.as_str()).collect();
    let mut clients =
        Vec::from_iter(results().map(|result| result.client.as_str()).collect::<BTreeSet<_>>());
    let place = |client: &&str| Profile::all().iter().position(|own| own.name == *client);
    clients.sort_by_key(|client| place(client).unwrap_or(usize::MAX));
    clients.truncate(MAX_CLIENTS);
    clients.into_iter().map(|client| result(client, members, &surveyed)).collect()
}

fn result(client: &str, members: &[Member], surveyed: &BTreeSet<&str>) -> RuntimeResult {
    let mut result = RuntimeResult { client: client.to_owned(), ..RuntimeResult::default() };
    for agents in by_node(members) {
        let checked = agents.iter().filter(|member| member.state != State::Exempt);
        let mut reports = checked.map(|member| &member.report).peekable();
        let own = reports.clone().flat_map(|it| &it.clients).filter(|it| it.client == client);
        let failed: Vec<_> = own.filter(|it| it.passes() == Some(false)).collect();
        if !failed.is_empty() {
            result.failing += 1;
            result.nodes.push(agents[0].title.clone());
            result.codes.extend(reports.clone().flat_map(|report| codes(report, &failed)));
            result.pools.extend(reports.filter_map(|report| report.node.pool.clone()));
            result.targets.extend(failed.iter().map(|it| it.target.clone()));
        } else if reports.peek().is_some() {
            match reports.all(|report| passes_every_target(client, report, surveyed)) {
                true => result.passing += 1,
                false => result.unmeasured += 1,
            }
        }
    }
    result
}

/// The findings that explain these results.
fn codes(report: &Report, failed: &[&Arc<ClientResult>]) -> Vec<String> {
    let explains = |finding: &&ReportedFinding| {
        let (target, status) = (finding.target.as_ref(), CheckStatus::from(finding.level));
        failed.iter().any(|it| Some(&it.target) == target && it.status == status)
    };
    // These stop every runtime, so the report does not say whose hello the others stop as well.
    let stops_all = |finding: &&ReportedFinding| {
        let topic = finding.topic();
        finding.level == Level::Failure
            && matches!(topic, Some(Topic::Certificate | Topic::Request))
    };
    let (of_all, of_some): (Vec<_>, _) =
        report.findings.iter().filter(explains).partition(stops_all);
    if of_all.is_empty() { of_some } else { of_all }.iter().map(|it| it.code.clone()).collect()
}

fn passes_every_target(client: &str, report: &Report, surveyed: &BTreeSet<&str>) -> bool {
    let passed =
        report.clients.iter().filter(|it| it.client == client && it.passes() == Some(true));
    let passed: BTreeSet<_> = passed.map(|result| result.target.as_str()).collect();
    let checks = report.checks.iter().filter(|check| check.area == Area::Endpoint);
    // A target that fails on every node was surveyed on none, and still needs a result.
    let mut needed = checks.filter_map(|check| {
        let target = check.target.as_ref().filter(|it| !report.without_hello.contains(it))?;
        let target = target.as_str();
        (surveyed.contains(target) || check.status == CheckStatus::Failure).then_some(target)
    });
    !passed.is_empty() && needed.all(|target| passed.contains(target))
}

const MAX_CLIENTS: usize = 64;
