use super::*;
use crate::{
    config::ProxyChoice,
    discover::Trusts,
    model::{
        AddressDetails, Attempt, Dial, Failure, NodeInfo, Proxy, Purpose, StepFailure,
        TargetDetails, Trust,
    },
};

/// A pod that checks the target `db`, and an agent that passes these targets.
struct Case {
    workload: Workload,
    plan: Plan,
    own_search_fails: bool,
    control: Option<Report>,
}

impl Case {
    fn new(of_agent: &[&str]) -> Self {
        let targets = of_agent.iter().map(|name| (*name).to_owned()).collect();
        let agent = Some(AgentSummary { targets, ..AgentSummary::default() });
        Self {
            workload: Workload { agent, ..Workload::default() },
            plan: Plan { targets: vec![Target::example("db")], ..Plan::default() },
            own_search_fails: false,
            control: None,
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
        let facts = Facts {
            workload: &self.workload,
            plan: &self.plan,
            environment: &environment,
            control: self.control.clone(),
            cluster_names: Vec::new(),
            own_search_fails: self.own_search_fails,
        };
        let mut report =
            Report::new(Default::default(), NodeInfo::default(), Vec::new(), vec![finding]);
        attribute(&mut report, &facts);
        report
    }

    fn blames_the_pod(&self, finding: ReportedFinding) -> bool {
        self.report(finding).findings[0].fix.owner() == Some(OWNER)
    }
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
    case.own_search_fails = true;
    assert!(case.blames_the_pod(finding));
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
    let (aliased, other) = ([10, 0, 0, 1], [10, 0, 0, 2]);
    // The pod's finding, the address from DNS, and the step that fails there.
    for (code, address, fails_at, is_blamed) in [
        (Code::TcpTimeout, other, None, true),
        (Code::TlsNameMismatch, other, None, true),
        (Code::TcpTimeout, other, Some(Step::Handshake), true),
        (Code::TlsHandshakeBlocked, other, Some(Step::Handshake), false),
        (Code::TcpTimeout, other, Some(Step::Connect), false),
        (Code::TcpTimeout, aliased, None, false),
        (Code::TcpTimeout, aliased, Some(Step::Handshake), false),
    ] {
        let mut case = Case::new(&[]);
        let name = case.plan.targets[0].name_to_resolve().unwrap().to_owned();
        case.plan.dns.hosts.insert(name.clone(), vec![aliased.into()]);
        case.workload.aliases = vec![name];
        case.control = Some(control(address.into(), fails_at));
        let finding = ReportedFinding::new(code, "").about("db");
        assert_eq!(case.blames_the_pod(finding), is_blamed, "{code} {address:?} {fails_at:?}");
    }
}

/// The check of `db` at its address from DNS.
fn control(address: IpAddr, fails_at: Option<Step>) -> Report {
    let status = if fails_at.is_some() { CheckStatus::Failure } else { CheckStatus::Ok };
    let check = Check { target: Some("db".into()), ..Check::new(Area::Node, "db", status, "") };
    let mut report = Report::new(Default::default(), NodeInfo::default(), vec![check], Vec::new());
    let address = (address, 443).into();
    let failure = fails_at.map(|step| StepFailure { step, cause: Failure::Timeout });
    let attempts =
        [(Dial::new(address, None, Purpose::Baseline), Attempt { failure, ..Attempt::default() })]
            .into();
    let addresses = [AddressDetails { address, attempts, hellos: Vec::new() }].into();
    let details = TargetDetails { name: "db".into(), success: None, resolve: None, addresses };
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
