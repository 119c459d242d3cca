//! The dashboards as documents. `queries` runs what they ask.

use std::{fs, process::Command};

use crate::files::{DASHBOARDS, dashboard, dashboard_file, list, output, path, text};

#[test]
fn they_match_grafanas_schema() {
    output(validator().args(DASHBOARDS.map(|name| path(&dashboard_file(name)))));
}

#[test]
fn the_schema_refuses_mistakes() {
    let mut damaged = dashboard("node");
    damaged["refersh"] = "1m".into();
    damaged["panels"][0]["options"]["colorMode"] = "loud".into();
    damaged["panels"][1]["type"] = "some-plugin".into();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, damaged.to_string()).unwrap();
    let result = validator().arg(file.path()).output().unwrap();
    let errors = String::from_utf8_lossy(&result.stdout);
    assert!(!result.status.success());
    for mistake in ["refersh", "colorMode", "some-plugin"] {
        assert!(errors.contains(mistake), "{mistake} passed: {errors}");
    }
}

#[test]
fn they_have_stable_uids_variables_descriptions_and_units() {
    for name in DASHBOARDS {
        let dashboard = dashboard(name);
        assert_eq!(dashboard["uid"], format!("nodeprobe-{name}"));
        let variables = list(&dashboard["templating"]["list"]);
        let variables: Vec<_> = variables.iter().map(|variable| text(&variable["name"])).collect();
        assert_eq!(variables, ["datasource", "cluster", "network", "pool", "node"]);

        for panel in list(&dashboard["panels"]).iter().filter(|panel| panel["type"] != "row") {
            let title = text(&panel["title"]);
            assert!(text(&panel["description"]).ends_with('.'), "{title}");
            assert_eq!(panel["datasource"]["uid"], "${datasource}", "{title}");
            // A table's units are in its columns.
            let has_unit = panel["fieldConfig"]["defaults"]["unit"].is_string();
            assert!(has_unit || panel["type"] == "table", "{title}");
        }
    }
}

#[test]
fn every_list_of_nodes_is_capped_and_links_to_the_node_dashboard() {
    let fleet = dashboard("fleet");
    let lists_nodes = |panel: &&serde_json::Value| {
        panel["transformations"][1]["options"]["indexByName"].get("node").is_some()
    };
    let tables: Vec<_> = list(&fleet["panels"]).iter().filter(lists_nodes).collect();
    assert_eq!(tables.len(), 3);
    for table in tables {
        assert!(text(&table["targets"][0]["expr"]).starts_with("topk(100, "));
        let overrides = table["fieldConfig"]["overrides"].to_string();
        assert!(overrides.contains("/d/nodeprobe-node?") && overrides.contains("var-node="));
    }
}

fn validator() -> Command {
    let mut node = Command::new("node");
    node.arg(path("tests/lab/monitoring/schema/validate.cjs"));
    node
}
