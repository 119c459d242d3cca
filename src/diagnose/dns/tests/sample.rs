//! Tests how many queries the loss sample sends, and how it counts what was lost.

use super::*;
use crate::{
    diagnose::dns::{Sample, sample::losses},
    model::LossStats,
};

/// The counts from a sample of 64 pairs. The first query of the first `lost` pairs gets no answer.
fn sample(lost: u8, millis: u64, may_grow: bool) -> (usize, usize, usize) {
    let (server, name) = (ResolvConf::LOCAL_SERVER, "a.test".into());
    let question = Question { server, transport: Transport::Udp, record: RecordType::A, name };
    let sample = Sample { question, pairs: Sample::CHECK_PAIRS, may_grow };
    let answer = |outcome, aaaa| Answer { outcome, duration: Duration::from_millis(millis), aaaa };
    let world = |query: &Query| {
        let is_pair = query.manner == Manner::Paired;
        let aaaa = is_pair.then(|| Box::new(answer(code(Rcode::NoError), None)));
        let is_lost = is_pair && query.attempt < lost;
        (None, answer(if is_lost { Err(Failure::Timeout) } else { code(Rcode::NoError) }, aaaa))
    };
    let stats = losses(&rehearse(0, |log| sample.wanted(log), world));
    assert_eq!(stats.total(), stats.first_lost);
    (stats.pairs, stats.singles, stats.first_lost)
}

#[test]
fn the_sample_grows_after_a_loss_and_stops_at_three_or_on_a_slow_path() {
    for (lost, millis, may_grow, pairs_singles_lost) in [
        (0, 0, true, (64, 0, 0)),
        (1, 0, true, (96, 32, 1)),
        (1, 0, false, (64, 32, 1)),
        (2, 0, true, (96, 32, 2)),
        (3, 0, true, (16, 16, 3)),
        (0, 500, true, (64, 0, 0)),
        (0, 501, true, (16, 0, 0)),
    ] {
        assert_eq!(sample(lost, millis, may_grow), pairs_singles_lost, "{lost} lost, {millis} ms");
    }
}

#[test]
fn the_conntrack_race_needs_three_lost_second_queries_and_no_other_loss() {
    let race = LossStats { pairs: 16, second_lost: 3, singles: 16, ..LossStats::default() };
    assert!(race.fits_conntrack_race());
    for other in [
        LossStats { second_lost: 2, ..race },
        LossStats { first_lost: 1, ..race },
        LossStats { singles_lost: 1, ..race },
        LossStats { singles: 0, ..race },
    ] {
        assert!(!other.fits_conntrack_race(), "{other:?}");
    }
}
