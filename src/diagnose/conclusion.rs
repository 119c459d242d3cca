//! A round's observations to its report.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
};

use jiff::Timestamp;

use super::{
    Hints, TargetMemory, clock,
    dns::{self, DnsLog, LookedUp, Resolver},
    endpoint::{self, Visit},
    node,
    verdict::Verdict,
};
use crate::model::{
    Check, CheckStatus, Details, Finding, Level, Override, Plan, Report, Subject, Target,
    TargetDetails, Topic,
};

/// All that a round saw.
#[derive(Debug, Default)]
pub struct Observed {
    pub servers: DnsLog,
    /// Where the lookups went. `None` if no server answered.
    pub resolver: Option<Resolver>,
    pub lookups: Vec<LookedUp>,
    /// In the order of the plan's targets. `None` where there was no address to try.
    pub visits: Vec<Option<Visit>>,
    /// Spoilt attempts that were made again, and so are in no log.
    pub redone: usize,
}

impl Observed {
    fn spoilt(&self) -> usize {
        let attempts = self.visits.iter().flatten().flat_map(|visit| visit.log.observations());
        self.redone
            + attempts.filter(|(_, attempt)| attempt.is_void()).count()
            + self.servers.observations().filter(|(_, answer)| answer.is_void()).count()
            + self.lookups.iter().map(|lookup| lookup.spoilt).sum::<usize>()
    }
}

/// A round's report, and what the next round may want to know.
#[derive(Clone, Debug)]
pub struct Conclusion {
    pub report: Report,
    pub judged: BTreeSet<Subject>,
    pub failing_pods: Vec<SocketAddr>,
    /// By target name. A target that was skipped has no entry.
    pub targets: BTreeMap<String, TargetMemory>,
}

pub fn conclude(plan: &Plan, hints: &Hints, observed: &Observed, now: Timestamp) -> Conclusion {
    let mut verdict = Verdict::default();
    let dns = dns::judge(plan, hints, observed, &mut verdict);

    let visits = || plan.targets.iter().zip(&observed.visits);
    let replies: Vec<_> = visits()
        .flat_map(|(target, visit)| {
            visit.iter().flat_map(Visit::replies).map(|replies| (target.name.as_str(), replies))
        })
        .collect();
    let skew = clock::judge(&replies, &mut verdict);

    let (mut targets, mut tried) = (BTreeMap::new(), Vec::new());
    for (target, visit) in visits() {
        let Some(visit) = visit else {
            endpoint::skip(target, &mut verdict);
            tried.push(Vec::new());
            continue;
        };
        let (memory, addresses) =
            endpoint::judge(target, hints, visit, endpoint::Time { now, skew }, &mut verdict);
        targets.insert(target.name.clone(), memory);
        tried.push(addresses);
    }
    node::judge(&plan.node, now, &mut verdict);

    let Verdict { lines, findings, judged } = verdict;
    let (findings, ignored) = apply_policy(plan, findings);
    let mut checks: Vec<_> =
        lines.into_iter().map(|(check, topics)| grade(check, topics, &findings)).collect();
    let place = |name: &String| plan.targets.iter().position(|target| target.name == *name);
    checks.sort_by_cached_key(|check| (check.area, check.target.as_ref().and_then(place)));

    let spoilt = observed.spoilt();
    let details = Details {
        dns: dns.details,
        targets: plan
            .targets
            .iter()
            .zip(tried)
            .map(|(target, addresses)| TargetDetails {
                name: target.name.clone(),
                success: success(target, &checks, &findings, &judged),
                resolve: dns::time_to_resolve(target, &observed.lookups),
                addresses,
            })
            .collect(),
        ignored,
        spoilt,
        incomplete: spoilt > observed.redone && !is_complete(plan, &judged),
    };
    let mut report =
        Report { details, ..Report::new(now, plan.node.info.clone(), checks, Vec::new()) };
    report.set_findings(findings);
    Conclusion { report, judged, failing_pods: dns.failing_pods, targets }
}

/// Whether everything in the plan came to a verdict.
fn is_complete(plan: &Plan, judged: &BTreeSet<Subject>) -> bool {
    let is_judged = |target: &Target| {
        let has = |topic| judged.contains(&Subject::of(&target.name, topic));
        has(Topic::Path) && (target.request.is_none() || has(Topic::Request))
    };
    let is_looked_up = |name: &String| {
        plan.dns.in_hosts_file(name).is_some()
            || judged.contains(&Subject::node_wide(Topic::Lookup))
    };
    judged.contains(&Subject::node_wide(Topic::Resolver))
        && plan.targets.iter().all(is_judged)
        && plan.dns.names.iter().all(is_looked_up)
}

/// Applies what the plan says about each target, then the overrides. Returns kept and silenced.
fn apply_policy(plan: &Plan, findings: Vec<Finding>) -> (Vec<Finding>, Vec<Finding>) {
    let (mut kept, mut silenced) = (Vec::new(), Vec::new());
    for mut finding in findings {
        let target =
            plan.targets.iter().find(|target| finding.target.as_ref() == Some(&target.name));
        if target.is_some_and(|target| target.warn_only) {
            finding.level = Level::Warning;
        }
        if let Some(advice) = target.and_then(|target| target.advice.as_ref()) {
            finding.fix = format!("{} {advice}", finding.fix);
        }
        match Override::level_of(&finding, &plan.overrides) {
            Some(level) => kept.push(finding.at_level(level)),
            None => silenced.push(finding),
        }
    }
    (kept, silenced)
}

/// A check that did not pass is as bad as the worst finding that explains it.
fn grade(mut check: Check, topics: &[Topic], findings: &[Finding]) -> Check {
    if check.status == CheckStatus::Failure {
        let explains = |subject: Subject| {
            topics.contains(&subject.topic)
                && (subject.target.is_none()
                    || check.target.is_none()
                    || subject.target == check.target)
        };
        let explaining = findings.iter().filter(|finding| finding.subject().is_some_and(explains));
        let worst = explaining.map(|finding| finding.level).max();
        check.status = worst.map_or(CheckStatus::Ignored, CheckStatus::from);
    }
    check
}

fn success(
    target: &Target,
    checks: &[Check],
    findings: &[Finding],
    judged: &BTreeSet<Subject>,
) -> Option<bool> {
    let is_its = |name: &Option<String>| name.as_ref() == Some(&target.name);
    let failed = findings
        .iter()
        .any(|finding| is_its(&finding.target) && finding.level == Level::Failure)
        || checks.iter().any(|check| is_its(&check.target) && check.status == CheckStatus::Failure);
    (failed || judged.contains(&Subject::of(&target.name, Topic::Path))).then_some(!failed)
}
