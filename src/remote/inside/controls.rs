//! Repeats a failing check without one of the pod's settings, to see whether that is the cause.

use std::{net::IpAddr, time::Duration};

use crate::{
    check,
    model::{
        CheckStatus, Code, Level, Plan, Report, ReportedFinding, ResolvConf, Status, Step, Target,
        Topic,
    },
    remote::context::Workload,
};

/// How the check fared without each of the pod's settings that could explain a failure.
#[derive(Clone, Default)]
pub struct Controls {
    /// The failing targets in `hostAliases`, checked without it.
    pub without_aliases: Option<Report>,
    /// The failing names that the cluster's DNS and search list resolve.
    pub cluster_names: Vec<String>,
    /// Whether the search list works without the domains in `dnsConfig`.
    pub own_search_fails: bool,
    /// What those implicate, checked once more with all of the pod's settings.
    pub afterwards: Option<Report>,
}

impl Controls {
    /// Whether the finding's target gets further at its addresses from DNS than at its alias.
    pub fn implicate_alias(&self, plan: &Plan, finding: &ReportedFinding) -> bool {
        let connects_elsewhere = || {
            let target = plan.target(finding.target.as_deref()?)?;
            let aliased = plan.dns.in_hosts_file(target.name_to_resolve()?)?;
            let connected = connected_addresses(self.without_aliases.as_ref()?, target);
            // At the alias's own address, a pass shows only that the fault comes and goes.
            Some(!connected.is_empty() && !connected.iter().any(|it| aliased.contains(it)))
        };
        // Another fault may lie beyond this one, so a connection is proof enough.
        finding.level == Level::Failure
            && connects_elsewhere() == Some(true)
            && (self.passes_without_alias(finding) || cannot_connect(finding))
    }

    pub fn passes_without_alias(&self, finding: &ReportedFinding) -> bool {
        let control = self.without_aliases.iter().filter(|it| it.status != Status::Unknown);
        let checks = control.flat_map(|it| &it.checks);
        let mut checks = checks.filter(|it| it.target == finding.target).peekable();
        checks.peek().is_some()
            && checks.all(|it| !matches!(it.status, CheckStatus::Failure | CheckStatus::Skipped))
    }

    /// What was still wrong afterwards with the finding's subject.
    pub fn later(&self, finding: &ReportedFinding) -> impl Iterator<Item = &ReportedFinding> {
        let later = self.afterwards.iter().flat_map(|it| &it.findings);
        later.filter(|it| it.subject() == finding.subject())
    }

    /// Whether the finding's target passed afterwards, without so much as a warning.
    pub fn has_ended(&self, finding: &ReportedFinding) -> bool {
        let later = self.afterwards.as_ref().zip(finding.target.as_deref());
        later.is_some_and(|(report, target)| has_passed(report, target))
            && self.later(finding).next().is_none()
    }
}

pub async fn run(workload: &Workload, plan: &Plan, report: &Report) -> Controls {
    let mut controls = Controls {
        without_aliases: without_aliases(workload, plan, report).await,
        cluster_names: known_to_the_cluster(plan, report).await,
        own_search_fails: own_search_fails(workload, plan, report).await,
        afterwards: None,
    };
    // A control also passes if the fault has ended meanwhile, so the pod's own settings run again.
    let is_implicated = |finding: &ReportedFinding| {
        let is_known = |name| controls.cluster_names.iter().any(|it| it == name);
        controls.implicate_alias(plan, finding)
            || unresolved(plan, finding).into_iter().any(is_known)
    };
    if controls.own_search_fails || report.findings.iter().any(is_implicated) {
        let again = connecting_only_to(plan, |it| findings_of(report, it).any(is_implicated));
        controls.afterwards = Some(check_once(&again).await);
    }
    controls
}

/// The other targets' names are only looked up, as a proxy or a server may count failed logins.
fn connecting_only_to(plan: &Plan, is_kept: impl Fn(&Target) -> bool) -> Plan {
    let mut narrowed = plan.clone();
    narrowed.targets.retain(is_kept);
    let kept = narrowed.names_to_resolve();
    let others = plan.names_to_resolve().into_iter().filter(|name| !kept.contains(name));
    let others = Vec::from_iter(others.map(str::to_owned));
    narrowed.dns.names.extend(others);
    narrowed
}

/// Checks the failing targets that `hostAliases` names at their addresses from DNS.
async fn without_aliases(workload: &Workload, plan: &Plan, report: &Report) -> Option<Report> {
    let mut control = plan.clone();
    control.targets.retain(|target| {
        alias_of(workload, target).is_some()
            && findings_of(report, target).any(|finding| finding.level == Level::Failure)
    });
    if control.targets.is_empty() {
        return None;
    }
    control.dns.hosts.clear();
    Some(check_once(&control).await)
}

/// Looks failing names such as `db.shop` up again, as a pod with the usual DNS settings would.
async fn known_to_the_cluster(plan: &Plan, report: &Report) -> Vec<String> {
    let names = report.findings.iter().flat_map(|finding| unresolved(plan, finding));
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    let dns = &plan.dns;
    if names.is_empty() || dns.resolv_conf.searches_cluster() || dns.service_ips.is_empty() {
        return Vec::new();
    }
    let mut control = Plan { targets: Vec::new(), ..plan.clone() };
    control.dns.names.clone_from(&names);
    control.dns.resolv_conf = ResolvConf {
        nameservers: dns.service_ips.clone(),
        search: vec![format!("svc.{}", dns.pod_cluster_domain().unwrap_or("cluster.local"))],
        ndots: 5,
        ..ResolvConf::default()
    };
    let usual = check_once(&control).await;
    names.retain(|name| resolves(&usual, name));
    names
}

/// Whether a fault of the search list goes away without the domains that the pod's spec adds.
async fn own_search_fails(workload: &Workload, plan: &Plan, report: &Report) -> bool {
    let has_fault = |report: &Report| {
        report.findings.iter().any(|finding| finding.topic() == Some(Topic::SearchList))
    };
    if workload.searches.is_empty() || !has_fault(report) {
        return false;
    }
    let mut control = connecting_only_to(plan, |_| false);
    control.dns.resolv_conf.search.retain(|domain| !workload.adds_search_domain(domain));
    let without = check_once(&control).await;
    // A name that needs those domains is now not found, which hides the faults of the others.
    let failed = Vec::from_iter(report.findings.iter().flat_map(|it| unresolved(plan, it)));
    let is_no_worse = |name| resolves(&without, name) || failed.contains(&name);
    !has_fault(&without) && plan.names_to_resolve().into_iter().all(is_no_worse)
}

/// The name in `hostAliases` that the target is reached by.
pub fn alias_of<'a>(workload: &Workload, target: &'a Target) -> Option<&'a str> {
    let name = target.name_to_resolve()?.trim_end_matches('.');
    workload.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name)).then_some(name)
}

/// The targets' names that this finding says cannot be looked up.
pub fn unresolved<'a>(plan: &'a Plan, finding: &ReportedFinding) -> Vec<&'a str> {
    let is_meant = |target: &&Target| match &finding.target {
        Some(name) => *name == target.name && finding.topic() == Some(Topic::Lookup),
        None => finding.is(Code::DnsUpstreamFailing),
    };
    plan.targets.iter().filter(is_meant).filter_map(Target::name_to_resolve).collect()
}

pub fn cannot_connect(finding: &ReportedFinding) -> bool {
    [Code::TcpTimeout, Code::TcpRefused, Code::TcpUnreachable].into_iter().any(|it| finding.is(it))
}

fn findings_of<'a>(
    report: &'a Report,
    target: &Target,
) -> impl Iterator<Item = &'a ReportedFinding> {
    report.findings.iter().filter(|it| it.target.as_ref() == Some(&target.name))
}

/// For a name that the plan only looks up.
fn resolves(report: &Report, name: &str) -> bool {
    let name = Some(name.trim_end_matches('.'));
    report.checks.iter().any(|it| it.target.as_deref() == name && it.status == CheckStatus::Ok)
}

pub fn has_passed(report: &Report, target: &str) -> bool {
    report.details.targets.iter().any(|it| it.name == target && it.success == Some(true))
}

fn connected_addresses(report: &Report, target: &Target) -> Vec<IpAddr> {
    let own = report.details.targets.iter().filter(|it| it.name == target.name);
    let attempts = own.flat_map(|it| &*it.addresses).flat_map(|it| &it.attempts);
    let connected = attempts.filter(|(_, attempt)| attempt.failure_at(Step::Connect).is_none());
    connected.map(|(dial, _)| dial.address.ip()).collect()
}

pub async fn check_once(plan: &Plan) -> Report {
    check::until_healthy(|| plan.clone(), false, Duration::ZERO, |_| ()).await
}
