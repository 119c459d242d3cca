//! Paths on which the five usual hellos cannot tell the causes apart.

use super::*;

/// Each case is the five hellos, whether TCP ends at the first hop, and the other experiments that
/// do not go as [`steady`] would have them. `k` is silence after an acknowledgement.
#[test]
fn further_experiments_decide_or_leave_the_cause_open() {
    use Shape::{Broadest, Fragment, LargeRetry, NotTls, Refusable, RefusablePostQuantum, Sized};
    let (full, medium) = (Sized(1_448), Sized(1_200));
    type Others<'a> = &'a [(Shape, char)];
    let cases: [(&str, bool, Others<'_>, &str, &str); 22] = [
        ("okkok", true, &[(full, 'o')], "tls_split_hello_dropped", "first hop"),
        ("occoc", true, &[(full, 'o')], "tls_split_hello_dropped", "first hop"),
        ("okkok", false, &[(full, 'o')], "tls_split_hello_dropped", "two TCP segments"),
        ("okkok", true, &[(LargeRetry, 'k')], "path_mtu_black_hole", "outbound"),
        ("ossos", false, &[(LargeRetry, 's')], "tls_large_hello_dropped", "never acknowledged"),
        ("okkok", true, &[], "tls_large_hello_dropped", "as large as"),
        ("okkok", true, &[(medium, 'o')], "tls_handshake_failed", "limits the size"),
        ("okkok", false, &[(medium, 'o')], "tls_large_hello_dropped", "as large as"),
        ("okkok", true, &[(LargeRetry, 'n')], "tls_handshake_failed", "black hole"),
        ("okook", true, &[(RefusablePostQuantum, 'o')], "path_mtu_black_hole", "inbound"),
        ("okook", true, &[], "tls_post_quantum_rejected", "key share"),
        ("k", true, &[(Refusable, 'o')], "path_mtu_black_hole", "inbound"),
        ("k", false, &[(Refusable, 'o')], "tls_handshake_failed", "drops the server's answer"),
        ("k", true, &[], "tls_handshake_failed", "cannot reach the server"),
        ("k", false, &[], "tls_handshake_failed", "PROXY header"),
        ("k", true, &[(NotTls, 'o')], "tls_handshake_blocked", "plain HTTP"),
        ("s", false, &[], "tls_handshake_blocked", "never acknowledged"),
        ("c", true, &[], "tls_handshake_blocked", "as soon as the name"),
        ("c", true, &[(Fragment, 'c')], "tls_handshake_failed", "cannot reach the server"),
        ("r", false, &[(Fragment, 'r')], "tls_handshake_failed", "no healthy backend"),
        ("r", false, &[(Fragment, 'r'), (NotTls, 'o')], "tls_handshake_blocked", "plain HTTP"),
        ("a", false, &[(Broadest, 'o')], "tls_handshake_failed", "The path is sound"),
    ];
    for (row, is_relayed, others, code, words) in cases {
        for seed in 0..3 {
            let (conclusion, _) = Trial { seed, ..Trial::new() }.run(|dial| {
                let shape = dial.hello.map(|hello| hello.shape);
                match others.iter().find(|(own, _)| Some(*own) == shape) {
                    _ if dial.purpose == Purpose::FirstHop && is_relayed => attempt('o'),
                    Some((_, 'n')) => attempt('o'),
                    Some((LargeRetry, letter)) => retried(attempt(*letter)),
                    Some((_, letter)) => attempt(*letter),
                    None => steady(row, dial),
                }
            });
            let finding = format!("{:?}", conclusion.report.findings);
            assert_eq!(codes(&conclusion), code, "{row} {others:?}, seed {seed}");
            assert!(finding.contains(words), "{row} {others:?}: {finding}");
        }
    }
}

#[test]
fn another_name_that_passes_is_a_sign_of_an_allow_list() {
    let mut trial = Trial::new();
    trial.history.other_names.push((address(1), "b.test".into()));
    assert_eq!(trial.codes(|dial| steady("k", dial)), "tls_handshake_blocked");
}

#[test]
fn time_is_a_finding_only_when_it_keeps_being_long() {
    let timed = |millis: &dyn Fn(&Dial) -> (u64, u64)| {
        Trial::new().codes(|dial| {
            let (connect, handshake) = millis(dial);
            let mut passed = attempt('o');
            passed.timings.set(Step::Connect, Duration::from_millis(connect));
            passed.timings.set(Step::Handshake, Duration::from_millis(handshake));
            passed
        })
    };
    let is_first = |dial: &Dial| dial.purpose == Purpose::Baseline;
    assert_eq!(timed(&|_| (1, 4_000)), "endpoint_slow");
    assert_eq!(timed(&|_| (1, 2_400)), "");
    assert_eq!(timed(&|dial| (1, if is_first(dial) { 4_000 } else { 9 })), "");
    assert_eq!(timed(&|_| (1_020, 20)), "tcp_connects_delayed");
    assert_eq!(timed(&|_| (1_200, 1_200)), "", "a long round trip");
    assert_eq!(timed(&|dial| (if is_first(dial) { 1_020 } else { 20 }, 20)), "", "a blip");
    assert_eq!(timed(&|dial| (1_020, 20 + 250 * u64::from(dial.attempt % 2))), "", "random loss");
}

#[test]
fn a_relay_that_gives_up_before_the_probe_does_has_met_silence() {
    let found = Trial::new().codes(|dial| {
        if dial.hello == Some(Hello::plain(Shape::RefusablePostQuantum)) {
            return attempt('o');
        }
        let mut attempt = steady("ocooc", dial);
        let took = if attempt.failure.is_some() { 2_000 } else { 2 };
        attempt.timings.set(Step::Handshake, Duration::from_millis(took));
        attempt
    });
    assert_eq!(found, "path_mtu_black_hole");
}

#[test]
fn late_connections_followed_by_none_are_not_healthy() {
    let found = Trial::new().codes(|dial| {
        let mut attempt = attempt(if dial.purpose == Purpose::Baseline { 'o' } else { 'T' });
        attempt.timings.set(Step::Connect, Duration::from_millis(1_020));
        attempt.timings.set(Step::Handshake, Duration::from_millis(20));
        attempt
    });
    assert_eq!(found, "intermittent_failure");
}

#[test]
fn late_connections_whose_follow_ups_were_not_measured_are_not_called_lost() {
    let found = Trial::new().codes(|dial| {
        let mut attempt = attempt(if dial.purpose == Purpose::Baseline { 'o' } else { 'L' });
        attempt.timings.set(Step::Connect, Duration::from_millis(1_020));
        attempt.timings.set(Step::Handshake, Duration::from_millis(20));
        attempt
    });
    assert_eq!(found, "");
}

#[test]
fn a_smaller_mss_explains_only_the_silence_of_an_attempt_that_had_the_larger() {
    let found = |silent_mss| {
        Trial::new().codes(|dial| match (dial.purpose, dial.hello) {
            (Purpose::Baseline, Some(Hello::CLASSICAL)) => attempt('o'),
            (Purpose::Baseline, _) => Attempt { mss: Some(silent_mss), ..attempt('s') },
            _ => Attempt { mss: Some(1_348), ..attempt('o') },
        })
    };
    assert_eq!([found(1_448), found(1_348)], ["path_mtu_suspected", "intermittent_failure"]);
}

#[test]
fn a_target_that_has_no_proxy_clears_what_was_found_about_one() {
    let (conclusion, _) = Trial::new().run(|_| attempt('o'));
    assert!(conclusion.judged.contains(&Subject::node_wide(Topic::Proxy)));
}
