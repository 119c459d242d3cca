//! The agent on a path that changes or keeps losing connections.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::{lab::*, process::wait_until};

#[test]
fn a_firewall_that_gives_way_to_a_black_hole_is_noticed() {
    let lab = Lab::up("firewall-drop");
    let _agent = lab.nodeprobe(&[], &[&["agent", HOST, "--interval", "1s"], USUAL_FLAGS].concat());
    wait_until("the firewall is reused", || {
        let finding = &report(&lab)["findings"][0];
        finding["code"] == "tls_split_hello_dropped"
            && finding.to_string().contains("earlier round")
    });
    lab.apply("mtu-out");
    lab.apply("firewall-removed");
    let before = rounds(&lab);
    wait_until("the black hole is named", || codes(&lab) == ["path_mtu_black_hole"]);
    assert!(rounds(&lab) - before <= 5, "{} rounds", rounds(&lab) - before);
}

#[test]
fn a_firewall_is_named_under_loss_and_the_name_stands() {
    let lab = Lab::up("firewall-drop+lossy");
    let _agent = lab.nodeprobe(&[], &[&["agent", HOST, "--interval", "1s"], USUAL_FLAGS].concat());
    wait_until("the firewall is named", || codes(&lab) == ["tls_split_hello_dropped"]);
    let last = rounds(&lab) + 3;
    wait_until("more rounds have run", || {
        assert_eq!(codes(&lab), ["tls_split_hello_dropped"]);
        rounds(&lab) >= last
    });
}

#[test]
fn the_ports_that_a_firewall_goes_on_dropping_are_not_those_that_workloads_get() {
    let lab = Lab::up("firewall-drop");
    let _agent = lab.nodeprobe(&[], &[&["agent", HOST, "--interval", "1s"], USUAL_FLAGS].concat());
    wait_until("the firewall is named", || codes(&lab) == ["tls_split_hello_dropped"]);
    let last = rounds(&lab) + 2;
    wait_until("more rounds have run", || rounds(&lab) >= last);

    let log = fs::read_to_string(lab.file("eve.json")).unwrap();
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let drops = events.filter(|event| event["event_type"] == "drop" && event["dest_port"] == 443);
    let ports: BTreeSet<_> = drops.map(|event| event["src_port"].as_u64().unwrap()).collect();
    let own = "curl -so /dev/null -k -w %{local_port} https://sts.lab.test/";
    let workloads: u64 = lab.spawn(&["sh", "-c", own]).finish().stdout.trim().parse().unwrap();
    // Only the first hello is sent before anything is known to fail.
    let shared = ports.iter().filter(|port| *port % 2 == workloads % 2).count();
    assert!(ports.len() > 20 && shared <= 1, "{ports:?} beside {workloads}");
}

fn codes(lab: &Lab) -> Vec<String> {
    let report = report(lab);
    let findings = report["findings"].as_array().into_iter().flatten();
    findings.map(|finding| finding["code"].as_str().unwrap().to_owned()).collect()
}

/// Null until the agent listens.
fn report(lab: &Lab) -> Value {
    serde_json::from_str(&lab.get("/report")).unwrap_or_default()
}

fn rounds(lab: &Lab) -> usize {
    let metrics = lab.get("/metrics");
    let line = metrics.lines().find(|line| line.starts_with("nodeprobe_rounds_total")).unwrap();
    line.rsplit(' ').next().unwrap().parse::<f64>().unwrap() as usize
}
