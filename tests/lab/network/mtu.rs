//! What an MTU finding measures.

use regex::Regex;

use crate::lab::*;

#[test]
fn the_finding_gives_the_direction_and_the_size_that_passes() {
    for (scenario, seen, unseen) in
        [("mtu-out", "outbound", "inbound"), ("mtu-in", "inbound", "outbound")]
    {
        for mtu in [1000, 1420] {
            let outcome = Lab::up_with_mtu(scenario, mtu).check(&[HOST]);
            let prose = outcome.assert_findings(&[BLACK_HOLE]).assert_mentions(&[seen]).prose();
            assert!(!prose.contains(unseen), "{prose}");
            // Headers of IPv4 and TCP take 40 bytes.
            let segment = Regex::new(&format!(r"\b{}\b", mtu - 40)).unwrap();
            assert!(segment.is_match(&prose.replace(',', "")), "at an MTU of {mtu}: {prose}");
        }
    }
}

#[test]
fn a_black_hole_that_heals_itself_is_a_warning_and_then_nothing() {
    let lab = Lab::up("mtu-healing");
    lab.assert_diagnosis("warning path_mtu_suspected sts.lab.test");
    lab.check(&[HOST]).assert_healthy();
}

#[test]
fn a_very_narrow_link_whose_icmp_works_is_healthy() {
    Lab::up_with_mtu("mtu-icmp", 700).assert_steady("sts.lab.test:4443", &[]);
}
