//! What the tests of `sweep`, `pod` and `fleet` share: the command on the control plane.

use std::{
    fs,
    os::unix::fs::symlink,
    process::{Child, Command, Output, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Lab, N1, N2, Run, Undo, wait_for};

pub const IMAGE: &str = "localhost/nodeprobe:lab";
pub const BINARY: &str = env!("CARGO_BIN_EXE_nodeprobe");

pub fn nodeprobe(lab: &Lab, words: &str) -> Command {
    let mut command = lab.run("");
    command.arg(BINARY).args(words.split_whitespace());
    command
}

pub fn as_plugin(lab: &Lab, dir: &TempDir, words: &str) -> Command {
    symlink(BINARY, dir.path().join("kubectl-nodeprobe")).unwrap();
    let mut command = lab.run("sh -c");
    command.arg(format!("PATH={}:$PATH kubectl nodeprobe {words}", dir.path().display()));
    command
}

/// Gives both nodes the image under this repository and the crate's version, as if they had pulled it.
pub fn publish_image(lab: &Lab, repository: &str) {
    let name = format!("{repository}:{}", env!("CARGO_PKG_VERSION"));
    for node in [N1, N2] {
        lab.on_node(node, &format!("ctr -n k8s.io images tag --force {IMAGE} {name}")).text();
    }
}

/// A run in the background, so that several can share the wait. It is killed when dropped.
pub struct Running(Option<Child>);

impl Running {
    pub fn start(mut command: Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn signal(&self, name: &str) {
        let id = self.0.as_ref().unwrap().id();
        Command::new("sh").arg("-c").arg(format!("kill -{name} {id}")).text();
    }

    /// Waits for its end, and returns what it printed, unwrapped.
    #[track_caller]
    pub fn says(mut self, status: i32, phrases: &[&str]) -> String {
        let Output { status: ended, stdout, stderr } =
            self.0.take().unwrap().wait_with_output().unwrap();
        let printed = String::from_utf8([stderr, stdout].concat()).unwrap();
        println!("{printed}");
        assert_eq!(ended.code(), Some(status));
        let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(printed.contains(phrase), "no {phrase:?}");
        }
        printed
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            // It may have ended by itself.
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The path of a copy of the administrator's kubeconfig, with a change.
pub fn kubeconfig(lab: &Lab, dir: &TempDir, name: &str, change: impl Fn(&mut Value)) -> String {
    let mut config = lab.kubectl("config view --flatten -o json").json();
    change(&mut config);
    let path = dir.path().join(name);
    fs::write(&path, config.to_string()).unwrap();
    path.display().to_string()
}

/// The path of a kubeconfig that impersonates `user`.
pub fn kubeconfig_as(lab: &Lab, dir: &TempDir, user: &str) -> String {
    kubeconfig(lab, dir, user, |config| config["users"][0]["user"]["as"] = json!(user))
}

/// Gives the user `operator` the role in the manual's page on security.
pub fn grant(lab: &Lab) -> Undo<'_> {
    let mut blocks = include_str!("../../../docs/security.md").split("```");
    let role = blocks.find_map(|block| block.strip_prefix("yaml\n")).unwrap();
    lab.kubectl("apply -f -").input(role).text();
    let binding = "clusterrolebinding nodeprobe-sweep --clusterrole nodeprobe-sweep";
    lab.kubectl(&format!("create {binding} --user operator")).text();
    wait_for("the role", || lab.kubectl("auth can-i create jobs --as operator").attempt());
    Undo::new(|| lab.kubectl("delete clusterrole,clusterrolebinding nodeprobe-sweep").attempt())
}

/// A `restricted` namespace that can run pods.
pub fn namespace(lab: &Lab, name: &str) {
    lab.namespace(name, "restricted");
    wait_for("its account", || lab.kubectl(&format!("-n {name} get sa default")).attempt());
}

/// What `sweep` and `pod` have created and not removed, one a line.
pub fn leftovers(lab: &Lab) -> String {
    let label = "app.kubernetes.io/name in (nodeprobe-sweep,nodeprobe-stand-in)";
    lab.kubectl("get jobs,pods,secrets -A --no-headers -l").arg(label).text()
}
