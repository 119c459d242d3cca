//! A release's archive, unpacked on the PATH, as kubectl's plugin.

use std::process::Command;

use tempfile::TempDir;

use crate::{
    harness::{Lab, Run},
    operator::{BINARY, IMAGE, Running, leftovers, namespace, publish_image},
};

#[test]
fn audit_and_sweep_work_from_the_archive() {
    let plugin = Plugin::unpack(&format!("strip -o $DIST/built {BINARY}"));
    plugin.audits_and_sweeps(&Lab::take(), &format!("--image {IMAGE}"));
}

/// This compiles the whole release, which takes minutes.
#[test]
fn the_released_binary_knows_its_image_and_uses_the_hosts_glibc() {
    let image = "registry.example.com/released/nodeprobe";
    let target = "$(rustc --print host-tuple)";
    let plugin = Plugin::unpack(&format!("release/binary {target} {image} $DIST/built"));
    let newest = "objdump -T kubectl-nodeprobe | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1";
    let needed = Command::new("sh").args(["-c", newest]).current_dir(&plugin.0).text();
    let promised = needed.trim().replace("GLIBC_", "glibc ");
    assert!(promised.starts_with("glibc "), "it is static");
    assert!(include_str!("../../../docs/setup.md").contains(&promised), "{promised}");

    let lab = Lab::take();
    publish_image(&lab, image);
    plugin.audits_and_sweeps(&lab, "");
}

/// The folder that holds it.
struct Plugin(TempDir);

impl Plugin {
    /// `build` is a command that writes the binary to `$DIST/built`.
    fn unpack(build: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let script = format!(
            "{build}
             release/archive $DIST/built linux-$(dpkg --print-architecture) $DIST
             tar -xf $DIST/*.tar.gz -C $DIST"
        );
        Command::new("sh").args(["-ec", &script]).env("DIST", folder.path()).text();
        Self(folder)
    }

    fn audits_and_sweeps(&self, lab: &Lab, sweep_flags: &str) {
        namespace(lab, "plugin");
        let run = |words: &str| {
            let mut shell = lab.run("sh -c");
            shell.arg(format!("PATH={}:$PATH kubectl nodeprobe {words}", self.0.path().display()));
            Running::start(shell)
        };

        run("audit -A").says(0, &[]);
        run("--as nobody audit -A").says(2, &["you lack the permission"]);
        run(&format!("-n plugin sweep {sweep_flags}")).says(1, &["dns_wrong_nameserver on 1 node"]);
        assert_eq!(leftovers(lab), "");
    }
}
