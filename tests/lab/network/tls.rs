//! Other servers and other names, behind the firewall.

use crate::lab::*;

#[test]
fn servers_of_every_kind_pass_a_sound_firewall() {
    let lab = Lab::up("firewall-fixed");
    lab.assert_steady("sts.lab.test:4443", &[]);
    lab.assert_steady("sts.lab.test:9443", &[]);
    lab.assert_steady("https://sts.lab.test/", &[]);
    lab.assert_steady("sts.lab.test:8443", &["warning tls_classical_rejected sts.lab.test"]);
}

#[test]
fn the_firewall_is_named_whatever_the_server() {
    for scenario in ["firewall-drop", "firewall-reset"] {
        assert_on_every_port(&Lab::up(scenario), [Some(SPLIT_HELLO); 3]);
    }
}

#[test]
fn a_black_hole_is_named_wherever_a_segment_is_too_large() {
    assert_on_every_port(&Lab::up("mtu-out"), [Some(BLACK_HOLE); 3]);
    // A classical server with a small certificate never fills a segment.
    assert_on_every_port(&Lab::up("mtu-in"), [Some(BLACK_HOLE), Some(BLACK_HOLE), None]);
}

#[test]
fn a_name_is_missing_from_the_allow_list() {
    for scenario in ["firewall-fixed", "firewall-drop", "firewall-reset"] {
        let lab = Lab::up(scenario);
        lab.assert_steady("denied.lab.test", &["failure tls_handshake_blocked denied.lab.test"]);
    }
}

/// With a large certificate the two silence all five hellos, as a blocked name does.
#[test]
fn a_firewall_and_an_inbound_black_hole_are_two_findings() {
    Lab::up("firewall-drop+mtu-in").assert_steady("sts.lab.test:4443", &[BLACK_HOLE, SPLIT_HELLO]);
}

/// The hellos that would show the black hole never get past the firewall.
#[test]
fn a_firewall_in_front_of_a_black_hole_is_named_first() {
    Lab::up("firewall-drop+mtu-in").assert_steady(HOST, &[SPLIT_HELLO]);
}

#[test]
fn the_split_hello_fails_on_jumbo_frames_too_and_harms_no_workload() {
    Lab::up("firewall-jumbo").check(&[HOST, "--all-hellos"]).assert_healthy();
}

/// The failure at the ports with a large certificate, post-quantum only and classical only.
fn assert_on_every_port(lab: &Lab, failures: [Option<&str>; 3]) {
    for (port, failure) in [4443, 8443, 9443].into_iter().zip(failures) {
        lab.assert_steady(&format!("{HOST}:{port}"), failure.as_slice());
    }
}
