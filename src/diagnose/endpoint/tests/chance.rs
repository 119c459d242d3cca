//! Seeded simulations of loss, alone and on top of each fault.
//!
//! `SIMULATED_RUNS`, at build time, sets the runs for each kind and rate of loss.

use super::{super::Memory, *};

#[test]
fn a_sound_path_that_loses_connections_gets_a_cause_under_once_in_1000() {
    let runs = option_env!("SIMULATED_RUNS").map_or(100, |runs| runs.parse().unwrap());
    let (mut all, mut named) = (0, 0);
    for percent in [10, 30, 50, 70] {
        for lost in ['s', 'T', 'r'] {
            let has_a_cause = |seed: &u64| {
                let setup = Setup { seed: *seed, ..Setup::new() };
                let found = setup.codes(lossy("o", lost, percent, *seed));
                !["", "intermittent_failure", "tls_handshake_failed"].contains(&found.as_str())
            };
            let count = (0..runs).filter(has_a_cause).count() as u64;
            println!("simulated: {count} of {runs} named a cause at {percent}% of '{lost}'");
            assert!(count <= 1 + runs / 1_000, "{count} of {runs} at {percent}% of '{lost}'");
            (all, named) = (all + runs, named + count);
        }
    }
    assert!(named * 1_000 < all, "{named} of {all}");
}

#[test]
fn loss_at_all_of_eight_addresses_seldom_singles_one_out() {
    let mut singled_out = Vec::new();
    for (percent, lost) in [(50, 's'), (50, 'r'), (70, 'r'), (70, 'R')] {
        for seed in 0..40 {
            let setup = Setup { seed, addresses: 8, ..Setup::new() };
            if setup.codes(lossy("o", lost, percent, seed)).contains("some_addresses_failing") {
                singled_out.push((percent, lost, seed));
            }
        }
    }
    // Each of the 1,280 addresses is a chance of up to 1 in 1,000.
    assert!(singled_out.len() <= 2, "{singled_out:?}");
}

#[test]
fn a_dead_address_is_named_beside_lossy_ones() {
    for dead in ["s", "T", "r", "R"] {
        let mut others = lossy("o", 's', 30, 0);
        let path = |dial: &Dial| match dial.address == address(2) {
            true => steady(dead, dial),
            false => others(dial),
        };
        let (conclusion, _) = Setup { addresses: 3, ..Setup::new() }.run(path);
        assert_eq!(codes(&conclusion), "some_addresses_failing", "{dead}");
        assert_eq!(conclusion.evidence().address, address(2), "{dead}");
    }
}

#[test]
fn a_fault_under_30_percent_loss_is_named_within_three_rounds_and_no_other_is() {
    for (row, expected) in [
        ("ossss", "tls_split_hello_dropped"),
        ("ossoo", "path_mtu_black_hole"),
        ("sssso", "path_mtu_black_hole"),
        ("oaooa", "tls_post_quantum_rejected"),
    ] {
        for seed in 0..6 {
            let found = rounds(3, seed, lossy(row, 's', 30, seed));
            let is_vague = |codes: &String| codes == "intermittent_failure";
            assert!(found.iter().any(|codes| codes == expected), "{row}, {seed}: {found:?}");
            assert!(
                found.iter().all(|it| it == expected || is_vague(it)),
                "{row}, {seed}: {found:?}"
            );
        }
    }
}

#[test]
fn counts_that_prove_nothing_in_one_round_are_added_to_in_the_next() {
    let mut repeats = 1_u32..;
    let found = rounds(3, 0, |dial| {
        let is_lost = dial.purpose == Purpose::Compare && repeats.next().unwrap() % 9 != 0;
        if is_lost { attempt('T') } else { steady("ossss", dial) }
    });
    assert_eq!(found[0], "intermittent_failure");
    assert!(found.contains(&"tls_split_hello_dropped".to_owned()), "{found:?}");
}

#[test]
fn one_lost_step_does_not_bend_the_measured_mtu() {
    for lost_step in 0..8 {
        let mut steps = 0..;
        let (conclusion, _) = Setup::new().run(|dial| {
            match dial.purpose == Purpose::Bisect && steps.next() == Some(lost_step) {
                true => attempt('s'),
                false => steady("ossoo", dial),
            }
        });
        assert_eq!(conclusion.evidence().largest_segment.map(|limit| limit.bytes), Some(1_360));
    }
}

/// The codes of some rounds that learn from each other.
fn rounds(count: usize, seed: u64, mut path: impl FnMut(&Dial) -> Attempt) -> Vec<String> {
    let mut memory = Memory::default();
    let round = |_| {
        let (conclusion, _) =
            Setup { seed, history: memory.history(), ..Setup::new() }.run(&mut path);
        memory.learn(&conclusion.update);
        codes(&conclusion)
    };
    (0..count).map(round).collect()
}

pub fn lossy(row: &str, lost: char, percent: u8, seed: u64) -> impl FnMut(&Dial) -> Attempt {
    let mut dice = fastrand::Rng::with_seed(seed);
    move |dial| if dice.u8(..100) < percent { attempt(lost) } else { steady(row, dial) }
}
