//! Connections that die at random must not be taken for a firewall or a black hole.

use std::collections::BTreeMap;

use crate::{lab::*, process::each};

#[test]
fn with_30_percent_lost_at_most_one_run_in_100_names_a_cause() {
    let runs = setting("LAB_LOSS_RUNS", 20);
    for scenario in ["lossy", "lossy-syn"] {
        let lab = Lab::up(scenario);
        let outcomes = each(0..runs, |_| lab.check(&[HOST]));
        let mut verdicts = BTreeMap::<_, usize>::new();
        for outcome in &outcomes {
            *verdicts.entry(outcome.findings()).or_default() += 1;
        }
        println!("{scenario}: {verdicts:?}");
        assert!(outcomes.iter().any(|outcome| outcome.exit == Some(1)), "the lab lost nothing");
        let blamed = outcomes.iter().filter(|outcome| outcome.path_causes() > 0).count();
        assert!(blamed <= runs.div_ceil(100), "{scenario}: {verdicts:?}");
    }
}

#[test]
fn loss_on_top_of_a_real_fault_names_that_fault_or_none() {
    let runs = setting("LAB_LOSS_RUNS", 20) / 5;
    for (scenario, cause) in [("firewall-drop+lossy", SPLIT_HELLO), ("mtu-in+lossy", BLACK_HOLE)] {
        let lab = Lab::up(scenario);
        let outcomes = each(0..runs, |_| lab.check(&[HOST]));
        let named = outcomes.iter().filter(|outcome| outcome.path_causes() > 0);
        let (right, wrong): (Vec<_>, Vec<_>) = named.partition(|named| named.findings() == [cause]);
        println!("{scenario}: {} right and {} wrong in {runs} runs", right.len(), wrong.len());
        assert!(outcomes.iter().all(|outcome| outcome.exit == Some(1)));
        assert!(wrong.len() <= runs.div_ceil(100), "{}", wrong[0]);
    }
}
