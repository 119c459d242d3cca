//! The bytes that the probe puts on the wire.

use nodeprobe::sim::{Action, ClientHello, Middlebox, Tls};
use rustls::NamedGroup::{self, X25519, X25519MLKEM768};

use crate::support::*;

#[test]
fn a_healthy_round_sends_one_classical_and_one_post_quantum_hello() {
    let path = middlebox(|_| Action::Pass);
    patient(Pod::probing(path.address())).check().assert_healthy();

    let mut hellos = path.hellos();
    hellos.sort_by_key(|hello| hello.bytes.len());
    let [classical, post_quantum] = &hellos[..] else { panic!("{} hellos", hellos.len()) };
    assert!(classical.groups.iter().all(is_classical), "{:?}", classical.groups);
    assert_eq!(classical.shares, [X25519]);
    assert!((200..400).contains(&classical.bytes.len()) && !classical.split);

    assert_eq!(post_quantum.groups[0], X25519MLKEM768);
    assert_eq!(post_quantum.shares, [X25519MLKEM768, X25519]);
    assert!((1461..1600).contains(&post_quantum.bytes.len()), "{}", post_quantum.bytes.len());
    assert!(hellos.iter().all(|hello| hello.server_name.as_deref() == Some(HOST)));
}

#[test]
fn the_server_name_is_first_in_each_of_500_hellos() {
    let path = middlebox(|_| Action::Pass);
    let hosts = (0..125).map(|number| format!("host-{number}.example.test"));
    let pod = patient(hosts.fold(Pod::new(), |pod, host| pod.target(&host, path.address())));
    pod.check().assert_healthy();
    pod.check().assert_healthy();

    let hellos = path.hellos();
    assert!(hellos.len() >= 500, "{}", hellos.len());
    assert!(hellos.iter().all(|hello| hello.extensions[0] == SERVER_NAME));
}

/// The server hands out tickets and picks X25519. A client that remembered either would stop
/// sending the large hello, and stop seeing the faults that it provokes.
#[test]
fn the_hundredth_handshake_is_as_full_as_the_first() {
    let site = website(Tls { groups: &[X25519], ..Tls::new(identity()) });
    let path =
        Middlebox::start(nodeprobe::sim::ANY_PORT, site.address(), |_| Action::Pass).unwrap();
    let endpoint = format!("https://{HOST}:{}", path.address().port());
    let targets: String =
        (0..20).map(|n| format!("- {{name: t{n}, endpoint: '{endpoint}/{n}'}}\n")).collect();
    let pod = Pod::new().pin(HOST, path.address()).config(&format!("targets:\n{targets}"));
    let _agent = patient(pod).agent();
    wait_until("120 hellos have come", || path.hellos().len() >= 120);

    let hellos = path.hellos();
    assert!(hellos.iter().all(|hello| !hello.extensions.contains(&PRE_SHARED_KEY)));
    let (large, small): (Vec<_>, Vec<_>) = hellos.iter().partition(|hello| hello.is_post_quantum());
    // Each target sends one of each kind in a round, and the targets need not be in step.
    assert!(large.len().abs_diff(small.len()) <= 20, "{} and {}", large.len(), small.len());
    for kind in [large, small] {
        assert!(kind.iter().all(|hello| hello.bytes.len() == kind[0].bytes.len()));
    }
}

#[test]
fn all_hellos_sends_and_shows_the_whole_matrix_on_a_healthy_path() {
    let path = middlebox(|_| Action::Pass);
    let outcome =
        Pod::probing(path.address()).flags(&["--all-hellos", "--clients", "none"]).check_as_text();
    assert_eq!(outcome.exit, Some(0), "{outcome}");
    outcome.snapshot().assert_matches("scenarios", "all_hellos");

    let hellos = path.hellos();
    let size = hellos.iter().find(|hello| hello.is_post_quantum()).unwrap().bytes.len();
    let sent = |kind: &dyn Fn(&ClientHello) -> bool| hellos.iter().any(kind);
    let classical = |hello: &ClientHello| hello.groups.iter().all(is_classical);
    assert!(sent(&|hello| classical(hello) && hello.bytes.len().abs_diff(size) <= 2), "padded");
    assert!(sent(&|hello| classical(hello) && hello.bytes.len() < 400 && hello.split), "split");
    assert!(sent(&|hello| hello.is_post_quantum() && hello.segment_size <= 536), "small segments");
    assert!(hellos.iter().all(|hello| hello.extensions[0] == SERVER_NAME));
}

/// These tests count hellos, so a busy CPU must not look like a stall and draw more of them.
fn patient(pod: Pod) -> Pod {
    pod.flags(&["--timeout", "30s", "--clients", "none"])
}

fn is_classical(group: &NamedGroup) -> bool {
    matches!(group, X25519 | NamedGroup::secp256r1 | NamedGroup::secp384r1 | NamedGroup::secp521r1)
}

const SERVER_NAME: u16 = 0;
const PRE_SHARED_KEY: u16 = 41;
