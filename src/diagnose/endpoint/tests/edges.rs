//! Requests, certificates and chance, where they meet the choice of addresses.

use super::*;

fn with_request(mut setup: Setup) -> Setup {
    let request = Request { path_and_query: "/".into(), ..Request::default() };
    setup.target.request = Some(request);
    setup
}

fn in_turn(addresses: u8) -> Setup {
    Setup { addresses, coverage: Coverage::InTurn(0), ..Setup::new() }
}

/// A sound path, on which the request ends as `end` says.
fn answering(dial: &Dial, end: Result<i64, Failure>) -> Attempt {
    let now = Timestamp::UNIX_EPOCH;
    match end {
        _ if !dial.request => attempt('o'),
        Ok(date) => {
            let date = Timestamp::from_second(date).ok();
            let reply =
                HttpReply { status: 200, date, sent: now, received: now, ..HttpReply::default() };
            Attempt { reply: Some(Box::new(reply)), ..attempt('o') }
        }
        Err(cause) => {
            Attempt { failure: Some(StepFailure { step: Step::Request, cause }), ..attempt('o') }
        }
    }
}

fn every_other(dial: &Dial) -> Attempt {
    attempt(if dial.attempt.is_multiple_of(2) { 's' } else { 'o' })
}

#[test]
fn one_backends_clock_is_held_against_the_others() {
    let setup = with_request(in_turn(2));
    assert_eq!(
        setup.codes(|dial| answering(dial, Ok(if dial.address == address(1) { 300 } else { 0 }))),
        ""
    );
    assert_eq!(setup.codes(|dial| answering(dial, Ok(300))), "clock_skew");
}

#[test]
fn an_address_with_a_bad_certificate_stays_under_test() {
    let (conclusion, _) =
        in_turn(2).run(|dial| attempt(if dial.address == address(1) { 'x' } else { 'o' }));
    let memory = &conclusion.update;
    assert_eq!((&memory.failing[..], &memory.working[..]), (&[address(1)][..], &[address(2)][..]));
}

#[test]
fn a_request_that_was_not_measured_is_no_failure_and_no_pass() {
    let starved = |dial: &Dial| answering(dial, Err(Failure::Local("paused".into())));
    let (conclusion, _) = with_request(Setup::new()).run(starved);
    assert!(conclusion.assessment.causes.is_empty() && !conclusion.has_judged(Topic::Request));
}

#[test]
fn chance_is_neither_remembered_nor_reported_beside_a_cause() {
    let beside = |row: &str| {
        let path = |dial: &Dial| {
            if dial.address == address(1) { every_other(dial) } else { steady(row, dial) }
        };
        Setup { addresses: 2, ..Setup::new() }.run(path).0
    };
    assert_eq!(codes(&beside("o")), "intermittent_failure");
    assert!(!beside("o").update.diagnoses.iter().any(|diagnosis| diagnosis.is_steady()));
    assert_eq!(codes(&beside("R")), "some_addresses_failing");
    assert_eq!(codes(&beside("orrrr")), "tls_split_hello_dropped");
    assert_eq!(codes(&beside("aoaao")), "intermittent_failure tls_classical_rejected");
}

#[test]
fn addresses_with_one_cause_share_one_diagnosis() {
    let (conclusion, _) = Setup { addresses: 3, ..Setup::new() }.run(|it| steady("ossss", it));
    assert_eq!(conclusion.update.diagnoses.len(), 1);
}

#[test]
fn localhost_needs_one_listener() {
    let mut setup = Setup { addresses: 2, ..Setup::new() };
    setup.target.host = Host::Name("localhost".into());
    assert_eq!(setup.codes(|dial| attempt(if dial.address == address(1) { 'R' } else { 'o' })), "");
    assert_eq!(setup.codes(|_| attempt('R')), "tcp_refused");
}

#[test]
fn a_refusal_is_repeated_at_length_only_where_it_would_single_an_address_out() {
    let refused = |host: &str, other| {
        let mut setup = Setup { addresses: 2, ..Setup::new() };
        setup.target.host = Host::Name(host.into());
        let (_, sent) =
            setup.run(|dial| attempt(if dial.address == address(1) { 'R' } else { other }));
        sent.iter().filter(|dial| dial.address == address(1)).count()
    };
    assert_eq!(refused("a.test", 'o'), 22);
    assert_eq!(refused("a.test", 'R'), 8);
    assert_eq!(refused("localhost", 'o'), 8);
}

#[test]
fn dead_addresses_are_named_beside_those_that_work() {
    let path = |dial: &Dial| attempt(if dial.address == address(2) { 'T' } else { 'o' });
    let (conclusion, _) = Setup { addresses: 3, ..Setup::new() }.run(path);
    let reached = vec![address(1), address(3)];
    assert_eq!(conclusion.path_causes(), [PathCause::SomeAddresses { reached }]);
    let fault = conclusion.path_faults().next().unwrap();
    assert_eq!((fault.cases.len(), fault.cases[0].address, fault.tried), (1, address(2), 3));
}

#[test]
fn addresses_beyond_the_cap_get_a_line() {
    let skipped = |addresses| {
        let lines = Setup { addresses, ..Setup::new() }.run(|_| attempt('o')).0.assessment.checks;
        lines.iter().filter(|(status, ..)| *status == CheckStatus::Skipped).count()
    };
    assert_eq!([8, 9].map(skipped), [0, 1]);
}

#[test]
fn all_hellos_adds_three_lines_that_show_how_each_fared() {
    let history = TargetHistory { all_hellos: true, ..TargetHistory::default() };
    let (conclusion, _) = Setup { history, ..Setup::new() }.run(|dial| steady("oosoo", dial));
    let passes = conclusion.assessment.checks.iter().map(|(status, ..)| *status == CheckStatus::Ok);
    assert_eq!(passes.collect::<Vec<_>>(), [true, true, false, true, true, true]);
}

#[test]
fn the_evidence_counts_only_the_hellos_that_were_compared() {
    let (conclusion, sent) = Setup::new().run(|dial| steady("sssso", dial));
    assert!(sent.iter().all(|dial| dial.hello != Some(Hello::SPLIT.in_small_segments())));
    let evidence = conclusion.evidence();
    let classical = &evidence.records[0].endings[0];
    assert_eq!((classical.times, classical.has_passed), (4, false));
    assert_eq!((evidence.step, evidence.acknowledged), (Some(Step::Handshake), Some(false)));
    assert_eq!((evidence.is_relayed, evidence.earlier_attempts), (false, 0));
}
