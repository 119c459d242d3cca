//! What an agent serves, in the scene in which the fixtures were recorded.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::{
    RELEASES, assert_none_lost, leaves,
    support::{DeadPort, HOST, Pod, THIRD_HOST, healthy_dns, loopback, origin, wait_until},
};

#[test]
fn the_routes_series_and_keys_are_still_served() {
    let (dns, refusing) = (healthy_dns(10), DeadPort::refusing((loopback(1), 0).into()));
    let agent = Pod::in_cluster()
        .nameserver(&dns)
        .dns_service(&dns)
        .flags(&["--node-name", "node-a", &format!("https://{HOST}:{}/", origin().port())])
        .named_target(THIRD_HOST, refusing.address().port())
        .agent();
    agent.wait_for_findings(&["tcp_refused"]);
    wait_until("the URL is answered", || {
        agent.metric("nodeprobe_http_status_code", &[]) == [200.0]
    });

    for release in RELEASES {
        assert_none_lost(series(&release.text("metrics.txt")), series(&agent.get("/metrics").1));
        assert_none_lost(keys(&release.json("report.json")), keys(&agent.report()));
    }
    assert_eq!(["/", "/healthz", "/readyz"].map(|route| agent.get(route).0), [200; 3]);
}

/// Each type and each series, with the values of those labels that have a fixed set.
fn series(page: &str) -> BTreeSet<String> {
    let varying = Regex::new(r#"(target|version|group)="[^"]*"| [-+.e\d]+$"#).unwrap();
    page.lines().map(|line| varying.replace_all(line, "$1").into_owned()).collect()
}

/// Each stable key, and the type of its value.
fn keys(report: &Value) -> BTreeSet<String> {
    let index = Regex::new(r"/\d+").unwrap();
    let stable = leaves(report)
        .into_iter()
        .filter(|(path, it)| !path.starts_with("/details") && !it.is_null());
    let key = |(path, value): (String, &Value)| {
        format!("{} {:?}", index.replace_all(&path, "[]"), std::mem::discriminant(value))
    };
    stable.map(key).collect()
}
