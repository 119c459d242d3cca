//! What reaches a person when 500 nodes in 10 pools break, under kube-prometheus's routing.

use std::{
    collections::BTreeSet,
    fmt::Write,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    agents::exporter,
    files::{RULES, list, read, text},
    stack::Stack,
};

/// Each fleet has a namespace of its own, so Alertmanager groups them apart.
#[test]
fn one_fault_on_ten_pools_is_one_notification() {
    let began = Arc::new(Mutex::new(None::<Instant>));
    let fault = Arc::clone(&began);
    let exporter = exporter(move || metrics(fault.lock().unwrap().map(|began| began.elapsed())));
    let scrape =
        json!({"job_name": "fleets", "static_configs": [{"targets": [exporter.address()]}]});
    let stack = Stack::start(&[], MINUTE, &read(RULES), scrape);
    stack.wait_for_series("pool:nodeprobe_node_info:count");

    *began.lock().unwrap() = Some(Instant::now());
    // By now the slowest alerts are out, and with them any warning that repeats a critical one.
    stack.wait_for_series(&format!(
        r#"time() - ALERTS_FOR_STATE{{alertname="NodeprobePostQuantumFailing"}} > {}"#,
        (10 + 2) * MINUTE
    ));
    stack.wait_for("the alerts", |stack| stack.notifications().len() >= FLEETS.len());
    *began.lock().unwrap() = None;
    stack.wait_for("the resolutions", |stack| {
        let notifications = stack.notifications();
        notifications.iter().filter(|sent| sent["status"] == "resolved").count() >= FLEETS.len()
    });

    let notifications = stack.notifications();
    for fleet in &FLEETS {
        let sent: Vec<_> = notifications
            .iter()
            .filter(|sent| sent["groupLabels"]["namespace"] == fleet.namespace)
            .collect();
        let statuses: Vec<_> = sent.iter().map(|sent| text(&sent["status"])).collect();
        assert_eq!(statuses, ["firing", "resolved"], "{}", fleet.namespace);
        assert_eq!(sent[0]["commonLabels"]["alertname"], fleet.alert);
        let alerts = list(&sent[0]["alerts"]);
        let pools: BTreeSet<_> =
            alerts.iter().map(|alert| text(&alert["labels"]["pool"])).collect();
        assert_eq!((alerts.len(), pools.len()), (POOLS, POOLS), "{}", fleet.namespace);
        for alert in alerts {
            let description = text(&alert["annotations"]["description"]);
            let extent = format!("on {} of 50 nodes in pool", fleet.broken_per_pool);
            assert!(description.contains(&extent), "{description}");
        }
    }
}

struct Fleet {
    namespace: &'static str,
    code: &'static str,
    broken_per_pool: usize,
    alert: &'static str,
}

const FLEETS: [Fleet; 3] = [
    Fleet {
        namespace: "all",
        code: "tcp_timeout",
        broken_per_pool: 50,
        alert: "NodeprobeMostNodesFailing",
    },
    Fleet {
        namespace: "few",
        code: "tcp_timeout",
        broken_per_pool: 2,
        alert: "NodeprobeSomeNodesFailing",
    },
    Fleet {
        namespace: "firewall",
        code: "tls_split_hello_dropped",
        broken_per_pool: 50,
        alert: "NodeprobePostQuantumFailing",
    },
];
const POOLS: usize = 10;
const NODES_PER_POOL: usize = 50;
/// In seconds.
const MINUTE: u64 = 4;

/// One page with every node's series. Half of the pools notice the fault a minute after the others,
/// which is twice `group_wait`.
fn metrics(elapsed: Option<Duration>) -> String {
    let mut page = String::new();
    for Fleet { namespace, code, broken_per_pool, .. } in FLEETS {
        for index in 0..POOLS * NODES_PER_POOL {
            let (pool, place) = (index / NODES_PER_POOL, index % NODES_PER_POOL);
            let node =
                format!(r#"namespace="{namespace}",network="pod",node="{index}",pool="{pool}""#);
            writeln!(page, "nodeprobe_node_info{{{node}}} 1").unwrap();
            let noticed = Duration::from_secs(MINUTE * (pool as u64 % 2));
            if place < broken_per_pool && elapsed.is_some_and(|elapsed| elapsed >= noticed) {
                let finding = format!(r#"code="{code}",level="failure",target="sts""#);
                writeln!(page, "nodeprobe_finding{{{node},{finding}}} 1").unwrap();
            }
        }
    }
    page + "nodeprobe_build_info 1\n"
}
