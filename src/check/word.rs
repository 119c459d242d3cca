//! Holds one monitor's result for a round, with the overrides applied.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use jiff::Timestamp;

use super::policy;
use crate::{
    diagnose::{
        Verdict, dns,
        endpoint::{self, Connections, HistoryUpdate, ProbePlanner, TargetHistory, Time},
    },
    model::{
        Cause, Check, ClientResult, Diagnosed, DnsDetails, Plan, Subject, Target, TargetDetails,
        Topic,
    },
    report::wording,
};

/// What a monitor watches. A report has them in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watched {
    Dns,
    Target(String),
    Node,
}

impl Watched {
    pub fn all_in(plan: &Plan) -> impl Iterator<Item = Self> {
        let targets = plan.targets.iter().map(|target| Self::Target(target.name.clone()));
        [Self::Dns].into_iter().chain(targets).chain([Self::Node])
    }
}

#[derive(Debug)]
pub struct Word {
    /// When its round began.
    pub began: Option<Timestamp>,
    /// Each with the topics whose findings explain it.
    pub lines: Vec<(Check, &'static [Topic])>,
    /// Shared with the tracker and the board, as hundreds of targets may have one each.
    pub findings: Vec<Rc<Diagnosed>>,
    /// Findings that an override silenced.
    pub ignored: Vec<Diagnosed>,
    pub judged: BTreeSet<Subject>,
    pub facts: Facts,
    pub clients: Vec<Arc<ClientResult>>,
    /// Attempts that the probe's own limits spoilt, those that were made again included.
    pub spoilt: usize,
    /// Some of them stayed spoilt.
    pub has_gaps: bool,
    /// All that the monitor was asked to check came to a verdict.
    pub is_whole: bool,
    /// A target that must be blocked met nothing but silence.
    pub rests_on_silence: bool,
}

/// The raw observations that the metrics are made from.
#[derive(Debug)]
pub enum Facts {
    Dns(Vec<DnsDetails>),
    Target(TargetDetails),
    Node,
}

impl Word {
    pub fn of_dns(mut judged: dns::Judged, observed: &dns::Observed, plan: &Plan) -> Self {
        for finding in &mut judged.verdict.causes {
            if let Cause::Dns(cause) = &finding.cause {
                finding.leads = wording::dns_leads(cause).into();
            }
        }
        let word = Self::new(judged.verdict, Facts::Dns(judged.details), plan);
        Self { is_whole: judged.is_whole, ..word.with_spoilt(observed.spoilt()) }
    }

    pub fn of_target(
        target: &Target,
        history: &TargetHistory,
        connections: &Connections,
        time: Time,
        plan: &Plan,
    ) -> (Self, HistoryUpdate) {
        let mut verdict = Verdict::default();
        let planner = ProbePlanner {
            target,
            addresses: &connections.addresses,
            history,
            timeout: plan.timeout,
        };
        let (update, addresses) = endpoint::judge(&planner, &connections.log, time, &mut verdict);
        let has = |topic| verdict.judged.contains(&Subject::of(&target.name, topic));
        let is_whole = has(Topic::Path) && (target.request.is_none() || has(Topic::Request));
        let spoilt =
            connections.log.observations().filter(|(_, attempt)| attempt.is_void()).count();
        let details = TargetDetails { addresses: addresses.into(), ..unchecked(target) };
        let word = Self::new(verdict, Facts::Target(details), plan);
        (Self { is_whole, ..word.with_spoilt(spoilt) }, update)
    }

    /// For a target that had no address to try.
    pub fn of_skipped(target: &Target, plan: &Plan) -> Self {
        let mut verdict = Verdict::default();
        endpoint::skip(target, &mut verdict);
        Self { is_whole: false, ..Self::new(verdict, Facts::Target(unchecked(target)), plan) }
    }

    pub(super) fn new(verdict: Verdict, facts: Facts, plan: &Plan) -> Self {
        let Verdict { mut lines, causes, judged } = verdict;
        lines.shrink_to_fit();
        let (findings, ignored) = policy::apply(plan, causes);
        Self {
            began: None,
            lines,
            findings: findings.into_iter().map(Rc::new).collect(),
            ignored,
            judged,
            facts,
            clients: Vec::new(),
            spoilt: 0,
            has_gaps: false,
            is_whole: true,
            rests_on_silence: false,
        }
    }

    /// Takes in the verdict of a later inquiry into the same subject.
    pub(super) fn add(&mut self, verdict: Verdict, plan: &Plan) {
        let later = Self::new(verdict, Facts::Node, plan);
        self.findings.extend(later.findings);
        self.ignored.extend(later.ignored);
        self.judged.extend(later.judged);
    }

    pub fn watched(&self) -> Watched {
        match &self.facts {
            Facts::Dns(_) => Watched::Dns,
            Facts::Target(details) => Watched::Target(details.name.clone()),
            Facts::Node => Watched::Node,
        }
    }

    pub(super) fn with_spoilt(self, spoilt: usize) -> Self {
        Self { spoilt, has_gaps: spoilt > 0, ..self }
    }
}

fn unchecked(target: &Target) -> TargetDetails {
    TargetDetails {
        name: target.name.clone(),
        success: None,
        resolve: None,
        addresses: Arc::new([]),
    }
}
