//! Tests unusual but legal answers, and faults that occur together.

use super::*;
use crate::model::{CheckStatus, ServerRole, Subject};

/// The world, but the first `times` queries that `is_lost` picks get no answer.
fn losing(
    mut times: usize,
    is_lost: impl Fn(&Question) -> bool,
    world: impl Fn(&Question) -> Outcome,
) -> impl FnMut(&Question) -> Outcome {
    move |question| match times > 0 && is_lost(question) {
        true => {
            times -= 1;
            Err(Failure::Timeout)
        }
        false => world(question),
    }
}

fn is_cluster_query(question: &Question) -> bool {
    question.name == "kubernetes.default.svc.cluster.local"
}

fn of(name: &'static str, outcome: Outcome) -> impl Fn(&Question) -> Outcome {
    except(move |question| question.name.ends_with(name).then(|| outcome.clone()))
}

#[test]
fn the_cluster_name_may_be_of_the_other_family_or_truncated_but_not_empty() {
    let answering = |reply: &dyn Fn(&Question) -> Reply| {
        let world = except(|question| is_cluster_query(question).then(|| Ok(reply(question))));
        run(&plan("=", "o", "?"), world).findings()
    };
    let only_v6 = |question: &Question| {
        let address = (question.record == RecordType::Aaaa).then(|| "fd00::1".parse().unwrap());
        Reply { addresses: Vec::from_iter(address), ..Reply::default() }
    };
    assert_eq!(answering(&only_v6), "");
    assert_eq!(answering(&|_| Reply { truncated: true, ..Reply::default() }), "");
    assert_eq!(answering(&|_| Reply::default()), "dns_wrong_cluster_domain");
}

#[test]
fn gauges_count_the_first_try_and_forgive_a_guessed_domain() {
    let gauges = |plan: &Plan| {
        let details = run(plan, as_addressed).report.details.dns;
        let of_service =
            details.into_iter().filter(|asked| asked.server.role == ServerRole::Service);
        of_service.map(|asked| u8::from(asked.success)).take(2).collect::<Vec<_>>()
    };
    assert_eq!(gauges(&plan("o", "n", "?")), [0, 1]);
    for (service, expected) in [("n", [1, 1]), ("x", [1, 1]), ("-", [0, 0])] {
        let mut guessing = plan("o", service, "?");
        guessing.dns.resolv_conf.search.clear();
        assert_eq!(gauges(&guessing), expected, "{service}");
        assert_eq!(run(&guessing, as_addressed).findings().is_empty(), service != "-");
    }
    let lossy = run(&plan("=", "o", "?"), losing(1, is_cluster_query, as_addressed)).report;
    assert_eq!(
        (lossy.details.dns[0].success, lossy.checks[0].status),
        (false, CheckStatus::Warning)
    );
}

#[test]
fn an_address_with_two_roles_is_described_once() {
    let lines = |own| {
        let checks = run(&plan(own, "o", "?"), as_addressed).report.checks;
        checks
            .into_iter()
            .filter(|check| check.name.ends_with("UDP"))
            .map(|check| check.name)
            .collect::<Vec<_>>()
    };
    assert_eq!(lines("="), ["nameserver 10.2.0.111 (the Service) over UDP"]);
    assert_eq!(lines("o"), ["nameserver 10.1.0.111 over UDP", "DNS Service 10.2.0.111 over UDP"]);
}

#[test]
fn a_service_named_like_a_public_host_is_no_hijack_but_a_wildcard_is() {
    let found = |name: &str, suffix: &str| {
        let mut plan = plan("=", "o", "?");
        plan.targets = vec![Target::example(name)];
        let world = except(|question| match question.name.strip_prefix(name)? {
            "" => Some(record(question, TRUE_ADDRESS)),
            rest => (rest == suffix).then(|| record(question, [10, 9, 9, 9].into())),
        });
        run(&plan, world).findings()
    };
    assert_eq!(found("vault.dev", ".svc.cluster.local"), "");
    assert_eq!(found("db.shop.svc.cluster.local", ".cluster.local"), "dns_search_hijack");
    assert_eq!(found("vault.dev", ".cluster.local"), "dns_search_hijack");
    assert_eq!(found("a.vault.dev", ".svc.cluster.local"), "dns_search_hijack");
}

#[test]
fn only_a_failure_at_a_nameserver_sends_a_lookup_to_the_next() {
    let plan = plan("oo", "o", "?");
    let asks_second = |outcome: Outcome| {
        let run = run(&plan, of("b.cloud.test.cluster.local", outcome));
        let second = plan.dns.resolv_conf.nameservers[1];
        let mut questions = run.queries.iter().map(|query| &query.question);
        questions.any(|question| {
            question.server == second && question.name == "b.cloud.test.cluster.local"
        })
    };
    assert!(asks_second(code(Rcode::Refused)));
    assert!(!asks_second(code(Rcode::NxDomain)));
}

#[test]
fn an_outage_judges_no_transport_and_fails_a_target_only_through_its_own_lookup() {
    let dead = run(&plan("=", "-", "?"), as_addressed);
    assert!(!dead.judged.contains(&Subject::node_wide(Topic::DnsTransport)));
    assert_eq!(dead.report.details.targets[0].success, None);
    let no_upstream = run(&plan("=", "u", "?"), as_addressed);
    assert_eq!(no_upstream.report.details.targets[0].success, Some(false));
}

#[test]
fn an_extra_name_that_was_not_measured_leaves_the_round_incomplete() {
    let mut plan = plan("=", "o", "?");
    plan.targets.clear();
    plan.dns.names = vec!["gone.default.svc".into()];
    let starved =
        of("gone.default.svc.cluster.local", Err(Failure::Local("too many open files".into())));
    assert!(run(&plan, starved).report.details.incomplete);
}

#[test]
fn a_service_with_only_an_ipv6_address_is_found_through_the_search_list() {
    let mut plan = plan("=", "o", "?");
    plan.targets = vec![Target::example("db.shop")];
    let address: IpAddr = "fd00::1".parse().unwrap();
    let world = except(|question| {
        let addresses = Vec::from_iter((question.record == RecordType::Aaaa).then_some(address));
        (question.name == "db.shop.svc.cluster.local")
            .then(|| Ok(Reply { addresses, ..Reply::default() }))
    });
    assert_eq!(run(&plan, world).addresses(), [address]);
}

#[test]
fn the_service_is_judged_without_a_cluster_search_list_or_on_the_hosts_network() {
    let mut plan = plan("o", "-", "?");
    plan.targets = vec![Target::example("192.0.2.1")];
    plan.dns.resolv_conf.search.clear();
    assert_eq!(run(&plan, as_addressed).findings(), "(dns_service_bypassed)");
    plan.dns.resolv_conf.nameservers.clone_from(&plan.dns.service_ips);
    assert_eq!(run(&plan, as_addressed).findings(), "dns_unreachable");

    let mut plan = super::plan("-", "o", "?");
    plan.node.info.network = Some(Network::Host);
    assert_eq!(run(&plan, as_addressed).findings(), "dns_wrong_nameserver");
}

#[test]
fn a_service_with_no_route_in_any_family_is_not_left_out() {
    let mut plan = plan("o", "", "?");
    plan.dns.service_ips.push("[fd00::a]:53".parse().unwrap());
    assert_eq!(run(&plan, as_addressed).findings(), "(dns_service_bypassed)");
}

#[test]
fn a_check_is_graded_by_its_own_targets_finding() {
    let mut plan = plan("=", "o", "?");
    plan.targets[0].warn_only = true;
    let checks = run(&plan, of("cloud.test", code(Rcode::NxDomain))).report.checks;
    let lookups = checks.iter().filter(|check| check.name.starts_with("resolve"));
    assert_eq!(
        lookups.map(|check| check.status).collect::<Vec<_>>(),
        [CheckStatus::Warning, CheckStatus::Failure]
    );
}

#[test]
fn with_no_name_to_look_up_a_pods_own_nameserver_is_still_asked() {
    let without_names = |own| {
        let mut plan = Plan { targets: Vec::new(), ..plan(own, "o", "?") };
        plan.dns.resolv_conf.search.clear();
        plan
    };
    for (own, findings) in [("-", "dns_wrong_nameserver"), ("r", "dns_wrong_nameserver")] {
        assert_eq!(run(&without_names(own), as_addressed).findings(), findings);
    }
    for own in ["=", "o", "n", "x"] {
        assert_eq!(run(&without_names(own), as_addressed).findings(), "", "{own}");
    }
    let with_a_silent_upstream = |question: &Question| {
        let is_own = question.server == server([10, 1], 0, 'n');
        match is_own && question.name != "localhost" {
            true => Err(Failure::Timeout),
            false => as_addressed(question),
        }
    };
    assert_eq!(run(&without_names("n"), with_a_silent_upstream).findings(), "");

    let mut on_the_host = without_names("-");
    on_the_host.node.info.network = Some(Network::Host);
    let report = run(&on_the_host, as_addressed).report;
    assert_eq!(report.findings[0].code, "dns_unreachable");
    assert!(report.findings[0].fix.to_string().contains("the node's resolv.conf"));
}
