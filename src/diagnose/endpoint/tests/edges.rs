//! Requests, certificates and chance, where they meet the choice of addresses.

use super::*;
use crate::model::Status;

fn with_request(mut trial: Trial) -> Trial {
    let request = Request { path_and_query: "/".into(), ..Request::default() };
    trial.plan.targets[0].request = Some(request);
    trial
}

fn in_turn(addresses: u8) -> Trial {
    Trial { addresses, coverage: Coverage::InTurn(0), ..Trial::new() }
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
    let trial = with_request(in_turn(2));
    assert_eq!(
        trial.codes(|dial| answering(dial, Ok(if dial.address == address(1) { 300 } else { 0 }))),
        ""
    );
    assert_eq!(trial.codes(|dial| answering(dial, Ok(300))), "clock_skew");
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
    let report = with_request(Trial::new()).run(starved).0.report;
    assert_eq!((report.findings.len(), report.status), (0, Status::Unknown));
}

#[test]
fn chance_is_neither_remembered_nor_reported_beside_a_cause() {
    let beside = |row: &str| {
        let path = |dial: &Dial| {
            if dial.address == address(1) { every_other(dial) } else { steady(row, dial) }
        };
        Trial { addresses: 2, ..Trial::new() }.run(path).0
    };
    assert_eq!(codes(&beside("o")), "intermittent_failure");
    assert!(!beside("o").update.diagnoses.iter().any(|diagnosis| diagnosis.is_steady()));
    assert_eq!(codes(&beside("R")), "some_addresses_failing");
    assert_eq!(codes(&beside("orrrr")), "tls_split_hello_dropped");
    assert_eq!(codes(&beside("aoaao")), "intermittent_failure tls_classical_rejected");
}

#[test]
fn addresses_with_one_cause_share_one_diagnosis() {
    let (conclusion, _) = Trial { addresses: 3, ..Trial::new() }.run(|it| steady("ossss", it));
    assert_eq!(conclusion.update.diagnoses.len(), 1);
}

#[test]
fn localhost_needs_one_listener() {
    let mut trial = Trial { addresses: 2, ..Trial::new() };
    trial.plan.targets[0].host = Host::Name("localhost".into());
    assert_eq!(trial.codes(|dial| attempt(if dial.address == address(1) { 'R' } else { 'o' })), "");
    assert_eq!(trial.codes(|_| attempt('R')), "tcp_refused");
}

#[test]
fn a_family_is_blamed_only_when_all_of_it_fails() {
    let trial =
        Trial { addresses: 2, also: vec!["[fd00::1]:443".parse().unwrap()], ..Trial::new() };
    let summary = |is_dead: &dyn Fn(&Dial) -> bool| {
        trial
            .run(|dial| attempt(if is_dead(dial) { 'T' } else { 'o' }))
            .0
            .report
            .findings
            .remove(0)
            .summary
    };
    assert!(summary(&|dial| dial.address.is_ipv4()).ends_with("but not over IPv4"));
    assert!(
        summary(&|dial| dial.address == address(1)).ends_with("1 of its 3 addresses: 10.0.0.1")
    );
}

#[test]
fn all_hellos_adds_three_lines_and_the_evidence_counts_only_the_wave() {
    let trial = Trial {
        history: TargetHistory { all_hellos: true, ..TargetHistory::default() },
        ..Trial::new()
    };
    assert_eq!(trial.run(|_| attempt('o')).0.report.checks.len(), 2 + 3 + 1);
    let (conclusion, sent) = Trial::new().run(|dial| steady("sssso", dial));
    assert!(sent.iter().all(|dial| dial.hello != Some(Hello::SPLIT.in_small_segments())));
    assert!(
        conclusion.report.findings[0]
            .evidence
            .iter()
            .any(|line| line.contains("4 of 4 failed (no answer in"))
    );
}
