//! A ticket's own commands fail and pass as it says.

use std::path::Path;

use regex::Regex;

use crate::{
    coredns::DnsLab,
    lab::*,
    process::{Process, each},
};

#[test]
fn the_first_command_fails_and_the_second_passes() {
    let proxy = "HTTPS_PROXY=127.0.0.1:3128";
    let rows: [(&str, &[&str], &str, &str, i32); 8] = [
        ("firewall-drop", &[], HOST, "openssl", TIMED_OUT),
        ("firewall-fixed", &[], "denied.lab.test", "openssl", TIMED_OUT),
        ("name-first", &[], HOST, "openssl4", TIMED_OUT),
        ("ml-dsa-reset", &[], HOST, "openssl", 1),
        ("dead-address", &[], HOST, "openssl", TIMED_OUT),
        ("dns-tcp-blocked", &[], HOST, "openssl", 1),
        ("firewall-drop+squid-connect", &[proxy], HOST, "openssl", TIMED_OUT),
        ("pages+mtu-in", &[], "http://sts.lab.test:7080/large", "openssl", CURL_TIMED_OUT),
    ];
    each(rows, |(scenario, variables, target, openssl, status)| {
        let lab = Lab::up(scenario);
        let check = [&["check", target, "-o", "markdown"], USUAL_FLAGS].concat();
        let ticket = lab.nodeprobe(variables, &check).finish().stdout;
        let shows_small_segments = ticket.contains("| GET in 536-byte segments | status 200 |");
        assert_eq!(shows_small_segments, scenario == "pages+mtu-in", "{ticket}");
        let own = Path::new(BINARY).parent().unwrap();
        let path = format!("PATH={}/{openssl}/bin:{}:/usr/bin", folder().display(), own.display());
        let trust = format!("SSL_CERT_FILE={}", lab.file("ca.crt").display());
        assert_holds(&ticket, status, |it| {
            lab.spawn(&["env", "-i", &path, &trust, "TARGET_PATH=/large", "sh", "-c", it])
        });
    });
}

#[test]
fn a_name_that_fails_gets_a_pair_of_queries() {
    let setups =
        ["name-missing", "aaaa-servfail", "aaaa-silent", "suffix-servfail", "upstream-servfail"];
    DnsLab::up(&setups, &[]).each(|setup| {
        let check = [BINARY, "check", "--dns-name", HOST, "--timeout", "2s", "-o", "markdown"];
        let ticket = setup.run(&[&check[..], &["--cloud", "none"]].concat()).finish().stdout;
        assert_holds(&ticket, 1, |it| setup.run(&["PATH=/usr/bin", "sh", "-c", it]));
    });
}

/// `status` tells the fault from a mistake in the command.
fn assert_holds(ticket: &str, status: i32, run: impl Fn(&str) -> Process) {
    let row = r"(?m)^\| \d{4}-.*Z \| (198\.1[89]\.|127\.)[\d.]+ \| \d* \| (198\.1[89]|127)\.";
    assert!(Regex::new(row).unwrap().is_match(ticket), "{ticket}");

    let blocks = Regex::new("```sh\n(.*)\n```").unwrap();
    let commands: Vec<_> = blocks.captures_iter(ticket).map(|found| found[1].to_owned()).collect();
    let [fails, passes] = &commands[..] else { panic!("{ticket}") };
    assert!(ticket.ends_with(&format!("{passes}\n```\n")), "{ticket}");
    let (failed, passed) = (run(fails), run(passes).finish());
    assert_eq!(passed.exit, Some(0), "{ticket}\n{passed}");
    let failed = failed.finish();
    assert_eq!(failed.exit, Some(status), "{ticket}\n{failed}");
}

const BINARY: &str = env!("CARGO_BIN_EXE_nodeprobe");
const TIMED_OUT: i32 = 124;
const CURL_TIMED_OUT: i32 = 28;
