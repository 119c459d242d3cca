//! The firewall, the black hole and the wrong nameserver, beside the healthy set-ups like them.

use crate::lab::*;

#[test]
fn healthy_networks_raise_nothing() {
    for scenario in ["clean", "firewall-fixed", "firewall-jumbo", "mtu-icmp", "local-cache"] {
        assert_verdict(scenario, &[]);
    }
}

#[test]
fn a_firewall_that_judges_the_first_segment() {
    assert_verdict("firewall-drop", &[SPLIT_HELLO]);
    assert_verdict("firewall-reset", &[SPLIT_HELLO]);
}

#[test]
fn a_black_hole_in_either_direction() {
    assert_verdict("mtu-out", &[BLACK_HOLE]);
    assert_verdict("mtu-in", &[BLACK_HOLE]);
}

#[test]
fn the_wrong_nameserver_alone_and_with_the_firewall() {
    assert_verdict("wrong-nameserver", &[WRONG_NAMESERVER]);
    assert_verdict("firewall-drop+wrong-nameserver", &[WRONG_NAMESERVER, SPLIT_HELLO]);
}

/// First with the default time-out, and then again in the network as that run left it.
fn assert_verdict(scenario: &str, findings: &[&str]) {
    let lab = Lab::up(scenario);
    let command = ["check", HOST, "--dns-service-ip", DNS_SERVICE, "-o", "json"];
    lab.nodeprobe(&[], &command).finish().assert_findings(findings);
    lab.assert_steady(HOST, findings);
}
