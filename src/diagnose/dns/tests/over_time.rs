//! Tests faults that strike by chance, and what an agent makes of them round after round.

use std::collections::BTreeMap;

use super::*;

/// How often each set of findings comes up in a hundred checks.
fn odds(
    plan: &Plan,
    world: impl Fn(&Query, &mut fastrand::Rng) -> Outcome,
) -> BTreeMap<String, usize> {
    let mut odds = BTreeMap::new();
    for seed in 0..100 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let run = Run::timed(plan, &DnsHistory::default(), seed, |query| {
            (world(query, &mut dice), Duration::ZERO)
        });
        *odds.entry(run.findings()).or_default() += 1;
    }
    odds
}

#[track_caller]
fn assert_mostly(odds: &BTreeMap<String, usize>, findings: &str, times: usize) {
    assert!(odds.get(findings).is_some_and(|seen| *seen >= times), "{odds:?}");
}

fn is_outside(query: &Query) -> bool {
    query.question.name.ends_with("cloud.test")
}

fn unless(fails: bool, failure: Outcome, query: &Query) -> Outcome {
    if fails { failure } else { as_addressed(&query.question) }
}

#[test]
fn packet_loss_is_never_blamed_on_a_name_a_suffix_or_a_pod() {
    // 15% each way.
    let lossy = |query: &Query, dice: &mut fastrand::Rng| {
        unless(
            query.question.transport == Transport::Udp && dice.u8(..100) < 28,
            Err(Failure::Timeout),
            query,
        )
    };
    assert_mostly(&odds(&plan("=", "o", "oo"), lossy), "intermittent_failure", 100);
}

#[test]
fn the_conntrack_race_is_found_and_then_kept_in_sight() {
    let racing = |query: &Query, dice: &mut fastrand::Rng| {
        let is_second = query.manner == Manner::Paired && query.question.record == RecordType::Aaaa;
        unless(is_second && dice.u8(..100) < 5, Err(Failure::Timeout), query)
    };
    let plan = plan("=", "o", "?");
    let odds = odds(&plan, racing);
    assert!(
        odds.keys().all(|found| found.is_empty() || found.contains("intermittent_failure")),
        "{odds:?}"
    );
    assert_mostly(&odds, "intermittent_failure", 70);

    let (mut history, mut dice, mut good_streak) =
        (DnsHistory::default(), fastrand::Rng::with_seed(1), 0);
    for round in 0..50 {
        let run =
            Run::timed(&plan, &history, 0, |query| (racing(query, &mut dice), Duration::ZERO));
        good_streak = if run.findings().is_empty() { good_streak + 1 } else { 0 };
        assert!(good_streak < 3, "it would be cleared in round {round}");
        history = run.history;
    }
}

#[test]
fn a_shared_upstream_is_told_from_one_replicas() {
    let mut plan = plan("=", "o", "oo");
    plan.targets.truncate(1);
    let [service, bad_pod] = [plan.dns.service_ips[0], plan.dns.pods.addresses()[1]];
    for failure in [code(Rcode::ServFail), Err(Failure::Timeout)] {
        let shared = |query: &Query, dice: &mut fastrand::Rng| {
            unless(is_outside(query) && dice.bool(), failure.clone(), query)
        };
        assert_mostly(&odds(&plan, shared), "dns_upstream_failing", 90);
    }
    let reaches_bad_pod = |query: &Query, dice: &mut fastrand::Rng| {
        query.question.server == bad_pod || (query.question.server == service && dice.bool())
    };
    let cut_off = |query: &Query, dice: &mut fastrand::Rng| {
        unless(is_outside(query) && reaches_bad_pod(query, dice), code(Rcode::ServFail), query)
    };
    assert_mostly(&odds(&plan, cut_off), "dns_replica_failing", 100);
    // The other pod was lucky once, and has the name in its cache.
    let pinned = |query: &Query, dice: &mut fastrand::Rng| {
        let is_cached = query.question.name == "a.cloud.test";
        unless(
            is_outside(query) && if is_cached { reaches_bad_pod(query, dice) } else { dice.bool() },
            code(Rcode::ServFail),
            query,
        )
    };
    assert_mostly(&odds(&plan, pinned), "dns_upstream_failing", 97);
}

#[test]
fn uncached_names_show_what_a_cache_hides() {
    let plan = plan("=", "o", "oo");
    let is_uncached = |query: &Query| query.question.name.starts_with("nodeprobe");
    let stale = |query: &Query, _: &mut fastrand::Rng| {
        unless(is_uncached(query), code(Rcode::ServFail), query)
    };
    assert_mostly(&odds(&plan, stale), "(dns_upstream_failing)", 100);
    let one_pod = |query: &Query, dice: &mut fastrand::Rng| {
        let is_bad = query.question.server == plan.dns.pods.addresses()[1] && dice.u8(..100) < 80;
        unless(is_uncached(query) && is_bad, Err(Failure::Timeout), query)
    };
    assert_mostly(&odds(&plan, one_pod), "(dns_replica_failing)", 90);
}

#[test]
fn a_name_that_half_of_the_answers_deny_is_not_called_misspelt() {
    let split = |query: &Query, dice: &mut fastrand::Rng| {
        unless(query.question.name == "b.cloud.test" && dice.bool(), code(Rcode::NxDomain), query)
    };
    assert_mostly(&odds(&plan("=", "o", "oo"), split), "dns_answers_disagree:b.cloud.test", 96);
}

#[test]
fn the_agent_asks_the_dear_questions_seldom_unless_they_found_something() {
    let plan = plan("=", "o", "oo");
    let rounds = |world: &dyn Fn(&Query) -> Outcome, is_dear: fn(&Query) -> bool| {
        let mut history = DnsHistory::default();
        let round = |_| {
            let run = Run::timed(&plan, &history, 0, |query| (world(query), Duration::ZERO));
            let letter = match (run.queries.iter().any(is_dear), run.findings().is_empty()) {
                (true, true) => 'a',
                (true, false) => 'F',
                (false, true) => '.',
                (false, false) => 'f',
            };
            history = run.history;
            letter
        };
        (0..10).map(round).collect::<String>()
    };
    let is_edns = |query: &Query| query.manner == Manner::Edns;
    let is_uncached = |query: &Query| query.question.name.starts_with("nodeprobe");
    let failing = |is_odd: fn(&Query) -> bool| {
        move |query: &Query| unless(is_odd(query), code(Rcode::ServFail), query)
    };
    assert_eq!(rounds(&failing(|_| false), is_edns), "a.......a.");
    assert_eq!(rounds(&failing(|_| false), is_uncached), "a.......a.");
    assert_eq!(rounds(&failing(is_edns), is_edns), "FFFFFFFFFF");
    assert_eq!(rounds(&failing(is_uncached), is_uncached), "FFFFffffFf");
}

#[test]
fn a_name_that_moves_to_the_hosts_file_leaves_no_finding_standing() {
    let mut plan = plan("=", "o", "?");
    plan.dns.names = vec!["extra.test.".into()];
    for name in ["a.cloud.test", "b.cloud.test", "extra.test"] {
        plan.dns.hosts.insert(name.into(), vec![TRUE_ADDRESS]);
    }
    let judged = run(&plan, as_addressed).judged;
    let owners = ["a.cloud.test", "extra.test"].map(|name| Subject::of(name, Topic::Lookup));
    let node_wide =
        [Topic::Lookup, Topic::SearchList, Topic::Answers, Topic::LookupTime, Topic::Proxy];
    for subject in owners.into_iter().chain(node_wide.map(Subject::node_wide)) {
        assert!(judged.contains(&subject), "{subject:?}");
    }
}
