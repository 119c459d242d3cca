use std::time::Duration;

use super::*;
use crate::model::{Change, Extension, Handshake, Profile, State, StepFailure, Survey};

#[test]
fn names_the_one_change_that_lets_a_hello_through() {
    type Rule = fn(&ClientHelloSpec) -> bool;
    let rules: [(Rule, &[&str], Change); 5] = [
        (|hello| hello.extension(17).is_some(), &["java"], Change::Without(17)),
        (|hello| hello.record_version == 0x0303, &["java"], Change::UsualRecordVersion),
        (|hello| *hello == Profile::all()[0].hello, &["go-1.23"], Change::Fingerprint),
        (
            |hello| matches!(hello.extension(10), Some(Extension::Groups([0x6399, ..]))),
            &["go-1.23"],
            Change::ClassicalGroups,
        ),
        (
            |hello| {
                matches!(hello.extension(13), Some(Extension::Signatures([0x0904..=0x0906, ..])))
            },
            &["go-1.27", "openssl-3.5", "openssl-4"],
            Change::WithoutMlDsaIn(13),
        ),
    ];
    for (is_dropped, names, change) in rules {
        let outcomes = survey(Profile::all(), |probe| probe.hello.as_ref().is_some_and(is_dropped));
        let blocked =
            outcomes.iter().filter_map(|(own, outcome)| Some((own.name, outcome.loss()?.cures[0])));
        let expected: Vec<_> = names.iter().map(|name| (*name, change)).collect();
        assert_eq!(blocked.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_lost_control_asks_for_more_evidence_and_many_leave_it_open() {
    for (lost_controls, is_named) in [(1, true), (4, true), (5, false)] {
        let outcomes = survey(&Profile::all()[..1], |probe| match probe.hello {
            Some(_) => true,
            None => probe.attempt < lost_controls,
        });
        assert_eq!(outcomes[0].1.loss().is_some(), is_named, "{lost_controls}");
    }
}

#[test]
fn a_clean_path_needs_six_repeats_beside_eight_controls() {
    let outcomes = survey(&Profile::all()[..1], |probe| probe.hello.is_some());
    let loss = outcomes[0].1.loss().unwrap();
    assert_eq!((loss.attempts, loss.controls), (6, (8, 8)));
}

#[test]
fn a_recheck_believes_one_answer_but_only_the_third_failure_in_a_row() {
    let profiles = &Profile::all()[..2];
    let blocked = survey(&profiles[..1], |probe| probe.hello.is_some()).remove(0).1;
    let passes = ProfileOutcome::Passes(1_500);
    let outcomes = vec![(&profiles[0], blocked.clone()), (&profiles[1], passes.clone())];
    let survey = Survey { address: ([192, 0, 2, 1], 443).into(), outcomes };
    let mut cache = ProfileCache::new(survey, BaselineOutcome::BothPass);

    assert_eq!(cache.next_to_recheck(), Some(&profiles[0]));
    assert!(!cache.is_contradicted_by(&profiles[0], &blocked));
    assert!(cache.is_contradicted_by(&profiles[0], &passes));
    let changes = [&blocked, &blocked, &passes, &blocked, &blocked, &blocked]
        .map(|fresh| cache.is_contradicted_by(&profiles[1], fresh));
    assert_eq!(changes, [false, false, false, false, false, true]);
    assert_eq!(cache.next_to_recheck(), Some(&profiles[1]));
}

#[test]
fn random_loss_blames_a_profile_in_at_most_one_run_of_4000() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut blamed = 0;
    for run in 0..4_000 {
        let rate = [0.3, 0.5, 0.6, 0.7][run % 4];
        // With loss in either of the usual two, no profile is sent.
        if random.f64() > rate && random.f64() > rate {
            let outcomes = survey(Profile::all(), |_| random.f64() < rate);
            blamed += usize::from(outcomes.iter().any(|(_, outcome)| outcome.loss().is_some()));
        }
    }
    assert!(blamed <= 1, "{blamed}");
}

/// The outcomes of the profiles that the initial scan loses, on a path where the usual two pass.
fn survey(
    profiles: &'static [Profile],
    mut is_lost: impl FnMut(&HelloProbe) -> bool,
) -> Vec<(&'static Profile, ProfileOutcome)> {
    let (address, timeout) = (([192, 0, 2, 1], 443).into(), Duration::from_secs(5));
    let baseline = Baseline { address, usual: BaselineOutcome::BothPass, quickest: Duration::ZERO };
    let scan = InitialScan { profiles: profiles.iter().collect(), baseline, timeout };
    let scanned = scan.outcomes(&rehearse(|log| scan.wanted(log), &mut is_lost));
    let proof = Proof::of(&scanned, Duration::ZERO, timeout);
    proof.outcomes(&rehearse(|log| proof.wanted(log), &mut is_lost))
}

fn rehearse(
    wanted: impl Fn(&HelloLog) -> Vec<HelloProbe>,
    is_lost: &mut impl FnMut(&HelloProbe) -> bool,
) -> HelloLog {
    let mut log = HelloLog::default();
    loop {
        let mut new = wanted(&log);
        new.retain(|probe| log.state(probe).is_none());
        if new.is_empty() {
            return log;
        }
        for probe in new {
            let silence = StepFailure { step: Step::Handshake, cause: Failure::Timeout };
            let attempt = Attempt {
                failure: is_lost(&probe).then_some(silence),
                handshake: Some(Handshake { hello_bytes: 1_500, ..Handshake::default() }),
                ..Attempt::default()
            };
            log.record(probe, State::Done(attempt));
        }
    }
}
