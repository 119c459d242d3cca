//! `check --wait`, which holds a workload until its path works.

use nodeprobe::sim::{ANY_PORT, Action, Fault};

use crate::support::*;

#[test]
fn it_holds_on_until_the_path_is_mended_and_prints_one_report() {
    let broken = Switch::new(true);
    let firewall = switchable(Fault::SplitHello(Action::Reset), &broken);
    let pod = Pod::probing(firewall.address());
    let mut check = pod.spawn(&["check", "-o", "json", "--wait", "10m"]);
    wait_until("it tells what it waits for", || check.stderr().contains("tls_split_hello_dropped"));
    assert!(!check.has_ended());

    broken.set(false);
    check.finish().assert_healthy();
}

#[test]
fn it_ends_with_the_diagnosis_when_the_time_is_up() {
    let port = DeadPort::refusing(ANY_PORT);
    let outcome = Pod::probing(port.address()).flags(&["--wait", "1s"]).check();
    outcome.assert_findings(&["failure tcp_refused sts.example.test"]);
}

#[test]
fn nothing_to_check_is_not_success() {
    for flags in [&[][..], &["--wait", "10m"]] {
        let outcome = Pod::new().flags(flags).check();
        assert_eq!(outcome.exit, Some(2), "{outcome}");
    }
}
