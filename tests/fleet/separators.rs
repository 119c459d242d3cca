//! What is claimed to separate failing nodes from healthy ones, and what is not.

use fastrand::Rng;
use nodeprobe::fleet::Reader;
use serde_json::{Map, Value, json};

use crate::support::{finding, fleet_report, from, member};

/// Nodes in ten pools, with fifty labels of 2 to 8 values, some of them missing.
fn generated(
    seed: u64,
    nodes: usize,
    mut fails: impl FnMut(&str, &Map<String, Value>, &mut Rng) -> bool,
) -> Value {
    let mut random = Rng::with_seed(seed);
    fleet_report((0..nodes).map(|index| {
        let name = format!("node-{index}");
        let mut labels = Map::from_iter([("serial".to_owned(), json!(random.u64(..).to_string()))]);
        for label in 0..50 {
            if label % 5 != 0 || random.f64() < 0.9 {
                labels.insert(
                    format!("l{label}"),
                    json!(format!("v{}", random.usize(..2 + label % 7))),
                );
            }
        }
        let pool = format!("p{}", random.usize(..10));
        let failure =
            fails(&pool, &labels, &mut random).then(|| finding("tcp_timeout", Some("sts")));
        member(&name, &pool, labels.into(), failure.as_slice())
    }))
}

fn comparison(fleet: &Value) -> Value {
    let mut reader = Reader::default();
    reader.add("fleet", fleet.to_string().as_bytes()).unwrap();
    serde_json::to_value(reader.finish()).unwrap()["causes"][0]["comparison"].take()
}

fn separators(fleet: &Value) -> Vec<Value> {
    let comparison = comparison(fleet);
    comparison["separators"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["traits"].clone())
        .collect()
}

fn pool(name: &str) -> Value {
    json!([{"attribute": "pool", "value": name, "present": true}])
}

#[test]
fn finds_a_planted_separator_among_5000_nodes_despite_noise() {
    let fleet = generated(1, 5_000, |_, labels, random| {
        random.f64() < if labels.contains_key("l35") { 0.01 } else { 0.9 }
    });
    assert_eq!(
        separators(&fleet),
        [json!([{"attribute": "label", "key": "l35", "present": false}])]
    );
}

#[test]
fn claims_nothing_when_failures_are_random() {
    let sizes = [(5_000, 0.05, 1), (500, 0.02, 5), (200, 0.5, 10), (40, 0.3, 50)];
    for (nodes, rate, runs) in sizes {
        for seed in 0..runs {
            let fleet = generated(seed, nodes, |_, _, random| random.f64() < rate);
            assert_eq!(separators(&fleet), [] as [Value; 0], "{nodes} nodes, seed {seed}");
        }
    }
    let fleet = generated(0, 500, |_, _, random| random.f64() < 0.1);
    from(fleet).says(1, &["Nothing that bears on this separates the failing nodes from the"]);
}

#[test]
fn finds_both_of_two_broken_pools() {
    let found = separators(&generated(2, 500, |pool, _, _| matches!(pool, "p3" | "p7")));
    assert!(
        found.len() == 2 && found.contains(&pool("p3")) && found.contains(&pool("p7")),
        "{found:?}"
    );
}

#[test]
fn finds_both_halves_of_a_combination() {
    let fleet = generated(3, 1_000, |pool, labels, _| pool == "p3" && labels["l1"] == "v2");
    let label = json!([{"attribute": "label", "key": "l1", "value": "v2", "present": true}]);
    assert_eq!(separators(&fleet), [pool("p3"), label]);
}

#[test]
fn leaves_out_a_trait_that_only_overlaps_the_separator() {
    let fleet = fleet_report((0..200).map(|index| {
        let failure = (index < 40).then(|| finding("tcp_timeout", Some("sts")));
        let labels = if index < 100 { json!({"capacity": "spot"}) } else { json!({}) };
        member(
            &format!("n{index}"),
            if index < 40 { "bad" } else { "good" },
            labels,
            failure.as_slice(),
        )
    }));
    assert_eq!(separators(&fleet), [pool("bad")]);
}

#[test]
fn counts_the_exceptions_to_a_near_perfect_separator() {
    let fleet = fleet_report((0..60).map(|index| {
        let failure = (1..=20).contains(&index).then(|| finding("tcp_timeout", Some("sts")));
        member(
            &format!("n{index}"),
            if index < 20 { "spot" } else { "general" },
            json!({}),
            failure.as_slice(),
        )
    }));
    from(fleet).says(
        1,
        &["19 of the 20 failing nodes, and 1 of the 40 healthy ones, are in pool `spot`."],
    );
}

#[test]
fn two_nodes_get_their_differences_and_a_caution() {
    let labels = |name: &str| json!({"kubernetes.io/hostname": name.to_uppercase(), "alias": name});
    let mut good = member("first", "system", labels("first"), &[]);
    good["labels"]["identity"] = json!("abc");
    let mut bad =
        member("second", "spot", labels("second"), &[finding("dns_wrong_nameserver", None)]);
    bad["node"]["nameservers"] = json!(["10.0.0.10"]);
    let fleet = fleet_report([good, bad]);
    assert_eq!(separators(&fleet), [] as [Value; 0]);
    from(fleet).says(
        1,
        &["The failing node, unlike the healthy one, is in pool `spot`, has nameserver \
        10.0.0.10, and lacks the label `identity`. So few nodes prove little"],
    );
}

#[test]
fn a_nameserver_that_may_differ_by_chance_is_not_set_beside_a_firewalls_fault() {
    let failure = [finding("tls_split_hello_dropped", Some("sts"))];
    let mut bad = member("second", "spot", json!({}), &failure);
    bad["node"]["nameservers"] = json!(["10.0.0.10"]);
    from(fleet_report([member("first", "system", json!({}), &[]), bad]))
        .says(1, &["unlike the healthy one, is in pool `spot`. So few nodes"]);
}

#[test]
fn a_node_that_did_not_pass_the_check_is_no_healthy_one() {
    let failing = member("a", "spot", json!({}), &[finding("tcp_timeout", Some("sts"))]);
    let mut other_targets = member("b", "general", json!({}), &[]);
    other_targets["checks"][1]["target"] = json!("vault");
    let mut blocked = member("c", "general", json!({}), &[]);
    let untried =
        json!({"area": "endpoint", "target": "sts", "name": "connect", "status": "skipped"});
    blocked["checks"].as_array_mut().unwrap().push(untried);
    let mut host = member("d", "general", json!({}), &[]);
    host["node"]["network"] = json!("host");
    let silent = json!({"name": "e", "state": "silent", "status": "unknown"});
    from(fleet_report([failing, other_targets, blocked, host, silent]))
        .says(1, &["There is no healthy node to compare with."]);
}

#[test]
fn a_node_whose_labels_are_unknown_does_not_lack_them() {
    let failing = member("a", "spot", Value::Null, &[finding("tcp_timeout", Some("sts"))]);
    from(fleet_report([failing, member("b", "spot", json!({"role": "x"}), &[])]))
        .says(1, &["Nothing that bears on this separates the failing node from the healthy one."]);
}
