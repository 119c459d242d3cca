//! Connections that fail, and names with several addresses.

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicU8, Ordering},
};

use nodeprobe::sim::{
    ANY_PORT, Action, ClientHello, DnsAnswer, DnsServer, Fault, HttpResponse, Middlebox, Tls,
    Validity, Website,
};

use crate::support::*;

#[test]
fn nothing_listens() {
    let port = DeadPort::refusing(ANY_PORT);
    Pod::probing(port.address()).assert_diagnosis("failure tcp_refused sts.example.test");
}

#[test]
fn no_syn_is_answered() {
    let port = DeadPort::silent(ANY_PORT);
    Pod::probing(port.address())
        .impatient()
        .assert_diagnosis("failure tcp_timeout sts.example.test")
        .assert_mentions(&["127.0.0.1", "NetworkPolicy"]);
}

#[test]
fn one_of_three_addresses_is_dead() {
    let zones = healthy_zones(2);
    let _dead = DeadPort::silent(beside(zones[0].address(), 3));
    let resolver = resolver(3);
    pod(&resolver, zones[0].address())
        .impatient()
        .assert_diagnosis("failure some_addresses_failing sts.example.test")
        .assert_mentions(&["127.0.0.3"]);
}

#[test]
fn one_address_is_behind_a_firewall_of_its_own() {
    let (healthy, resolver) = (healthy_zones(1), resolver(2));
    let address = beside(healthy[0].address(), 2);
    let _firewall = Middlebox::start(address, origin(), split_hellos_reset).unwrap();
    let outcome = pod(&resolver, address).check();
    assert_eq!((outcome.exit, outcome.findings().len()), (Some(1), 1), "{outcome}");
    outcome.assert_mentions(&["127.0.0.2", "tls_split_hello_dropped"]);
}

#[test]
fn a_fault_that_every_address_shares_is_one_finding() {
    let (first, resolver) = (middlebox(split_hellos_reset), resolver(2));
    let _second =
        Middlebox::start(beside(first.address(), 2), origin(), split_hellos_reset).unwrap();
    pod(&resolver, first.address())
        .check()
        .assert_findings(&["failure tls_split_hello_dropped sts.example.test"]);
}

#[test]
fn check_tries_every_address_up_to_eight() {
    for addresses in [8, 12] {
        let (zones, resolver) = (healthy_zones(addresses), resolver(addresses));
        pod(&resolver, zones[0].address()).check().assert_healthy();
        assert_eq!(zones.iter().filter(|zone| !zone.hellos().is_empty()).count(), 8);
    }
}

#[test]
fn the_agent_finds_one_dead_zone_and_keeps_it_under_test() {
    let (zones, resolver) = (healthy_zones(3), resolver(4));
    let dead = DeadPort::refusing(beside(zones[0].address(), 4));
    let address = dead.address();
    let pod = pod(&resolver, address);
    let agent = pod.agent();
    agent.wait_for_findings(&["some_addresses_failing"]);
    agent.assert_steady(&["some_addresses_failing"], 5);

    drop(dead);
    let _mended = Middlebox::start(address, origin(), |_| Action::Pass).unwrap();
    agent.wait_for_findings(&[]);
}

#[test]
fn one_address_serves_an_expired_certificate() {
    let (healthy, resolver) = (healthy_zones(1), resolver(2));
    let address = beside(healthy[0].address(), 2);
    let expired = Tls::new(CA.issue(&[HOST], Validity::days(-90, -1)).unwrap());
    let _stale = Website::start(address, Some(expired), |_| HttpResponse::new(200)).unwrap();
    let outcome = pod(&resolver, address).check();
    assert_eq!((outcome.exit, outcome.findings().len()), (Some(1), 1), "{outcome}");
    outcome.assert_mentions(&["127.0.0.2", "expired"]);
}

#[test]
fn answers_that_rotate_are_no_fault_even_under_a_search_list() {
    let (zones, asked) = (healthy_zones(3), AtomicU8::new(0));
    let resolver = dns(53, move |question, answer| match question.name.as_str() {
        HOST => DnsAnswer::Addresses(vec![loopback(1 + asked.fetch_add(1, Ordering::SeqCst) % 3)]),
        _ => answer,
    });
    pod(&resolver, zones[0].address()).search("corp.test").check().assert_healthy();
}

#[test]
fn the_agent_forgets_a_dead_address_that_has_left_dns() {
    let (zones, listed) = (healthy_zones(1), Switch::new(true));
    let _dead = DeadPort::refusing(beside(zones[0].address(), 2));
    let is_listed = listed.clone();
    let resolver =
        dns(53, move |question, answer| match question.name == HOST && is_listed.is_on() {
            true => DnsAnswer::Addresses(vec![loopback(1), loopback(2)]),
            false => answer,
        });
    let pod = pod(&resolver, zones[0].address());
    let agent = pod.agent();
    agent.wait_for_findings(&["some_addresses_failing"]);
    listed.set(false);
    agent.wait_for_findings(&[]);
}

/// At 127.0.0.1 and the addresses after it, on one port.
fn healthy_zones(count: u8) -> Vec<Middlebox> {
    let first = middlebox(|_| Action::Pass);
    let address = first.address();
    let others = (2..=count)
        .map(|host| Middlebox::start(beside(address, host), origin(), |_| Action::Pass).unwrap());
    [first].into_iter().chain(others).collect()
}

fn resolver(addresses: u8) -> DnsServer {
    dns(53, move |question, answer| match question.name.as_str() {
        HOST => DnsAnswer::Addresses((1..=addresses).map(loopback).collect()),
        _ => answer,
    })
}

fn pod(resolver: &DnsServer, address: SocketAddr) -> Pod {
    Pod::new().nameserver(resolver).named_target(HOST, address.port())
}

fn split_hellos_reset(hello: &ClientHello) -> Action {
    Fault::SplitHello(Action::Reset).judge(hello)
}
