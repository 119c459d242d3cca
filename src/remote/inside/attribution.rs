//! Gives a finding to the workload's team where the pod's own spec explains it. No I/O.
//!
//! `check` cannot tell a setting of the kubelet's from one of the pod's, and so names the platform
//! or the network. The spec can, and the node's agent shows whether other pods suffer too.

use std::{net::IpAddr, sync::Arc};

use super::controls::{Controls, alias_of, cannot_connect, has_passed, unresolved};
use crate::{
    discover::Environment,
    model::{
        Area, Check, CheckKind, CheckStatus, Code, Fix, Level, Plan, Report, ReportedFinding,
        ServerRole, Target, Topic, Via, list, printable,
    },
    remote::context::{AgentSummary, Workload, with_endpoint},
};

pub struct Facts<'a> {
    pub workload: &'a Workload,
    pub plan: &'a Plan,
    pub environment: &'a Environment,
    pub controls: Controls,
}

/// A setting of the pod's that is to blame.
struct FaultySetting {
    /// Completes "this pod has".
    setting: String,
    fix: String,
}

pub fn attribute(report: &mut Report, facts: &Facts<'_>) {
    let agent = facts.workload.agent.as_ref().map(|agent| agent.in_terms_of(facts.plan));
    let mut findings = std::mem::take(&mut report.findings);
    for finding in &mut findings {
        facts.attribute(finding, report, agent.as_ref());
    }
    report.findings = findings;
    // A store that could not be copied matters only where a certificate was judged by it.
    let uses_store =
        facts.plan.targets.iter().any(|target| target.tls && !facts.uses_aws_bundle(target));
    report.checks.retain(|check| !check.is(CheckKind::CaStore) || uses_store);
    if facts.plan.targets.is_empty() {
        report.checks.push(Check::new(Area::Node, "endpoints", CheckStatus::Skipped, NO_ENDPOINT));
    }
    report.checks.extend(agent.iter().flat_map(|it| agent_lines(it, facts.plan)));
}

/// What the node's agent finds, and which targets only one of the two has checked.
fn agent_lines(agent: &AgentSummary, plan: &Plan) -> Vec<Check> {
    let failure = |(code, target): &(String, Option<String>)| match target {
        Some(target) => format!("{code} for {target}"),
        None => code.clone(),
    };
    let (status, detail) = match list(agent.failures.iter().map(failure)) {
        found if found.is_empty() => (CheckStatus::Ok, "finds no failure in what it checks".into()),
        found => (CheckStatus::Ignored, format!("it finds {found}")),
    };
    let mut lines = vec![Check::new(Area::Node, "the node's agent", status, detail)];
    let mut skipped = |name, targets: String, why| {
        if !targets.is_empty() {
            lines.push(Check::new(
                Area::Node,
                name,
                CheckStatus::Skipped,
                format!("{targets}, {why}"),
            ));
        }
    };
    let own = plan.targets.iter().map(|target| &target.name);
    let only_here = list(own.filter(|name| !agent.targets.contains(name)));
    skipped("not compared", only_here, "which the node's agent does not check");
    let only_there = agent.targets.iter().filter(|name| !plan.has_target(name));
    let only_there = list(only_there.map(|name| with_endpoint(name, agent.endpoints.get(name))));
    skipped("not tested", only_there, HOW_TO_NAME);
    lines
}

impl Facts<'_> {
    fn attribute(
        &self,
        finding: &mut ReportedFinding,
        report: &Report,
        agent: Option<&AgentSummary>,
    ) {
        let has_ended = self.controls.has_ended(finding);
        if has_ended {
            finding.evidence_mut().push(HAS_ENDED.into());
        }
        let shared = (finding.code.clone(), finding.target.clone());
        let of_names = (self.dns_policy(finding))
            .or_else(|| self.dns_config(finding, report))
            .or_else(|| self.host_alias(finding));
        // A cluster may give every pod the same proxy and CA variables, the agent included.
        if of_names.is_none() && agent.is_some_and(|agent| agent.failures.contains(&shared)) {
            finding
                .evidence_mut()
                .push("the node's agent finds the same, so other pods suffer too".into());
            return;
        }
        let faulty =
            of_names.or_else(|| self.proxy(finding, report)).or_else(|| self.ca_file(finding));
        let settings = match &faulty {
            Some(faulty) => faulty.setting.clone(),
            None => list(self.differences(finding, report)),
        };
        let is_compared = agent.is_some_and(|agent| self.is_checked_by(agent, finding));
        let node_is_fine = is_compared && agent.is_some_and(|agent| agent.failures.is_empty());
        let node = match agent {
            Some(_) if !is_compared => {
                Some("not compared with the node, whose agent does not check this")
            }
            _ => node_is_fine.then_some("the node is fine"),
        };
        let node = node.map(str::to_owned);
        let own = (!settings.is_empty()).then(|| format!("this pod has {settings}"));
        if finding.level == Level::Failure || faulty.is_some() {
            let parts: Vec<_> = node.into_iter().chain(own).collect();
            finding
                .evidence_mut()
                .extend((!parts.is_empty()).then(|| printable(&parts.join("; "))));
        }

        let has_policy = !self.workload.policies.is_empty();
        let is_untrusted = finding.is(Code::TlsUntrustedCertificate);
        let is_timeout = is_timeout(finding);
        let fix = finding.fix_mut();
        match faulty {
            Some(faulty) => *fix = Fix::new(printable(&faulty.fix), OWNER),
            None if has_ended => {}
            None if is_timeout && node_is_fine => {
                let policies = if has_policy { self.policies() } else { "a policy".to_owned() };
                let remedy = format!(
                    "The node's agent gets through, so look at what applies to this pod alone: the \
                     egress rules of {policies}, a security group for pods, or a mesh."
                );
                *fix = Fix::new(printable(&remedy), OWNER_OF_RULE);
            }
            None if is_timeout && has_policy => {
                let step = format!("Start with the egress rules of {}.", self.policies());
                fix.first_steps.insert(0, printable(&step));
            }
            None if is_untrusted && misses_a_ca_file(report) => {
                fix.first_steps.insert(0, CA_FILE_MISSED.to_owned());
            }
            None => {}
        }
    }

    /// Whether the agent would have met this fault, if it were the node's.
    fn is_checked_by(&self, agent: &AgentSummary, finding: &ReportedFinding) -> bool {
        match (&finding.target, finding.topic()) {
            (Some(target), _) => agent.targets.contains(target),
            // Nothing says that the agent uses this proxy.
            (None, Some(Topic::Proxy)) => false,
            (None, Some(Topic::Resolver | Topic::DnsTransport)) => true,
            (None, _) => self.plan.targets.iter().all(|it| agent.targets.contains(&it.name)),
        }
    }

    fn dns_policy(&self, finding: &ReportedFinding) -> Option<FaultySetting> {
        let Workload { dns_policy, host_network, .. } = self.workload;
        let setting = match (dns_policy.as_str(), host_network) {
            ("Default", _) => "`dnsPolicy: Default`",
            ("ClusterFirst", true) => "`hostNetwork` with `dnsPolicy: ClusterFirst`",
            _ => return None,
        };
        let is_explained = finding.is(Code::DnsNotClusterDns)
            || finding.is(Code::DnsWrongNameserver)
            || self.misses_a_service(finding);
        let policy = if *host_network { "ClusterFirstWithHostNet" } else { "ClusterFirst" };
        is_explained.then(|| FaultySetting {
            setting: setting.to_owned(),
            fix: format!(
                "With {setting}, a pod asks the node's resolver, not the cluster's DNS. Set \
                 `dnsPolicy: {policy}` in the pod's template."
            ),
        })
    }

    fn dns_config(&self, finding: &ReportedFinding, report: &Report) -> Option<FaultySetting> {
        let Workload { dns_policy, nameservers, searches, .. } = self.workload;
        let is_all_its_own = dns_policy == "None";
        let answers = |wanted: &dyn Fn(ServerRole, IpAddr) -> bool| -> Vec<bool> {
            let asked = report.details.dns.iter();
            let asked = asked.filter(|query| wanted(query.server.role, query.server.address.ip()));
            asked.map(|query| query.success).collect()
        };
        let is_failing = |server: &&String| {
            let is_it = |_, address| server.parse() == Ok(address);
            !self.is_service(server) && answers(&is_it).contains(&false)
        };
        let failing = list(nameservers.iter().filter(is_failing));
        // Where the Service is silent too, the pod's traffic is dropped whatever its nameserver.
        let of_service = answers(&|role, _| role == ServerRole::Service);
        let is_cut_off = !of_service.is_empty() && !of_service.contains(&true);
        let blames_server = match finding.known_code()? {
            Code::DnsNameserverFailing | Code::DnsAnswersDisagree => true,
            Code::DnsUnreachable => is_all_its_own && !is_cut_off,
            Code::DnsWrongNameserver | Code::DnsLocalCacheDown | Code::DnsNotClusterDns => {
                is_all_its_own
            }
            _ => false,
        };
        let (key, value) = if blames_server && !failing.is_empty() {
            ("nameservers", failing)
        } else if is_all_its_own
            && (finding.is(Code::DnsWrongClusterDomain) || finding.is(Code::DnsNotClusterDns))
        {
            ("searches", list(searches))
        } else if is_all_its_own
            && !self.plan.dns.resolv_conf.searches_cluster()
            && unresolved(self.plan, finding).into_iter().all(is_short)
            && self.misses_a_service(finding)
        {
            match nameservers.iter().any(|server| self.is_service(server)) {
                true => ("searches", list(searches)),
                false => ("nameservers", list(nameservers)),
            }
        } else if finding.topic() == Some(Topic::SearchList)
            && self.controls_for(finding)?.own_search_fails
        {
            ("searches", list(searches))
        } else {
            return None;
        };
        let otherwise =
            if is_all_its_own { ", or go back to `dnsPolicy: ClusterFirst`" } else { "" };
        Some(FaultySetting {
            setting: format!("`dnsConfig.{key}: [{value}]`"),
            fix: format!("Correct `dnsConfig.{key}` in the pod's template{otherwise}."),
        })
    }

    /// Whether it is the failed lookup of names that only the cluster's DNS knows.
    fn misses_a_service(&self, finding: &ReportedFinding) -> bool {
        let names = unresolved(self.plan, finding);
        let known = self.controls_for(finding).map_or(&[][..], |it| &it.cluster_names);
        !names.is_empty()
            && names.into_iter().all(|name| {
                let is_proven = known.iter().any(|it| it == name);
                is_proven || name.contains(".svc.") || name.ends_with(".svc") || !name.contains('.')
            })
    }

    /// `None` if the fault did not outlast the controls, whose passes then prove nothing.
    fn controls_for(&self, finding: &ReportedFinding) -> Option<&Controls> {
        self.controls.later(finding).any(|it| it.level >= finding.level).then_some(&self.controls)
    }

    fn is_service(&self, server: &str) -> bool {
        self.plan.dns.service_ips.iter().any(|it| server.parse() == Ok(it.ip()))
    }

    fn host_alias(&self, finding: &ReportedFinding) -> Option<FaultySetting> {
        let target = self.target_of(finding)?;
        let name = alias_of(self.workload, target)?;
        let addresses = list(self.plan.dns.in_hosts_file(name)?);
        let controls = self.controls_for(finding)?;
        let passes = controls.passes_without_alias(finding);
        let is_to_blame = controls.implicate_alias(self.plan, finding)
            && (passes || controls.later(finding).any(cannot_connect));
        let outcome = if passes { "works" } else { "accepts connections" };
        is_to_blame.then(|| FaultySetting {
            setting: format!(
                "`hostAliases` that send {name} to {addresses}; the address from DNS {outcome}"
            ),
            fix: format!(
                "Take {name} out of `hostAliases` in the pod's template, or correct its address."
            ),
        })
    }

    fn proxy(&self, finding: &ReportedFinding, report: &Report) -> Option<FaultySetting> {
        let proxy = self.plan.targets.iter().find_map(|target| match &target.via {
            Via::Proxy(proxy) if !has_passed(report, &target.name) => Some(proxy),
            _ => None,
        })?;
        let variable = proxy.source;
        let origin = self.origin_of(variable).filter(|_| finding.is(Code::ProxyUnreachable))?;
        Some(FaultySetting {
            setting: format!("{variable} from {origin}"),
            fix: format!(
                "Correct {variable} in {origin}, and recreate the pod. If {proxy} is the right \
                 address, check that the proxy is running, and that NetworkPolicy lets this pod reach it."
            ),
        })
    }

    fn ca_file(&self, finding: &ReportedFinding) -> Option<FaultySetting> {
        let target =
            self.target_of(finding).filter(|_| finding.is(Code::TlsUntrustedCertificate))?;
        let is_set = |name: &&str| self.environment.variables.get(name).is_some();
        let variable = match self.uses_aws_bundle(target) {
            true => "AWS_CA_BUNDLE",
            false => ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().find(is_set)?,
        };
        let origin = self.origin_of(variable)?;
        Some(FaultySetting {
            setting: format!("{variable} from {origin}"),
            fix: format!(
                "If the issuer is expected, add its CA to what {variable} names, or take the variable \
                 out of {origin}. If it is not, something intercepts TLS."
            ),
        })
    }

    /// What sets this pod apart and could bear on the finding, though nothing proves that it does.
    fn differences(&self, finding: &ReportedFinding, report: &Report) -> Vec<String> {
        let target = self.target_of(finding);
        let own = &report.node.nameservers;
        let mut settings = Vec::new();
        if let Some(agent) = self.workload.agent.as_ref().filter(|agent| agent.nameservers != *own)
        {
            settings.push(format!(
                "nameserver {}, and the agent {}",
                list(own),
                list(&agent.nameservers)
            ));
        }
        if let Some(name) = target.and_then(|target| alias_of(self.workload, target)) {
            settings.push(format!("{name} in its `hostAliases`"));
        }
        if let Some(Via::Proxy(proxy)) = target.map(|target| &target.via) {
            settings.extend(
                self.origin_of(proxy.source).map(|it| format!("{} from {it}", proxy.source)),
            );
        }
        if is_timeout(finding) && !self.workload.policies.is_empty() {
            settings.push(format!("its egress limited by {}", self.policies()));
        }
        settings
    }

    fn uses_aws_bundle(&self, target: &Target) -> bool {
        let Environment { variables, trusts, .. } = self.environment;
        variables.get("AWS_CA_BUNDLE").is_some() && Arc::ptr_eq(&target.trust, &trusts.aws)
    }

    fn policies(&self) -> String {
        format!("NetworkPolicy {}", list(self.workload.policies.iter().map(|it| format!("`{it}`"))))
    }

    /// `None` for a key of the config, which the pod's spec has no part in.
    fn origin_of(&self, variable: &str) -> Option<String> {
        let Workload { origins, other_origins, .. } = self.workload;
        let is_variable = variable.contains('_') && !other_origins.is_empty();
        origins.get(variable).cloned().or_else(|| is_variable.then(|| other_origins.join(" or ")))
    }

    fn target_of(&self, finding: &ReportedFinding) -> Option<&Target> {
        self.plan.target(finding.target.as_deref()?)
    }
}

/// Whether only a search list could complete it to a Service's name.
fn is_short(name: &str) -> bool {
    !name.contains(".svc.") && !name.ends_with('.')
}

/// Whether it is what dropped packets look like.
fn is_timeout(finding: &ReportedFinding) -> bool {
    [Code::TcpTimeout, Code::DnsUnreachable, Code::DnsTcpBlocked, Code::DnsUdpBlocked]
        .into_iter()
        .any(|code| finding.is(code))
}

fn misses_a_ca_file(report: &Report) -> bool {
    report
        .checks
        .iter()
        .any(|check| check.is(CheckKind::CaStore) || check.is(CheckKind::CaVariable))
}

const NO_ENDPOINT: &str = "none was checked, as the pod has no cloud identity and its node no known \
    cloud. To check its proxy, CA files and egress, name a host";
const HOW_TO_NAME: &str = "which the node's agent checks. Name the endpoints as arguments, or pass \
    the agents' file with --config";
const HAS_ENDED: &str = "it passed when checked again seconds later, with the same settings";
const OWNER: &str = "the team that runs this workload";
const OWNER_OF_RULE: &str = "the team that runs this workload, or whoever wrote that rule";
const CA_FILE_MISSED: &str = "The workload may trust this issuer: not all of its CA files could be \
    copied. Pass them with --ca-file.";

#[cfg(test)]
mod tests;
