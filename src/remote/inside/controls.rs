//! Repeats a failing check without one of the pod's settings, to see whether that is the cause.

use std::{net::IpAddr, time::Duration};

use crate::{
    check,
    model::{
        Check, CheckStatus, Code, Level, Plan, Report, ReportedFinding, ResolvConf, Step, Target,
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
    /// Whether DNS gave the target other addresses than its alias, and one took a connection. At
    /// the alias's own address, that would show only that the fault comes and goes.
    pub fn connects_elsewhere(&self, plan: &Plan, target: &Target) -> bool {
        let aliased = target.name_to_resolve().and_then(|name| plan.dns.in_hosts_file(name));
        self.without_aliases.as_ref().zip(aliased).is_some_and(|(control, aliased)| {
            let connected = connected_addresses(control, target);
            !connected.is_empty() && !connected.iter().any(|it| aliased.contains(it))
        })
    }

    /// What was still wrong afterwards with the finding's subject, and no less gravely.
    pub fn lasting(&self, finding: &ReportedFinding) -> impl Iterator<Item = &ReportedFinding> {
        let later = self.afterwards.iter().flat_map(|it| &it.findings);
        later.filter(|it| it.subject() == finding.subject() && it.level >= finding.level)
    }

    /// Whether the finding's target passed afterwards.
    pub fn has_ended(&self, finding: &ReportedFinding) -> bool {
        let later = self.afterwards.as_ref().zip(finding.target.as_deref());
        later.is_some_and(|(report, target)| has_passed(report, target))
            && self.lasting(finding).next().is_none()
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
    let is_implicated = |target: &Target| {
        let name = target.name_to_resolve();
        controls.cluster_names.iter().any(|it| Some(it.as_str()) == name)
            || controls.connects_elsewhere(plan, target)
    };
    let again = connecting_only_to(plan, is_implicated);
    if !again.targets.is_empty() || controls.own_search_fails {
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
        let mut own = report.findings.iter().filter(|it| it.target.as_ref() == Some(&target.name));
        alias_of(workload, target).is_some() && own.any(|finding| finding.level == Level::Failure)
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
    names.retain(|name| {
        let is_found =
            |it: &Check| it.target.as_ref() == Some(name) && it.status == CheckStatus::Ok;
        usual.checks.iter().any(is_found)
    });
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
    !has_fault(&check_once(&control).await)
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
