//! What differs on a terminal, which `script` provides.

use crate::lab::{HOST, Lab};

#[test]
fn colour_and_a_ticking_line_appear_on_a_terminal_only() {
    let lab = Lab::up("syn-dropped");
    let command = format!("{} check {HOST} --timeout 1s", env!("CARGO_BIN_EXE_nodeprobe"));
    let printed = |variable, launcher: &[&str]| {
        let environment = ["env", "-i", "TERM=xterm", variable];
        let outcome = lab.spawn(&[&environment, launcher, &[&command]].concat()).finish();
        assert!(outcome.stdout.contains("tcp_timeout"), "{outcome}");
        (outcome.stdout.contains("\x1b["), outcome.stdout.contains("\rwaiting for answers"))
    };
    let terminal = ["script", "--quiet", "/dev/null", "--command"];
    assert_eq!(printed("A=1", &terminal), (true, true));
    assert_eq!(printed("NO_COLOR=1", &terminal), (false, true));
    assert_eq!(printed("A=1", &["sh", "-c"]), (false, false));
}
