//! `nodeprobe fleet` against the agents of a real cluster.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Lab, N1, N2, Release, Run, Undo, short_rounds, wait_for};

const BINARY: &str = env!("CARGO_BIN_EXE_nodeprobe");

#[test]
fn names_the_broken_node_and_what_sets_it_apart_by_either_route() {
    let lab = Lab::take();
    let _labels = [
        label(&lab, N1.name, "karpenter.sh/nodepool=general example.com/identity=abc"),
        label(&lab, N2.name, "karpenter.sh/nodepool=spot"),
    ];
    let mut values = short_rounds();
    values["config"]["dns"] = json!({"serviceIP": Lab::DNS_SERVICE});
    let release = Release::install(&lab, values);
    release.agent(N1).report_where("a round", |report| report.unconfirmed.is_empty());
    release.agent(N2).report_with("dns_wrong_nameserver");

    let names_it = |command: &mut Command| {
        let printed = says(
            command,
            1,
            &[
                "dns_wrong_nameserver on 1 node",
                "Nodes: k-n2",
                "in pool `spot`",
                &format!("has nameserver {}", Lab::WRONG_DNS),
                "lacks the label `example.com/identity`",
                "2 nodes, 1 failing",
            ],
        );
        assert!(!printed.contains("no report") && !printed.contains("hostname"), "{printed}");
    };
    names_it(&mut fleet(&lab, "--via proxy"));
    names_it(&mut fleet(&lab, "--via port-forward"));
    says(&mut fleet(&lab, "-l karpenter.sh/nodepool=general"), 0, &["1 node,"]);

    let dir = TempDir::new().unwrap();
    let saved = dir.path().join("fleet.json");
    fs::write(&saved, fleet(&lab, "-o json").output().unwrap().stdout).unwrap();
    names_it(fleet(&lab, "--from").arg(&saved));

    symlink(BINARY, dir.path().join("kubectl-nodeprobe")).unwrap();
    let as_plugin = format!("PATH={}:$PATH kubectl nodeprobe", dir.path().display());
    names_it(lab.run("sh -c").arg(as_plugin));

    // As in a control plane without a route to the pods.
    let no_route = lab.drop_packets(N2, &format!("-s {} -d {}", Lab::CONTROL_PLANE, N2.pods));
    names_it(&mut fleet(&lab, ""));
    says(&mut fleet(&lab, "--via proxy --timeout 3s"), 1, &["k-n2: it cannot be reached"]);
    drop(no_route);

    // Each of the manual's permissions is named when it is missing, and they are enough.
    let operator = kubeconfig_as(&lab, "operator", &dir);
    let as_operator = |route| fleet(&lab, &format!("--kubeconfig {operator} --via {route}"));
    says(&mut as_operator("auto"), 2, &["`list` on `pods`"]);
    let _role = grant(&lab, "operator");
    wait_for("the role", || lab.kubectl("auth can-i list nodes --as operator").attempt());
    names_it(&mut as_operator("proxy"));
    names_it(&mut as_operator("port-forward"));
}

fn fleet(lab: &Lab, words: &str) -> Command {
    let mut command = lab.run("");
    command.args([BINARY, "fleet"]).args(words.split_whitespace());
    command
}

/// What it printed, unwrapped.
#[track_caller]
fn says(command: &mut Command, status: i32, phrases: &[&str]) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    println!("{command:?}\n{printed}");
    assert_eq!(output.status.code(), Some(status));
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(printed.contains(phrase), "no {phrase:?}");
    }
    printed
}

/// Sets labels, and puts back the node's own when dropped.
fn label<'a>(lab: &'a Lab, node: &'a str, labels: &str) -> Undo<'a> {
    let before =
        lab.kubectl(&format!("get node {node} -o json")).json()["metadata"]["labels"].take();
    lab.kubectl(&format!("label --overwrite node {node} {labels}")).text();
    let patch = json!([{"op": "replace", "path": "/metadata/labels", "value": before}]).to_string();
    Undo::new(move || {
        lab.kubectl(&format!("patch node {node} --type json -p")).arg(&patch).attempt()
    })
}

/// The path of a kubeconfig that impersonates `user`.
fn kubeconfig_as(lab: &Lab, user: &str, dir: &TempDir) -> String {
    let mut config: Value = lab.kubectl("config view --flatten -o json").json();
    config["users"][0]["user"]["as"] = json!(user);
    let path = dir.path().join("kubeconfig");
    fs::write(&path, config.to_string()).unwrap();
    path.display().to_string()
}

/// Binds the manual's ClusterRole to `user`.
fn grant<'a>(lab: &'a Lab, user: &str) -> Undo<'a> {
    let mut blocks = include_str!("../../../docs/fleet.md").split("```");
    let role = blocks.find_map(|block| block.strip_prefix("yaml\n")).unwrap();
    lab.kubectl("apply -f -").input(role).text();
    let binding = "clusterrolebinding nodeprobe-fleet --clusterrole nodeprobe-fleet";
    lab.kubectl(&format!("create {binding} --user {user}")).text();
    Undo::new(|| lab.kubectl("delete clusterrole,clusterrolebinding nodeprobe-fleet").attempt())
}
