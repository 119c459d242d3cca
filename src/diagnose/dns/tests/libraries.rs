//! Tests the findings on names that fail only some library, and their healthy look-alikes.

use super::*;

const SILENCE: Outcome = Err(Failure::Timeout);

fn one_target(own: &str, service: &str, pods: &str) -> Plan {
    let mut plan = plan(own, service, pods);
    plan.targets.truncate(1);
    plan
}

fn with_suffix() -> Plan {
    let mut plan = one_target("=", "o", "?");
    plan.dns.resolv_conf.search.push("corp.test".into());
    plan
}

fn alias(to: &str, outcome: Outcome) -> Outcome {
    outcome.map(|reply| Reply { alias: Some(to.into()), ..reply })
}

fn summary(run: &Run) -> &str {
    &run.report.findings[0].summary
}

#[test]
fn only_an_empty_answer_is_right_for_a_missing_family() {
    let when = |name: &'static str, outcome: Outcome| {
        let is_odd = move |question: &Question| {
            question.name.ends_with(name) && question.record == RecordType::Aaaa
        };
        run(
            &plan("=", "o", "oo"),
            except(move |question| is_odd(question).then(|| outcome.clone())),
        )
    };
    assert_eq!(when("", code(Rcode::NoError)).findings(), "");
    for rcode in [Rcode::NxDomain, Rcode::ServFail, Rcode::Refused, Rcode::NOTIMP, Rcode::FORMERR] {
        for names in ["a.cloud.test", ""] {
            let run = when(names, code(rcode));
            assert_eq!(run.findings(), "dns_aaaa_failing", "{rcode} for {names}");
            assert!(
                summary(&run).ends_with("lookups fail with musl (Alpine)"),
                "{}",
                summary(&run)
            );
        }
    }
    let silent = when("", SILENCE);
    assert_eq!(silent.findings(), "dns_aaaa_failing");
    assert!(summary(&silent).ends_with("and take 15 s with glibc, and take 10 s with Go"));
}

#[test]
fn a_suffix_is_asked_for_both_types() {
    let when = |aaaa: Outcome| {
        let is_odd = |question: &Question| {
            question.name.ends_with(".corp.test") && question.record == RecordType::Aaaa
        };
        run(&with_suffix(), except(|question| is_odd(question).then(|| aaaa.clone())))
    };
    let lone_alias = when(alias("gone.test", code(Rcode::NoError)));
    assert_eq!(lone_alias.findings(), "dns_search_suffix_failing");
    assert!(summary(&lone_alias).ends_with("lookups fail with glibc"));
    assert_eq!(when(code(Rcode::ServFail)).findings(), "(dns_search_suffix_failing)");
    assert_eq!(when(code(Rcode::NoError)).findings(), "");
    assert_eq!(when(alias("gone.test", code(Rcode::NxDomain))).findings(), "");
}

#[test]
fn autopath_and_rotating_addresses_are_no_hijack() {
    let other = IpAddr::from([192, 0, 2, 2]);
    let is_suffixed =
        |question: &Question| question.name == "a.cloud.test.default.svc.cluster.local";
    let leading_to = |name: &'static str| {
        let world = except(move |question| {
            is_suffixed(question).then(|| alias(name, record(question, other)))
        });
        run(&with_suffix(), world).findings()
    };
    assert_eq!(leading_to("a.cloud.test"), "");
    assert_eq!(leading_to("portal.corp.test"), "dns_search_hijack");

    let rotating = Run::timed(
        &with_suffix(),
        &DnsHistory::default(),
        0,
        |Query { question, attempt, .. }| {
            let is_other =
                is_suffixed(question) || (question.name == "a.cloud.test" && attempt % 2 == 1);
            (
                if is_other { record(question, other) } else { as_addressed(question) },
                Duration::ZERO,
            )
        },
    );
    assert_eq!(rotating.findings(), "");
}

#[test]
fn nameservers_may_differ_on_addresses_but_not_on_existence() {
    let plan = one_target("oo", "o", "?");
    let at = |server: SocketAddr, answer: &dyn Fn(&Question) -> Outcome| {
        run(
            &plan,
            except(|question| {
                (question.server == server && question.name == "a.cloud.test")
                    .then(|| answer(question))
            }),
        )
    };
    let [first, second] = plan.dns.resolv_conf.nameservers[..] else { unreachable!() };
    for (server, impacts) in [
        (first, "fail with glibc and Go, and fail at times with musl (Alpine)"),
        (second, "lookups fail at times with musl (Alpine)"),
    ] {
        for denial in [Rcode::NxDomain, Rcode::NoError] {
            let run = at(server, &|_| code(denial));
            assert_eq!(run.findings(), "dns_answers_disagree:a.cloud.test");
            assert!(summary(&run).ends_with(impacts), "{}", summary(&run));
        }
    }
    assert_eq!(at(second, &|question| record(question, [10, 9, 9, 9].into())).findings(), "");
    assert_eq!(at(plan.dns.service_ips[0], &|_| code(Rcode::NxDomain)).findings(), "");
}

#[test]
fn a_policy_may_withhold_what_no_workload_asks_for() {
    let allowing = |is_listed: fn(&str) -> bool, outcome: Outcome| {
        let world = except(move |question| (!is_listed(&question.name)).then(|| outcome.clone()));
        run(&one_target("=", "o", "oo"), world)
    };
    let (all_it_needs, only_the_name) =
        (|name: &str| name.starts_with("a.cloud.test"), |name: &str| name == "a.cloud.test");
    let refused = allowing(all_it_needs, code(Rcode::Refused));
    assert_eq!(refused.findings(), "");
    assert_eq!(
        refused.queries.iter().filter(|query| query.question.name.starts_with("nodeprobe")).count(),
        1
    );
    assert_eq!(allowing(all_it_needs, SILENCE).findings(), "(dns_upstream_failing)");

    let narrow = allowing(only_the_name, code(Rcode::Refused));
    assert_eq!(narrow.findings(), "dns_search_suffix_failing");
    assert!(narrow.report.findings[0].fix.to_string().contains("policy"));
    let dropping = allowing(only_the_name, SILENCE);
    assert_eq!(dropping.findings(), "dns_unreachable");
    assert!(dropping.report.findings[0].fix.to_string().contains("policy"));

    let mut as_is_first = one_target("=", "o", "oo");
    as_is_first.dns.resolv_conf.ndots = 1;
    let world = except(|question| (!only_the_name(&question.name)).then_some(SILENCE));
    let findings = run(&as_is_first, world).report.findings;
    assert!(findings.iter().all(|finding| finding.level == Level::Warning), "{findings:?}");
}

#[test]
fn a_cluster_name_needs_the_clusters_dns() {
    let mut plan = one_target("n", "o", "?");
    plan.dns.resolv_conf.search.clear();
    let asking = |plan: &Plan, name: &str| {
        let mut plan = plan.clone();
        plan.dns.names = vec![name.into()];
        run(&plan, as_addressed).findings()
    };
    assert_eq!(asking(&plan, "kubernetes.default.svc.cluster.local"), "dns_not_cluster_dns");
    assert_eq!(asking(&plan, "kubernetes.default.svc"), "dns_not_cluster_dns");
    assert_eq!(asking(&plan, "gone.default.svc"), "dns_name_not_found:gone.default.svc");
    assert_eq!(asking(&plan, "b.cloud.test"), "");
    plan.dns.configured_domain = Some("cluster.local".into());
    assert_eq!(asking(&plan, "kubernetes.default.svc.cluster.local"), "dns_not_cluster_dns");
    assert_eq!(asking(&plan, "b.cloud.test"), "(dns_not_cluster_dns)");
}
