//! The probe of `pod` blames a setting of the pod's only if the fault comes and goes with it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use nodeprobe::sim::{Action, DnsAnswer, Middlebox};
use serde_json::json;

use crate::{
    dns::{NXDOMAIN, SERVFAIL},
    support::*,
};

#[test]
fn an_alias_is_not_blamed_for_a_fault_that_ends_before_the_address_from_dns_is_tried() {
    each([true, false], |lasts| {
        let fault = Switch::new(true);
        let switch = fault.clone();
        let from_dns = middlebox(move |_| {
            switch.set(lasts);
            Action::Pass
        });
        let policy = move |_: &_| if fault.is_on() { Action::Reset } else { Action::Pass };
        let _aliased = Middlebox::start(beside(from_dns.address(), 2), origin(), policy).unwrap();
        let resolver = healthy_dns(10);
        let pod = Pod::new().nameserver(&resolver).named_target(HOST, from_dns.address().port());
        let outcome = pod.check_inside(json!({"aliases": [HOST]}), &format!("127.0.0.2 {HOST}"));
        assert!(outcome.exit == Some(1) && !from_dns.hellos().is_empty(), "{outcome}");
        assert_eq!(outcome.prose().contains("out of `hostAliases`"), lasts, "{outcome}");
        assert_eq!(outcome.prose().contains("passed when checked again"), !lasts, "{outcome}");
    });
}

#[test]
fn a_search_domain_is_not_blamed_for_a_fault_that_ends_with_the_first_check() {
    let failures_left = Arc::new(AtomicUsize::new(usize::MAX));
    let left = failures_left.clone();
    let resolver = dns(10, move |question, answer| {
        let take = || left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |it| it.checked_sub(1));
        if question.name.ends_with(".corp.test") && take().is_ok() { SERVFAIL } else { answer }
    });
    let pod = Pod::new().search("corp.test").nameserver(&resolver);
    let bystander = middlebox(|_| Action::Pass);
    let pod = pod.named_target(HOST, origin().port()).target(OTHER_HOST, bystander.address());
    let blames_the_pod = |searches: &[&str]| {
        let outcome = pod.check_inside(json!({"searches": searches}), "");
        outcome.assert_findings(&["failure dns_search_suffix_failing"]);
        outcome.prose().contains("Correct `dnsConfig.searches`")
    };

    assert!(!blames_the_pod(&[]));
    let of_one_check = usize::MAX - failures_left.load(Ordering::SeqCst);
    let hellos_of_one_check = bystander.hellos().len();
    assert!(blames_the_pod(&["corp.test"]));
    // A server may count connections, so the repeats leave the other targets alone.
    assert_eq!(bystander.hellos().len(), 2 * hellos_of_one_check);
    failures_left.store(of_one_check, Ordering::SeqCst);
    assert!(!blames_the_pod(&["corp.test"]));
}

#[test]
fn a_search_domain_that_a_name_needs_is_not_blamed_for_the_nodes_broken_one() {
    let resolver = dns(10, |question, answer| match question.name.ends_with(".old.test") {
        true => SERVFAIL,
        false => answer,
    });
    let pod = Pod::new().search("old.test example.test").nameserver(&resolver);
    let pod = pod.flags(&["--dns-name", "vault"]).target(HOST, origin());
    let outcome = pod.check_inside(json!({"searches": ["example.test"]}), "");
    outcome.assert_findings(&["failure dns_search_suffix_failing"]);
    assert!(!outcome.prose().contains("Correct `dnsConfig.searches`"), "{outcome}");
}

#[test]
fn a_dns_policy_is_blamed_for_a_service_that_only_the_cluster_resolves() {
    // The node's resolver denies a Service's name, or fails on it.
    each([NXDOMAIN, SERVFAIL], |answer| {
        let of_node = dns(10, move |question, usual| match question.name.ends_with(".shop") {
            true => answer.clone(),
            false => usual,
        });
        let of_cluster = dns(11, |question, usual| match question.name.contains(".shop.svc.") {
            true => DnsAnswer::Addresses(vec![origin().ip()]),
            false => usual,
        });
        let bystander = middlebox(|_| Action::Pass);
        let pod = Pod::new().nameserver(&of_node).dns_service(&of_cluster);
        let pod = pod.named_target("db.shop", 443).named_target("cache.shop", 443);
        let pod = pod.named_target(HOST, bystander.address().port());
        let outcome = pod.check_inside(json!({"dnsPolicy": "Default"}), "");
        assert!(outcome.prose().contains("Set `dnsPolicy: ClusterFirst`"), "{outcome}");
        let hellos = bystander.hellos().len();
        pod.check();
        assert_eq!(bystander.hellos().len(), 2 * hellos, "{outcome}");
    });
}
