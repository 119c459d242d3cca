//! Tests which queries a round sends, and what its report says, against simulated servers.

mod edges;
mod libraries;
mod over_time;
mod sample;
pub mod world;

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};

use self::world::*;
use super::{Choice, DnsHistory, Lookup, Observed, Requery, Survey, judge};
use crate::{
    check::{ResultStore, RoundResult},
    diagnose::{Coverage, rehearsal::rehearse},
    model::{
        Answer, Area, DnsPlan, DnsPods, Failure, Level, Manner, Network, Plan, Query, Question,
        Rcode, RecordType, Reply, Report, ResolvConf, Step, Subject, Target, Topic, Transport,
    },
};

#[test]
fn lookups_go_around_a_broken_resolver() {
    for (own, service, pods) in
        [("-", "o", "?"), ("-o", "", "?"), ("=", "-", "o"), ("=", "T", "?"), ("@u", "o", "?")]
    {
        assert_eq!(
            run(&plan(own, service, pods), as_addressed).addresses(),
            [TRUE_ADDRESS; 2],
            "{own} {service} {pods}"
        );
    }
}

#[test]
fn a_truncated_answer_is_asked_again_over_tcp() {
    let is_long = |question: &Question| {
        question.name == "a.cloud.test" && question.transport == Transport::Udp
    };
    let truncating = except(|question| {
        is_long(question).then(|| Ok(Reply { truncated: true, ..Reply::default() }))
    });
    let working = run(&plan("=", "o", "?"), &truncating);
    assert_eq!((working.findings().as_str(), working.addresses().len()), ("", 2));
    assert_eq!(run(&plan("=", "U", "?"), &truncating).findings(), "dns_tcp_blocked");
}

#[test]
fn a_search_suffix_may_capture_or_fail() {
    let with_suffix = |ndots, answer: &dyn Fn(&Question) -> Outcome| {
        let mut plan = plan("=", "o", "?");
        plan.dns.resolv_conf.search.push("corp.test".into());
        plan.dns.resolv_conf.ndots = ndots;
        let run = run(
            &plan,
            except(|question| question.name.ends_with(".corp.test").then(|| answer(question))),
        );
        assert_eq!(run.addresses(), [TRUE_ADDRESS; 2]);
        run.findings()
    };
    let wildcard = |question: &Question| record(question, [10, 9, 9, 9].into());
    assert_eq!(with_suffix(5, &wildcard), "dns_search_hijack");
    assert_eq!(with_suffix(3, &wildcard), "dns_search_hijack");
    assert_eq!(with_suffix(2, &wildcard), "");
    assert_eq!(with_suffix(5, &|question| record(question, TRUE_ADDRESS)), "");
    for outcome in [code(Rcode::ServFail), code(Rcode::NoError), Err(Failure::Timeout)] {
        assert_eq!(with_suffix(5, &|_| outcome.clone()), "dns_search_suffix_failing");
    }
}

#[test]
fn a_dead_pod_behind_the_service_is_one_finding_however_the_dice_fall() {
    let plan = plan("=", "o", "o-");
    for seed in 0..200 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let balanced = |question: &Question| match plan.dns.service_ips.contains(&question.server)
            && dice.bool()
        {
            true => Err(Failure::Timeout),
            false => as_addressed(question),
        };
        assert_eq!(
            Run::new(&plan, &DnsHistory::default(), seed, balanced).findings(),
            "dns_replica_failing",
            "seed {seed}"
        );
    }
}

#[test]
fn the_agent_asks_one_pod_in_turn_and_all_when_one_fails() {
    let asked = |turn| {
        let run = Run::new(&plan("=", "o", "o-o"), &DnsHistory::in_turn(turn), 0, as_addressed);
        let lines = run.report.checks.iter().filter(|check| check.name.starts_with("DNS pod"));
        (lines.count() / 2, run.failing_pods.len())
    };
    assert_eq!([0, 1, 2].map(asked), [(1, 0), (3, 1), (1, 0)]);
}

#[test]
fn nothing_is_sent_when_there_is_nothing_to_ask() {
    let mut plan = plan("o", "", "?");
    plan.dns.resolv_conf.search.clear();
    plan.targets = vec![Target::example("192.0.2.1")];
    let run = run(&plan, |question| panic!("asked {question:?}"));
    assert!(run.report.checks.iter().all(|check| check.area != Area::Dns));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// `Run` fails an inquiry that does not end, or that never chooses a resolver.
    #[test]
    fn any_answers_end_in_at_most_one_verdict_on_the_resolver(
        own in "=|@?[o]{1,3}",
        service in "o{1,2}",
        pods in "[?]|o{0,3}",
        letters in "[oooooo\\-rnfuUTL]{1,12}",
        seed: u64,
    ) {
        let mut letters = letters.chars().cycle();
        let run = Run::new(&plan(&own, &service, &pods), &DnsHistory::default(), seed, |question| serve(letters.next().unwrap(), question));
        let findings = &run.report.findings;
        prop_assert!(findings.iter().filter(|finding| finding.subject().unwrap().topic == Topic::Resolver).count() <= 1);
        prop_assert!(findings.iter().all(|finding| !finding.evidence.is_empty()));
    }
}
