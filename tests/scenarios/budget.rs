//! What a fault that lasts costs the servers, counted at the servers.

use std::{
    collections::HashSet,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use nodeprobe::sim::{
    ANY_PORT, Action, ClientHello, Fault, HttpRequest, HttpResponse, Middlebox, Proxy, ProxyAction,
    TcpServer, Tls, Validity, ignore,
};
use tokio::io::AsyncWriteExt;

use crate::support::*;

#[test]
fn eight_addresses_that_reset_half_of_all_connections() {
    // Each address resets every other hello of a kind. Dice would at times look like another fault.
    assert_within_budget_and_clears("intermittent_failure", || {
        let due_to_pass = Mutex::new(HashSet::new());
        move |hello: &ClientHello| {
            let mut due_to_pass = due_to_pass.lock().unwrap();
            if due_to_pass.remove(&hello.bytes.len()) {
                return Action::Pass;
            }
            due_to_pass.insert(hello.bytes.len());
            Action::Reset
        }
    });
}

#[test]
fn eight_addresses_behind_a_firewall() {
    let policy = |hello: &ClientHello| Fault::SplitHello(Action::Reset).judge(hello);
    assert_within_budget_and_clears("tls_split_hello_dropped", || policy);
}

#[test]
fn eight_addresses_with_an_expired_certificate() {
    let expired = website(Tls::new(CA.issue(&[HOST], Validity::days(-90, -1)).unwrap()));
    let address = expired.address();
    let policy = move |_: &ClientHello| Action::Divert(address);
    assert_within_budget_and_clears("tls_certificate_expired", || policy);
}

#[test]
fn eight_addresses_that_block_several_runtimes() {
    // OpenSSL and its users offer encrypt-then-MAC, and the usual two hellos do not.
    let policy = |hello: &ClientHello| {
        if hello.extensions.contains(&22) { Action::Reset } else { Action::Pass }
    };
    assert_within_budget_and_clears("tls_client_blocked", || policy);
}

#[test]
fn a_standing_warning_does_not_hide_a_new_failure() {
    let expiring = website(Tls::new(CA.issue(&[HOST], Validity::days(-89, 1)).unwrap()));
    let (address, broken) = (expiring.address(), Switch::new(false));
    let is_broken = broken.clone();
    let path = middlebox(move |hello| match is_broken.is_on() && hello.split {
        true => Action::Reset,
        false => Action::Divert(address),
    });
    let pod = Pod::probing(path.address());
    let agent = pod.agent();
    agent.wait_for_findings(&["tls_certificate_expiring"]);
    agent.assert_steady(&["tls_certificate_expiring"], 2);
    broken.set(true);
    agent.wait_for_findings(&["tls_certificate_expiring", "tls_split_hello_dropped"]);
}

#[test]
fn waiting_takes_the_loss_sample_once_and_backs_off() {
    let expired = website(Tls::new(CA.issue(&[HOST], Validity::days(-90, -1)).unwrap()));
    let queries = |flags: &[&str]| {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&count);
        let resolver = dns(10, move |_, answer| (counter.fetch_add(1, Ordering::SeqCst), answer).1);
        let pod = Pod::in_cluster().nameserver(&resolver).flags(flags);
        let outcome = pod.named_target(HOST, expired.address().port()).check();
        outcome.assert_findings(&["failure tls_certificate_expired sts.example.test"]);
        count.load(Ordering::SeqCst)
    };
    let (once, waiting) = std::thread::scope(|scope| {
        let once = scope.spawn(|| queries(&[]));
        let waiting = queries(&["--wait", "30s"]);
        (once.join().unwrap(), waiting)
    });
    assert!(once < waiting && waiting < 15 * 30, "{once} once, and {waiting} in 30 s");
}

#[test]
fn loss_that_gives_way_to_two_dead_addresses_does_not_end_a_wait() {
    // Rounds are a second apart at least. The third is the first recheck.
    let path = Arc::new(Mutex::new((fastrand::Rng::with_seed(1), Instant::now(), 0)));
    let (_zones, pod) = eight_addresses(|host| {
        let path = Arc::clone(&path);
        move |_: &_| {
            let (dice, last, pauses) = &mut *path.lock().unwrap();
            *pauses += usize::from(std::mem::replace(last, Instant::now()).elapsed().as_secs() > 0);
            let is_lost = if *pauses >= 2 { host > 6 } else { dice.bool() };
            if is_lost { Action::Reset } else { Action::Pass }
        }
    });
    let mut check = pod.spawn(&["check", "-o", "json", "--wait", "10m"]);
    wait_until("it names the dead addresses", || {
        assert!(!check.has_ended(), "the wait ended");
        check.stderr().contains("some_addresses_failing")
    });
}

#[test]
fn targets_behind_one_proxy_share_its_refusal() {
    let (proxy, pod) = refusing_proxy(usize::MAX);
    let many = (0..12).fold(pod, |pod, it| pod.flags(&[&format!("host-{it}.example.test")]));
    let outcome = many.check();
    outcome.assert_findings(&["failure proxy_refused"]);
    assert!(outcome.stdout.contains("may lock an account"), "{outcome}");
    assert!((2..=3).contains(&proxy.requests().len()), "{:#?}", proxy.requests());
}

#[test]
fn a_login_that_is_refused_for_one_target_holds_back_only_that_one() {
    let is_refused = |request: &HttpRequest| format!("{request:?}").contains("refused.example");
    let policy = move |request: &_| match is_refused(request) {
        true => ProxyAction::Answer(HttpResponse::new(407)),
        false => ProxyAction::Forward(origin()),
    };
    let proxy = Proxy::start(ANY_PORT, policy).unwrap();
    let pod = Pod::new().variable("HTTPS_PROXY", &format!("http://u:p@{}", proxy.address()));
    let pod = pod.flags(&["refused.example.test", HOST, "--timeout", "60s", "--clients", "none"]);
    let agent = pod.agent();
    agent.wait_for_findings(&["proxy_refused"]);
    agent.assert_steady(&["proxy_refused"], 9);
    assert_eq!(agent.metric("nodeprobe_target_success", &[HOST]), [1.0]);
    assert!(proxy.requests().iter().filter(|it| is_refused(it)).count() <= 6);
}

#[test]
fn a_wait_tries_a_refused_login_once_more_before_it_ends() {
    // The third login is due after 4 s, and the fourth would be after 20.
    let (_proxy, pod) = refusing_proxy(3);
    pod.flags(&[HOST, "--wait", "15s"]).check().assert_healthy();
}

fn refusing_proxy(refusals: usize) -> (Proxy, Pod) {
    let logins = AtomicUsize::new(0);
    let policy = move |_: &_| match logins.fetch_add(1, Ordering::SeqCst) < refusals {
        true => ProxyAction::Answer(HttpResponse::new(407)),
        false => ProxyAction::Forward(origin()),
    };
    let proxy = Proxy::start(ANY_PORT, policy).unwrap();
    let pod = Pod::new().variable("HTTPS_PROXY", &format!("http://u:p@{}", proxy.address()));
    (proxy, pod.flags(&["--timeout", "60s", "--clients", "none"]))
}

#[test]
fn a_port_that_greets_in_another_protocol_is_left_alone() {
    let (ssh, connections) = ssh_server();
    let pod = Pod::probing(ssh.address()).flags(&["--trace", "--timeout", "60s"]);
    let agent = pod.agent();
    agent.wait_for_findings(&["tls_not_served"]);
    assert_is_left_alone(&agent, &["tls_not_served"], &connections);
}

#[test]
fn so_is_one_behind_a_proxy_or_a_url_or_that_must_be_blocked() {
    let targets = [
        ("'tcp://SERVER', proxy: 'http://PROXY'", vec![]),
        ("'http://SERVER/'", vec!["http_failed"]),
        ("'https://SERVER', expect: blocked", vec!["unexpectedly_reachable"]),
    ];
    each(targets, |(target, codes)| {
        let (ssh, connections) = ssh_server();
        let address = ssh.address();
        let proxy = Proxy::start(ANY_PORT, move |_| ProxyAction::Forward(address)).unwrap();
        let target = target
            .replace("SERVER", &address.to_string())
            .replace("PROXY", &proxy.address().to_string());
        let pod = Pod::new()
            .config(&format!("targets: [{{endpoint: {target}}}]"))
            .flags(&["--timeout", "60s"]);
        let agent = pod.agent();
        agent.wait_for_findings(&codes);
        assert_is_left_alone(&agent, &codes, &connections);
        let success = agent.metric("nodeprobe_target_success", &[]);
        assert_eq!(success, [if codes.is_empty() { 1.0 } else { 0.0 }], "{target}");
    });
}

/// It greets late, as a server does that first looks up the client's name.
fn ssh_server() -> (TcpServer, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&count);
    let server = TcpServer::start(ANY_PORT, move |mut client| {
        counter.fetch_add(1, Ordering::SeqCst);
        async move {
            tokio::time::sleep(std::time::Duration::from_millis(400)).await;
            client.write_all(b"SSH-2.0-test\r\n").await?;
            ignore(client).await
        }
    });
    (server.unwrap(), count)
}

#[track_caller]
fn assert_is_left_alone(agent: &Agent, codes: &[&str], connections: &AtomicUsize) {
    agent.assert_steady(codes, 9);
    assert!(connections.load(Ordering::SeqCst) <= 5, "{connections:?} connections");
    wait_until("it says why", || agent.report().to_string().contains("may ban a host"));
}

/// Runs an agent against eight addresses that each have a `policy`, and then mends them.
fn assert_within_budget_and_clears<P>(code: &str, policy: impl Fn() -> P)
where
    P: Fn(&ClientHello) -> Action + Send + Sync + 'static,
{
    const ROUNDS: usize = 8;
    let broken = Switch::new(true);
    let (zones, pod) = eight_addresses(|_| {
        let (policy, broken) = (policy(), broken.clone());
        move |hello: &_| if broken.is_on() { policy(hello) } else { Action::Pass }
    });
    let agent = pod.agent();
    agent.wait_for_findings(&[code]);

    let connections = || zones.iter().map(|zone| zone.hellos().len()).sum::<usize>();
    let (rounds, before) = (agent.rounds(), connections());
    agent.assert_steady(&[code], ROUNDS);
    let (made, rounds) = (connections() - before, agent.rounds() - rounds);
    assert!((rounds..=10 * (rounds + 1)).contains(&made), "{made} connections in {rounds} rounds");

    broken.set(false);
    agent.wait_for_findings(&[]);
}

/// One target, with a middlebox at each of 127.0.0.1 to 127.0.0.8.
fn eight_addresses<P>(policy: impl Fn(u8) -> P) -> (Vec<Middlebox>, Pod)
where
    P: Fn(&ClientHello) -> Action + Send + Sync + 'static,
{
    let zone =
        |address: SocketAddr, host| Middlebox::start(address, origin(), policy(host)).unwrap();
    let first = zone(ANY_PORT, 1);
    let address = first.address();
    let zones = (2..=8).map(|host| zone(beside(address, host), host)).chain([first]).collect();
    let listed: Vec<_> = (1..=8).map(|host| loopback(host).to_string()).collect();
    let pin = format!("{HOST}:{}:{}", address.port(), listed.join(","));
    let pod = Pod::new().flags(&["--resolve", &pin, "--trace", "--timeout", "30s"]);
    (zones, pod.named_target(HOST, address.port()))
}
