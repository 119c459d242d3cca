//! Targets that are only connected to, and targets that must not be reached.

use std::{
    io::ErrorKind,
    net::{SocketAddr, TcpListener},
};

use nodeprobe::sim::{ANY_PORT, Action, HttpResponse, Proxy, ProxyAction, Website};

use crate::support::*;

#[test]
fn the_program_behind_a_tcp_target_sees_no_connection_whatever_the_proxy_variables_say() {
    let (listener, dead) = (TcpListener::bind(ANY_PORT).unwrap(), DeadPort::refusing(ANY_PORT));
    let resolver = healthy_dns(10);
    let to = |port| {
        let pod = Pod::new().nameserver(&resolver).flags(&[&format!("tcp://{HOST}:{port}")]);
        let proxy = dead.address().to_string();
        pod.variable("HTTP_PROXY", &proxy).variable("HTTPS_PROXY", &proxy).check()
    };
    to(listener.local_addr().unwrap().port()).assert_healthy();
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    to(dead.address().port()).assert_findings(&["failure tcp_refused sts.example.test"]);
}

#[test]
fn any_answer_from_a_blocked_target_is_a_failure() {
    let mute = TcpListener::bind(ANY_PORT).unwrap();
    let site = Website::start(ANY_PORT, None, |_| HttpResponse::new(401)).unwrap();
    blocked("tcp://", mute.local_addr().unwrap())
        .assert_diagnosis("failure unexpectedly_reachable vault");
    for (pod, sign) in [
        (blocked("", mute.local_addr().unwrap()), "the connection opens"),
        (blocked("http://", site.address()), "status 401"),
        (blocked("https://", origin()), "Test CA"),
        (blocked("https://", origin()).file("ca.pem", &other_root()), "Test CA"),
    ] {
        pod.check().assert_findings(&[REACHABLE]).assert_mentions(&[sign]);
    }
}

#[test]
fn a_refusal_or_a_filter_by_name_is_a_block() {
    let refusing = DeadPort::refusing(ANY_PORT);
    blocked("tcp://", refusing.address()).check().assert_healthy();
    each([Action::Drop, Action::Reset], |action| {
        let filter = middlebox(move |_| action);
        blocked("https://", filter.address()).impatient().check().assert_healthy();
    });
}

#[test]
fn silence_is_a_block_only_if_something_else_answers() {
    let (silent, resolver) = (DeadPort::silent(ANY_PORT), healthy_dns(10));
    let pod = || blocked("tcp://", silent.address()).impatient();
    let witnessed = [pod().search("").nameserver(&resolver), pod().target(OTHER_HOST, origin())];
    let alone = pod();
    let started = alone.spawn(&["check", "-o", "json"]);
    each(witnessed, |pod| {
        pod.check().assert_healthy();
    });
    let alone = started.finish();
    assert_eq!((alone.exit, alone.report()["status"].as_str()), (Some(2), Some("unknown")));
    assert!(alone.stdout.contains("proves no block"), "{alone}");
}

#[test]
fn every_address_of_a_blocked_target_is_tried() {
    let open = TcpListener::bind("127.0.0.12:0").unwrap();
    let port = open.local_addr().unwrap().port();
    let addresses: Vec<_> = (1..=12).map(|host| format!("127.0.0.{host}")).collect();
    let target = format!("{{name: vault, endpoint: 'tcp://{HOST}:{port}', expect: blocked}}");
    let pin = format!("{HOST}:{port}:{}", addresses.join(","));
    let pod = Pod::new().flags(&["--resolve", &pin]).config(&format!("targets: [{target}]"));
    pod.check().assert_findings(&[REACHABLE]).assert_mentions(&["127.0.0.12"]);
}

#[test]
fn a_name_that_does_not_resolve_proves_no_block() {
    let resolver = healthy_dns(10);
    let config = "targets: [{endpoint: 'tcp://absent.example.test:22', expect: blocked}]";
    let outcome = Pod::new().nameserver(&resolver).config(config).check();
    outcome.assert_findings(&["failure dns_name_not_found absent.example.test"]);
}

#[test]
fn a_proxy_blocks_by_its_rules_and_not_by_failing_or_turning_the_pod_away() {
    let answering = |status| ProxyAction::Answer(HttpResponse::new(status));
    for (action, status) in [
        (answering(403), "ok"),
        (answering(407), "unknown"),
        (answering(503), "unknown"),
        (ProxyAction::Forward(origin()), "failure"),
    ] {
        let proxy = Proxy::start(ANY_PORT, move |_| action.clone()).unwrap();
        let pod = Pod::new().variable("HTTPS_PROXY", &proxy.address().to_string());
        let outcome =
            pod.config(&format!("targets: [{{endpoint: {HOST}, expect: blocked}}]")).check();
        assert_eq!(outcome.report()["status"], status, "{outcome}");
    }
}

fn blocked(scheme: &str, address: SocketAddr) -> Pod {
    let endpoint = format!("{scheme}{HOST}:{}", address.port());
    let target = format!("{{name: vault, endpoint: '{endpoint}', expect: blocked}}");
    Pod::new().pin(HOST, address).config(&format!("targets: [{target}]"))
}

fn other_root() -> String {
    nodeprobe::sim::Authority::root("Other CA").unwrap().pem()
}

const REACHABLE: &str = "failure unexpectedly_reachable vault";
