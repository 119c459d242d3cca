//! The guides' commands, as they are printed. One node is behind a firewall, and the other has the
//! wrong nameserver.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    thread,
};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    harness::{Cloud, Lab, N1, Release, Run, Undo},
    operator::{BINARY, Running, namespace, publish_image},
};

const FIREWALL: &str = "tls_split_hello_dropped";
const NAMESERVER: &str = "dns_wrong_nameserver on 1 node";

#[test]
fn each_command_does_what_its_guide_says() {
    let lab = Lab::take();
    let cloud = Cloud::start(&lab);
    let firewall = cloud.firewall(N1);
    let reader = Reader::new(&lab, &cloud);
    namespace(&lab, "default");
    let unlabel = "label namespace default pod-security.kubernetes.io/enforce-";
    let _as_before = Undo::new(|| lab.kubectl(unlabel).attempt());
    let _app = start_app(&lab);

    let on_one_node = format!("{FIREWALL} on 1 node");
    thread::scope(|scope| {
        scope.spawn(|| {
            reader.follows("some-nodes-time-out", &[(1, NAMESERVER), (1, &on_one_node)]);
        });
        scope.spawn(|| {
            let runtime = "Go 1.27: fails on 1 of 2 nodes";
            reader.follows("before-a-change", &[(1, runtime), (1, ""), (0, "unchanged")]);
        });
        scope.spawn(|| {
            reader.follows("one-pod-fails", &[(0, "Verdict: healthy"), (1, FIREWALL)]);
            reader.follows("ticket", &[(1, "")]);
        });
    });
    // These pods passed `restricted`, so the trace needed no privilege.
    let ticket = fs::read_to_string(reader.home.path().join("ticket.md")).unwrap();
    for part in [
        "**Hops:**",
        "## A working node",
        "openssl s_client",
        "dig @",
        "kubectl run nodeprobe-repro",
    ] {
        assert!(ticket.contains(part), "no {part} in {ticket}");
    }

    let release = Release::adopt(&lab);
    reader.follows(
        "install",
        &[(0, "deployed"), (1, NAMESERVER), (0, "has been upgraded"), (1, NAMESERVER)],
    );

    let mut values = cloud.values();
    values["config"]["targets"] = json!([Cloud::EXAMPLE]);
    release.upgrade(values);
    release.kubectl("rollout status daemonset/nodeprobe --timeout 90s").text();
    let agent = release.agent(N1);
    agent.report_with(FIREWALL);
    drop(firewall);
    agent.report_where("the night's end", |report| !report.cleared.is_empty());
    let morning = [(1, "Cleared on"), (0, r#""until":"#), (0, "finding cleared")];
    reader.follows("last-nights-alert", &morning);
}

/// Someone in a checkout, who has the command and has pushed the image.
struct Reader<'a> {
    lab: &'a Lab,
    home: TempDir,
}

impl<'a> Reader<'a> {
    fn new(lab: &'a Lab, cloud: &Cloud<'_>) -> Self {
        publish_image(lab, "registry.example.com/nodeprobe");
        let home = TempDir::new().unwrap();
        let path = |name| home.path().join(name);
        symlink(env::current_dir().unwrap().join("manifests"), path("manifests")).unwrap();
        // The lab's server has no certificate from a public CA.
        fs::write(path("ca.pem"), cloud.ca()).unwrap();
        let command = format!(
            "#!/bin/sh\n[ $1 = fleet ] || set -- \"$@\" --ca-file ca.pem\nexec {BINARY} \"$@\"\n"
        );
        fs::write(path("nodeprobe"), command).unwrap();
        fs::set_permissions(path("nodeprobe"), fs::Permissions::from_mode(0o755)).unwrap();
        Self { lab, home }
    }

    /// Runs the guide's commands in turn. Each has its exit status, and a phrase that it must print.
    fn follows(&self, guide: &str, expected: &[(i32, &str)]) {
        let page = fs::read_to_string(format!("docs/guides/{guide}.md")).unwrap();
        let page = page.replace("\\\n", "").replace("node-1", N1.name);
        let blocks = page.split("```").filter_map(|block| block.strip_prefix("sh\n"));
        let commands: Vec<_> = blocks.flat_map(str::lines).collect();
        assert_eq!(commands.len(), expected.len(), "{commands:#?}");
        for (command, (status, phrase)) in commands.iter().zip(expected) {
            let mut shell = self.lab.run("sh -c");
            let home = self.home.path().display();
            shell.arg(format!("cd {home}; PATH={home}:$PATH; echo \"$0\"; {command}")).arg(command);
            Running::start(shell).says(*status, &[phrase]);
        }
    }
}

fn start_app(lab: &Lab) -> Undo<'_> {
    namespace(lab, "shop");
    let security = json!({
        "runAsNonRoot": true, "runAsUser": 1000, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container =
        json!({"name": "app", "image": "localhost/pause:local", "securityContext": security});
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"},
        "spec": {"nodeName": N1.name, "containers": [container]},
    });
    lab.kubectl("-n shop create -f -").input(pod).text();
    let removal = Undo::new(|| lab.kubectl("-n shop delete pod app").attempt());
    lab.kubectl("-n shop wait pod app --for condition=Ready").text();
    removal
}
