//! Holds one agent's results, or the reason why it has none, with what the API knows of its node.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{
    Area, Check, CheckStatus, ClientResult, Level, Network, NodeInfo, Report, ReportedFinding,
    Status, list, printable, span,
};

/// An item of a fleet report's `nodes`. A node with two agents has two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    /// The kubeconfig's context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The name, after its cluster's in a report that has several.
    #[serde(skip)]
    pub title: String,
    /// Of the Node object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daemon_set: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// It was checked by a pod of `sweep`, not by an agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub swept: bool,
    pub state: State,
    /// Why it is not reporting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub status: Status,
    /// Its verdict is still to come, and could be a failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undecided: bool,
    /// When its report was made, by the node's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// The age of its oldest result when the agent was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub age_seconds: Option<u64>,
    #[serde(default)]
    pub node: NodeInfo,
    /// `None` when the Node object was not seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<String>,
    #[serde(default)]
    pub checks: Vec<Check>,
    #[serde(default)]
    pub findings: Vec<ReportedFinding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<Arc<ClientResult>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed: Vec<ReportedFinding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<ReportedFinding>,
    /// What an override silenced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<ReportedFinding>,
    /// One of its findings was absent from the last round.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clearing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_digest: Option<String>,
    /// The targets that get no client profile, and so count for or against no runtime.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without_hello: Vec<String>,
}

/// The agents that should share one config.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release<'a> {
    cluster: Option<&'a str>,
    pub daemon_set: &'a str,
}

/// Whether a node's agent gave a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Reporting,
    /// It answers, but has stopped probing.
    Stale,
    /// The node should have an agent's pod, and has none.
    Missing,
    /// The pod or the node is just coming or going, or the agent has no verdict yet.
    Pending,
    /// The node is not meant to have an agent.
    Exempt,
    /// The API server failed or refused the caller, so nothing is known of the node.
    Unmeasured,
    /// It has a pod, which gave no verdict. A later release's states are read as this one.
    #[serde(other)]
    Silent,
}

/// A column of the table, and the scope within which nodes are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope<'a> {
    Dns,
    Proxy,
    Target(&'a str),
    Node,
}

/// How a node fared in one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Unchecked,
    Passed,
    /// It has a fault that an override accepts.
    Ignored,
    /// A check did not pass, and the finding for it is elsewhere or not yet confirmed.
    Inconclusive,
    Found(Level),
}

impl Member {
    pub fn without_report(name: String, state: State, reason: String) -> Self {
        Self {
            name,
            cluster: None,
            title: String::new(),
            uid: None,
            daemon_set: None,
            pod: None,
            swept: false,
            state,
            reason: Some(reason),
            status: Status::Unknown,
            undecided: false,
            time: None,
            age_seconds: None,
            node: NodeInfo::default(),
            labels: None,
            taints: Vec::new(),
            checks: Vec::new(),
            findings: Vec::new(),
            clients: Vec::new(),
            unconfirmed: Vec::new(),
            cleared: Vec::new(),
            ignored: Vec::new(),
            clearing: false,
            config_digest: None,
            without_hello: Vec::new(),
        }
    }

    /// `now` must be by the clock that stamped the report. Without it, no report is stale.
    pub fn from_report(name: String, report: Report, now: Option<Timestamp>) -> Self {
        let absence = match (now.and_then(|now| overdue(&report, now)), report.status) {
            (Some(age), _) => Some((State::Stale, format!("its last report is {} old", span(age)))),
            (None, Status::Unknown) if report.findings.is_empty() => {
                Some(match report.checks[..] {
                    [] => (State::Pending, "the agent has not checked anything yet".to_owned()),
                    _ if !report.pending.is_empty() => {
                        let subjects = list(&report.pending);
                        (State::Pending, format!("the agent is still checking {subjects}"))
                    }
                    _ => (State::Silent, NO_VERDICT.to_owned()),
                })
            }
            (None, _) => None,
        };
        let undecided = report.status == Status::Unknown
            || !report.pending.is_empty()
            || report.unconfirmed.iter().any(|finding| finding.level == Level::Failure);
        let member = match absence {
            Some((State::Pending, reason)) => Self {
                undecided,
                unconfirmed: report.unconfirmed,
                ..Self::without_report(name, State::Pending, reason)
            },
            Some((state, reason)) => Self::without_report(name, state, reason),
            None => Self {
                reason: None,
                undecided,
                ignored: report.details.ignored,
                status: report.status,
                checks: report.checks,
                findings: report.findings,
                cleared: report.cleared,
                clients: report.clients,
                clearing: report.clearing,
                without_hello: report.without_hello,
                unconfirmed: report.unconfirmed,
                ..Self::without_report(name, State::Reporting, String::new())
            },
        };
        Self {
            time: Some(report.time),
            node: report.node,
            config_digest: report.config_digest,
            ..member
        }
    }

    /// Makes foreign text printable and bounded, and lets no status contradict the findings.
    pub fn sanitized(mut self) -> Self {
        self.checks.truncate(MAX_CHECKS);
        self.clients.truncate(MAX_CHECKS);
        self.findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
        self.findings.truncate(MAX_FINDINGS);
        self.unconfirmed.truncate(MAX_FINDINGS);
        self.without_hello.truncate(MAX_FINDINGS);
        self.without_hello.iter_mut().for_each(sanitize);
        self.cleared.truncate(MAX_LIST);
        self.ignored.truncate(MAX_FINDINGS);
        self.status = match (self.findings.first().map(|finding| finding.level), self.status) {
            (Some(Level::Failure), _) | (_, Status::Failure) => Status::Failure,
            (Some(Level::Warning), _) => Status::Warning,
            (None, claimed) if self.state == State::Reporting => claimed,
            (None, _) => Status::Unknown,
        };

        let findings =
            [&mut self.findings, &mut self.unconfirmed, &mut self.cleared, &mut self.ignored];
        for finding in findings.into_iter().flatten() {
            finding.evidence_mut().truncate(MAX_LIST);
            finding.repro_mut().attempts.truncate(MAX_LIST);
            let mut fix = finding.fix.to_string();
            let texts = [&mut finding.code, &mut finding.summary, &mut fix].into_iter();
            texts.chain(&mut finding.target).for_each(sanitize);
            finding.evidence_mut().iter_mut().for_each(sanitize);
            finding.fix = Arc::new(fix.into());
        }
        for result in self.clients.iter_mut().map(Arc::make_mut) {
            [&mut result.target, &mut result.client, &mut result.detail]
                .into_iter()
                .for_each(sanitize);
        }
        for check in &mut self.checks {
            [&mut check.name, &mut check.detail]
                .into_iter()
                .chain(&mut check.target)
                .for_each(sanitize);
        }
        let node = &mut self.node;
        for list in [&mut node.nameservers, &mut node.search, &mut self.taints] {
            list.truncate(MAX_LIST);
            list.iter_mut().for_each(sanitize);
        }
        let place = [&mut node.name, &mut node.cloud, &mut node.region, &mut node.zone];
        let kind = [&mut node.provisioner, &mut node.pool, &mut node.instance_type];
        let software = [&mut node.image, &mut node.kubelet_version];
        let own = [
            &mut self.cluster,
            &mut self.uid,
            &mut self.daemon_set,
            &mut self.pod,
            &mut self.reason,
            &mut self.config_digest,
        ];
        place.into_iter().chain(kind).chain(software).chain(own).flatten().for_each(sanitize);
        sanitize(&mut self.name);
        if let Some(labels) = &mut self.labels
            && !labels.iter().all(|(key, value)| is_plain(key) && is_plain(value))
        {
            *labels =
                labels.iter().map(|(key, value)| (printable(key), printable(value))).collect();
        }
        self
    }

    /// What tells one agent from another, in the order that they are listed in.
    pub fn identity(&self) -> (Option<&str>, &str, bool, Option<&str>) {
        let on_host = self.network() == Network::Host;
        (self.cluster.as_deref(), &self.name, on_host, self.daemon_set.as_deref())
    }

    /// Whether it should have reported, and has not.
    pub fn is_unreported(&self) -> bool {
        matches!(self.state, State::Silent | State::Stale | State::Missing)
    }

    /// Whether its agent is still to start, or to confirm or dismiss something that it saw.
    pub fn is_pending(&self) -> bool {
        self.state == State::Pending || self.undecided || !self.unconfirmed.is_empty()
    }

    pub fn release(&self) -> Option<Release<'_>> {
        Some(Release { cluster: self.cluster.as_deref(), daemon_set: self.daemon_set.as_deref()? })
    }

    pub fn network(&self) -> Network {
        self.node.network.unwrap_or(Network::Pod)
    }

    /// The worst outcome in every scope that it has a check or a finding in.
    pub fn outcomes(&self) -> BTreeMap<Scope<'_>, Outcome> {
        let checks = self.checks.iter();
        let checks = checks.map(|it| (Scope::new(it.area, it.target.as_deref()), Outcome::of(it)));
        let unconfirmed =
            self.unconfirmed.iter().map(|seen| (Scope::of(seen), Outcome::Inconclusive));
        let found = self.findings.iter().map(|seen| (Scope::of(seen), Outcome::Found(seen.level)));
        let ignored = self.ignored.iter().map(|seen| (Scope::of(seen), Outcome::Ignored));
        let mut worst = BTreeMap::new();
        for (scope, outcome) in checks.chain(ignored).chain(unconfirmed).chain(found) {
            let known = worst.entry(scope).or_insert(outcome);
            *known = outcome.max(*known);
        }
        worst
    }
}

impl Outcome {
    pub fn of(check: &Check) -> Self {
        match check.status {
            CheckStatus::Failure => Self::Inconclusive,
            // A name that resolves does not make up for a target that was never tried.
            CheckStatus::Skipped if check.name == CONNECT_CHECK => Self::Inconclusive,
            CheckStatus::Skipped => Self::Unchecked,
            _ => Self::Passed,
        }
    }
}

impl<'a> Scope<'a> {
    pub fn of(finding: &'a ReportedFinding) -> Self {
        let area = finding.subject().map_or(Area::Node, |subject| subject.topic.area());
        Self::new(area, finding.target.as_deref())
    }

    fn new(area: Area, target: Option<&'a str>) -> Self {
        match (target, area) {
            (Some(target), _) => Self::Target(target),
            (None, Area::Dns) => Self::Dns,
            (None, Area::Endpoint) => Self::Proxy,
            (None, Area::Node) => Self::Node,
        }
    }
}

pub fn spans_clusters(members: &[Member]) -> bool {
    members.iter().any(|member| member.cluster != members[0].cluster)
}

/// The releases whose agents have more than one config, with the nodes that have each digest.
pub fn with_mixed_configs(members: &[Member]) -> BTreeMap<Release<'_>, BTreeMap<&str, Vec<&str>>> {
    let mut releases = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for member in members {
        if let Some((release, digest)) = member.release().zip(member.config_digest.as_deref()) {
            releases.entry(release).or_default().entry(digest).or_default().push(&*member.title);
        }
    }
    releases.retain(|_, digests| digests.len() > 1);
    releases
}

/// The age of an agent's report that should long since have been replaced.
pub fn overdue(report: &Report, now: Timestamp) -> Option<Duration> {
    let interval = Duration::try_from_secs_f64(report.interval_seconds?).unwrap_or_default();
    let age = Duration::try_from(now.duration_since(report.time)).ok()?;
    (age > interval.saturating_mul(3).saturating_add(LONGEST_ROUND)).then_some(age)
}

fn sanitize(text: &mut String) {
    if !is_plain(text) {
        *text = printable(text);
    }
}

/// Spares nearly all text a copy.
fn is_plain(text: &str) -> bool {
    text.len() <= 1_000 && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

const NO_VERDICT: &str =
    "its last round gave no verdict; the agent's own report says what it skipped, and why";
/// A round in which hundreds of targets time out takes minutes.
const LONGEST_ROUND: Duration = Duration::from_secs(300);
/// The JSON has no other mark of a target that had no address to try, so this name must not change.
const CONNECT_CHECK: &str = "connect";
/// Room for an agent's 500 targets, with several checks at each of 8 addresses.
const MAX_CHECKS: usize = 50_000;
const MAX_FINDINGS: usize = 5_000;
const MAX_LIST: usize = 32;
