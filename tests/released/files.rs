//! Stored configs keep their meaning, and stored reports open whole.

use std::time::Duration;

use nodeprobe::config::Config;
use serde_json::Value;

use crate::{RELEASES, leaves};

#[test]
fn a_config_with_every_key_gives_the_same_plan() {
    for release in RELEASES {
        let plan =
            release.run("check --dry-run -o json --resolv-conf resolv.conf --config config.yaml");
        let (plan, released) = (plan.report(), release.json("plan.json"));
        let count = |plan: &Value| plan["targets"].as_array().unwrap().len();
        assert_eq!(count(&plan), count(&released));
        // The two sentences may be reworded.
        assert_holds(&plan, &released, &["reason", "trust"]);
        let files = |at: usize| plan["targets"][at]["trust"].to_string().matches(".pem").count();
        assert_eq!([files(2), files(7), files(8)], [1, 2, 1]);
    }
}

#[test]
fn the_keys_that_no_plan_shows_keep_their_meaning() {
    for release in RELEASES {
        let config = Config::from_file(&release.folder().join("config.yaml")).unwrap();
        assert_eq!([config.interval, config.node.grace], [90, 600].map(Duration::from_secs));
        assert_eq!(config.cloud.partition.unwrap().name(), "aws-us-gov");
        assert_eq!((config.cloud.fips, config.cloud.dual_stack), (Some(true), Some(false)));
        assert_eq!(config.dns.service.unwrap().to_string(), "dns/resolver");
        assert_eq!(format!("{:?}", config.dns.local_caches), "[192.0.2.53]");
        assert_eq!(config.node.pool_label.unwrap(), "example.test/pool");
        assert_eq!(config.kubernetes.api_server.unwrap().to_string(), "api.example.test:6443");
        assert_eq!(config.kubernetes.token_dir, release.folder().join("token"));
    }
}

#[test]
fn the_keys_of_the_second_release_keep_their_meaning() {
    let config = Config::from_file(&RELEASES[1].folder().join("config.yaml")).unwrap();
    assert_eq!(config.conditions.targets, ["vault", "aws-ec2"]);
    assert!(config.conditions.ignore_post_quantum && config.trace);
    let terms: Vec<_> = config.overrides[3..].iter().map(|rule| rule.terms()).collect();
    assert_eq!(terms, [" in pool spot", " until 2999-03-01: ticket 4711"]);
}

#[test]
fn a_report_opens_whole() {
    let [first, second] = RELEASES;
    for (release, file) in [(first, "report.json"), (second, "report.json"), (second, "split.json")]
    {
        let fleet = release.run(&format!("fleet --from {file} -o json"));
        assert_eq!(fleet.exit, Some(1), "{fleet}");
        let (node, released) = (&fleet.report()["nodes"][0], release.json(file));
        for key in ["time", "status", "node", "checks", "findings", "clients"] {
            if let Some(part) = released.get(key) {
                assert_holds(&node[key], part, &[]);
            }
        }
    }
}

#[test]
fn a_fleet_report_opens_whole() {
    for release in RELEASES {
        let fleet = release.run("fleet --from fleet.json -o json");
        assert_eq!(fleet.exit, Some(1), "{fleet}");
        assert_holds(&fleet.report(), &release.json("fleet.json"), &[]);
        assert!(release.run("fleet --from fleet.json").stdout.contains("tcp_refused"));
    }
}

#[track_caller]
fn assert_holds(now: &Value, released: &Value, but_for: &[&str]) {
    for (path, value) in leaves(released) {
        if !but_for.iter().any(|key| path.ends_with(key)) {
            assert_eq!(now.pointer(&path), Some(value), "at {path} of {now:#}");
        }
    }
}
