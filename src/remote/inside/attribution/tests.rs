use super::*;
use crate::{
    config::ProxyChoice,
    discover::Trusts,
    model::{
        AddressDetails, Attempt, Dial, Failure, NodeInfo, Proxy, Purpose, Step, StepFailure,
        TargetDetails, Trust,
    },
};

/// A pod that checks the target `db`, and an agent that passes these targets.
struct Case {
    workload: Workload,
    plan: Plan,
    controls: Controls,
}

impl Case {
    fn new(of_agent: &[&str]) -> Self {
        let targets = of_agent.iter().map(|name| (*name).to_owned()).collect();
        let agent = Some(AgentSummary { targets, ..AgentSummary::default() });
        Self {
            workload: Workload { agent, ..Workload::default() },
            plan: Plan { targets: vec![Target::example("db")], ..Plan::default() },
            controls: Controls::default(),
        }
    }

    fn report(&self, finding: ReportedFinding) -> Report {
        let environment = Environment {
            resolv_conf: Default::default(),
            hosts: Arc::default(),
            variables: Arc::default(),
            trusts: Arc::new(Trusts::from(Trust::nothing())),
            cluster: None,
            today: Default::default(),
        };
        // Unless the case says otherwise, the fault lasts.
        let afterwards = self.controls.afterwards.clone().or(Some(finding_only(finding.clone())));
        let facts = Facts {
            workload: &self.workload,
            plan: &self.plan,
            environment: &environment,
            controls: Controls { afterwards, ..self.controls.clone() },
        };
        let mut report = finding_only(finding);
        attribute(&mut report, &facts);
        report
    }

    fn blames_the_pod(&self, finding: ReportedFinding) -> bool {
        self.report(finding).findings[0].fix.owner() == Some(OWNER)
    }
}

fn finding_only(finding: ReportedFinding) -> Report {
    Report::new(Default::default(), NodeInfo::default(), Vec::new(), vec![finding])
}

#[test]
fn the_node_is_fine_only_in_what_its_agent_checks() {
    let of_db = ReportedFinding::new(Code::TcpTimeout, "").about("db");
    let node_wide = |code| ReportedFinding::new(code, "");
    for (finding, of_agent, is_fine) in [
        (of_db.clone(), "db", true),
        (of_db, "sts", false),
        (node_wide(Code::DnsUnreachable), "sts", true),
        (node_wide(Code::DnsUpstreamFailing), "db", true),
        (node_wide(Code::DnsUpstreamFailing), "sts", false),
        (node_wide(Code::ProxyUnreachable), "db", false),
    ] {
        let report = Case::new(&[of_agent]).report(finding);
        let ReportedFinding { code, evidence, fix, .. } = &report.findings[0];
        let expected = if is_fine { "the node is fine" } else { "not compared" };
        assert!(evidence[0].starts_with(expected), "{code} {of_agent}: {evidence:?}");
        assert!(is_fine || fix.owner() != Some(OWNER), "{code}");
    }
}

#[test]
fn lists_the_targets_that_only_one_side_checks() {
    let skipped = |of_agent| {
        let lines = Case::new(of_agent).report(ReportedFinding::new(Code::DnsSlow, "")).checks;
        let lines = lines.into_iter().filter(|line| line.status == CheckStatus::Skipped);
        list(lines.map(|it| format!("{} {}", it.name, it.detail.split(',').next().unwrap())))
    };
    assert_eq!(skipped(&["db"]), "");
    assert_eq!(skipped(&["sts"]), "not compared db, not tested sts");
}

#[test]
fn a_target_is_compared_by_its_endpoint_whatever_the_agent_calls_it() {
    let mut case = Case::new(&["own", "other"]);
    let agent = case.workload.agent.as_mut().unwrap();
    let endpoint = case.plan.targets[0].host_header();
    agent.endpoints = [("own".into(), endpoint), ("other".into(), "b.test:8443".into())].into();
    agent.failures.push((Code::TcpTimeout.to_string(), Some("own".into())));
    let report = case.report(ReportedFinding::new(Code::TcpTimeout, "").about("db"));
    assert!(report.findings[0].evidence[0].contains("finds the same"));
    let [.., of_agent, untested] = &report.checks[..] else { panic!("{:?}", report.checks) };
    assert_eq!(of_agent.detail, "it finds tcp_timeout for db");
    assert!(untested.detail.starts_with("other (b.test:8443), which"), "{}", untested.detail);
}

#[test]
fn a_search_domain_is_the_pods_fault_only_if_the_fault_goes_without_it() {
    let finding = ReportedFinding::new(Code::DnsSearchSuffixFailing, "corp.example.com fails");
    let mut case = Case::new(&[]);
    case.workload.searches = vec!["example.com".to_owned()];
    assert!(!case.workload.adds_search_domain("corp.example.com"));
    assert!(!case.blames_the_pod(finding.clone()));
    case.controls.own_search_fails = true;
    assert!(case.blames_the_pod(finding));
}

#[test]
fn a_name_that_the_cluster_resolves_blames_the_dns_policy_only_while_the_lookup_fails() {
    let finding = || ReportedFinding::new(Code::DnsUpstreamFailing, "");
    let mut case = Case::new(&[]);
    case.plan.targets = vec![Target::example("db.shop")];
    case.workload.dns_policy = "Default".to_owned();
    assert!(!case.blames_the_pod(finding()));
    case.controls.cluster_names = vec!["db.shop".to_owned()];
    assert!(case.blames_the_pod(finding()));
    case.controls.afterwards = Some(check_of_db(ALIASED, None));
    assert!(!case.blames_the_pod(finding()));
}

#[test]
fn a_dead_proxy_is_the_pods_fault_only_if_its_spec_sets_it_and_the_agent_works() {
    let finding = || ReportedFinding::new(Code::ProxyUnreachable, "");
    let mut case = Case::new(&["db"]);
    let Ok(ProxyChoice(Via::Proxy(proxy))) = "p:3128".parse() else { unreachable!() };
    case.plan.targets[0].via = Via::Proxy(Proxy { source: "HTTPS_PROXY", ..proxy });
    assert!(!case.blames_the_pod(finding()));
    case.workload.origins.insert("HTTPS_PROXY".into(), "the Secret `proxy`".into());
    assert!(case.blames_the_pod(finding()));
    case.workload.agent.as_mut().unwrap().failures.push((finding().code, None));
    assert!(!case.blames_the_pod(finding()));
}

#[test]
fn an_alias_is_to_blame_only_if_another_address_from_dns_gets_further() {
    // The pod's finding, the address from DNS, and the step that fails there.
    for (code, address, fails_at, is_blamed) in [
        (Code::TcpTimeout, FROM_DNS, None, true),
        (Code::TlsNameMismatch, FROM_DNS, None, true),
        (Code::TcpTimeout, FROM_DNS, Some(Step::Handshake), true),
        (Code::TlsHandshakeBlocked, FROM_DNS, Some(Step::Handshake), false),
        (Code::TcpTimeout, FROM_DNS, Some(Step::Connect), false),
        (Code::TcpTimeout, ALIASED, None, false),
        (Code::TcpTimeout, ALIASED, Some(Step::Handshake), false),
    ] {
        let case = with_alias(check_of_db(address, fails_at));
        let finding = ReportedFinding::new(code, "").about("db");
        assert_eq!(case.blames_the_pod(finding), is_blamed, "{code} {address:?} {fails_at:?}");
    }
}

#[test]
fn an_alias_is_to_blame_only_if_its_own_fault_lasts() {
    let of = |target, code| ReportedFinding::new(code, "").about(target);
    let mut warning = of("db", Code::TcpTimeout);
    warning.level = Level::Warning;
    // What is found afterwards, and the step that fails at the address from DNS.
    for (later, fails_at, is_blamed) in [
        (of("db", Code::TcpRefused), Some(Step::Handshake), true),
        (of("db", Code::TlsHandshakeBlocked), None, true),
        (of("db", Code::TlsHandshakeBlocked), Some(Step::Handshake), false),
        (of("other", Code::TcpTimeout), None, false),
        (warning, None, false),
    ] {
        let mut case = with_alias(check_of_db(FROM_DNS, fails_at));
        case.controls.afterwards = Some(finding_only(later.clone()));
        let blames = case.blames_the_pod(of("db", Code::TcpTimeout));
        assert_eq!(blames, is_blamed, "{later:?} {fails_at:?}");
    }
}

#[test]
fn a_fault_that_has_ended_is_not_put_down_to_the_pods_egress_rules() {
    let finding = ReportedFinding::new(Code::TcpTimeout, "").about("db");
    let mut case = with_alias(check_of_db(FROM_DNS, None));
    case.controls.afterwards = Some(check_of_db(ALIASED, None));
    let judged = &case.report(finding.clone()).findings[0];
    assert_eq!(judged.evidence[0], HAS_ENDED);
    assert!(judged.evidence[1].contains("in its `hostAliases`"), "{judged:?}");
    assert_eq!(judged.fix, finding.fix);

    let mut loss = ReportedFinding::new(Code::IntermittentFailure, "").about("db");
    loss.level = Level::Warning;
    case.controls.afterwards.as_mut().unwrap().findings.push(loss);
    assert_ne!(case.report(finding).findings[0].evidence[0], HAS_ENDED);
}

const ALIASED: [u8; 4] = [10, 0, 0, 1];
const FROM_DNS: [u8; 4] = [10, 0, 0, 2];

/// The pod has `db` in its `hostAliases`, and the agent passes it.
fn with_alias(without_aliases: Report) -> Case {
    let mut case = Case::new(&["db"]);
    let name = case.plan.targets[0].name_to_resolve().unwrap().to_owned();
    case.plan.dns.hosts.insert(name.clone(), vec![ALIASED.into()]);
    case.workload.aliases = vec![name];
    case.controls.without_aliases = Some(without_aliases);
    case
}

fn check_of_db(address: [u8; 4], fails_at: Option<Step>) -> Report {
    let status = if fails_at.is_some() { CheckStatus::Failure } else { CheckStatus::Ok };
    let check = Check { target: Some("db".into()), ..Check::new(Area::Node, "db", status, "") };
    let mut report = Report::new(Default::default(), NodeInfo::default(), vec![check], Vec::new());
    let address = (address, 443).into();
    let failure = fails_at.map(|step| StepFailure { step, cause: Failure::Timeout });
    let attempts =
        [(Dial::new(address, None, Purpose::Baseline), Attempt { failure, ..Attempt::default() })]
            .into();
    let addresses = [AddressDetails { address, attempts, hellos: Vec::new() }].into();
    let success = Some(fails_at.is_none());
    let details = TargetDetails { name: "db".into(), success, resolve: None, addresses };
    report.details.targets.push(details);
    report
}

#[test]
fn a_dns_policy_is_to_blame_where_it_bypasses_the_clusters_dns() {
    for (policy, host_network, is_blamed) in [
        ("Default", false, true),
        ("ClusterFirst", true, true),
        ("ClusterFirst", false, false),
        ("ClusterFirstWithHostNet", true, false),
    ] {
        let mut case = Case::new(&[]);
        (case.workload.dns_policy, case.workload.host_network) = (policy.into(), host_network);
        let finding = ReportedFinding::new(Code::DnsNameNotFound, "").about("db");
        assert_eq!(case.blames_the_pod(finding), is_blamed, "{policy} {host_network}");
    }
}
