//! Flags, finding codes and chart values.

use std::{collections::BTreeSet, fs};

use regex::Regex;
use serde_json::Value;

use crate::{RELEASES, assert_none_lost, leaves};

#[test]
fn every_flag_is_still_taken() {
    let flag = Regex::new(r"(?m)^ +(?:(-\w), )?(--[a-z-]+)( <)?").unwrap();
    let mut now = BTreeSet::new();
    for command in ["check", "agent", "fleet", "sweep", "pod", "explain", "validate", "demo"] {
        let help = RELEASES[0].run(&format!("{command} -h"));
        assert_eq!(help.exit, Some(0), "{help}");
        for found in flag.captures_iter(&help.stdout) {
            let long = format!("{}{}", &found[2], found.get(3).map_or("", |_| " VALUE"));
            now.extend(found.get(1).map(|short| format!("{command} {} {long}", short.as_str())));
            now.insert(format!("{command} {long}"));
        }
    }
    for release in RELEASES {
        assert_none_lost(release.text("flags.txt").lines().map(Into::into).collect(), now.clone());
    }

    let unlisted = RELEASES[0].run("fleet -A --request-timeout 5s --from report.json");
    assert_eq!(unlisted.exit, Some(1), "{unlisted}");
}

#[test]
fn every_code_is_still_explained_at_its_level() {
    let codes = |text: &str| {
        let start = |line: &str| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        text.lines().map(start).collect()
    };
    for release in RELEASES {
        assert_none_lost(codes(&release.text("codes.txt")), codes(&release.run("explain").stdout));
    }
}

#[test]
fn the_chart_still_takes_every_value() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/helm/nodeprobe/values.schema.json");
    let schema: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let values =
        RELEASES.map(|it| serde_saphyr::from_str::<Value>(&it.text("values.yaml")).unwrap());
    for (path, _) in values.iter().flat_map(leaves) {
        let mut schema = &schema;
        for key in path.split('/').skip(1) {
            let is_closed = schema["additionalProperties"] == false;
            schema = &schema["properties"][key];
            assert!(!is_closed || !schema.is_null(), "the chart refuses {path}");
        }
    }
}
