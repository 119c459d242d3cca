//! Tests what a verdict holds besides causes: the line of each name, and the subjects it tested.

use super::{case::*, names::through_proxy};
use crate::model::{
    CheckStatus::{Failure, Ok, Skipped},
    Subject,
    Topic::{self, *},
};

#[test]
fn a_names_line_tells_its_main_cause() {
    let one = || healthy().names(&[A]);
    let short = || healthy().names(&["kubernetes.default"]);
    let captured = "a.cloud.test.cluster.local";
    for (case, status, detail) in [
        (one(), Ok, "192.0.2.1"),
        (short(), Ok, "192.0.2.1 as kubernetes.default.svc.cluster.local"),
        (cluster("-", "o", "?"), Ok, "192.0.2.1 (from DNS Service 10.2.0.111)"),
        (cluster("=", "-", "?"), Skipped, "no DNS server answers"),
        (cluster("=", "o", "o-").all(A, SERVFAIL), Skipped, "SERVFAIL (4 tries)"),
        (one().all(A, SERVFAIL), Failure, "SERVFAIL (4 tries)"),
        (one().all(A, NXDOMAIN), Failure, "NXDOMAIN"),
        (one().first(1, "repeat a.cloud.test", NXDOMAIN), Failure, "but not in every answer"),
        (
            one().all(captured, address("10.9.9.9")),
            Failure,
            "the checks below use the true address",
        ),
        (
            one().all(captured, EMPTY),
            Failure,
            "but first a.cloud.test.cluster.local: empty NOERROR",
        ),
        (one().all("AAAA", NXDOMAIN), Failure, "192.0.2.1, but AAAA NXDOMAIN"),
        (
            healthy().all("A a.cloud.test", SERVFAIL).all(A, address("fd00::1")),
            Failure,
            "fd00::1, but A SERVFAIL (4 tries)",
        ),
        (short().ndots(1), Failure, "but only as kubernetes.default.svc.cluster.local"),
        (short().ndots(1).all("edns", FORMERR), Failure, "192.0.2.1, but not with EDNS"),
        (
            short().ndots(1).slow("paired", 2_000),
            Failure,
            "as kubernetes.default.svc.cluster.local",
        ),
        (one().slow(A, 2_000), Failure, "192.0.2.1, but a workload waits 2.0 s"),
        (one().slow(A, 6_000), Failure, "192.0.2.1, but too late for a workload"),
    ] {
        let lines = case.verdict().lines;
        let (line, _) = lines.iter().find(|(line, _)| line.target.is_some()).unwrap();
        assert!(line.status == status && line.detail.ends_with(detail), "{line:?} for {detail}");
    }
}

/// A subject that a round did not test must not clear its earlier finding.
#[test]
fn a_round_clears_only_what_it_tested() {
    const ALL: [Topic; 8] =
        [Resolver, DnsTransport, Lookup, SearchList, Answers, LookupTime, ResolvConf, Proxy];
    const LIBRARIES: &[Topic] = &[SearchList, Answers, LookupTime];
    let unmeasured = |case: Case| {
        case.all("*cloud.test paired", local_error()).all("*cloud.test repeat", local_error())
    };
    let rows: [(Case, &[Topic], &[&str]); _] = [
        (healthy(), &[], &[]),
        (healthy().names(&[]), &[], &[]),
        (healthy().all(B, NXDOMAIN), &[], &[]),
        (healthy().all("*cloud.test", NXDOMAIN), LIBRARIES, &[]),
        (healthy().all("*cloud.test", SERVFAIL), LIBRARIES, &[A, B]),
        (healthy().sample_loses(2), LIBRARIES, &[]),
        (healthy().sample_loses(2).all(B, SILENCE), LIBRARIES, &[B]),
        (unmeasured(healthy()), &[Lookup, SearchList, Answers, LookupTime], &[A, B]),
        (cluster("=", "o", "L"), &[Resolver, DnsTransport], &[]),
        (cluster("=", "o", "o-"), &[DnsTransport, SearchList, Answers, LookupTime], &[]),
        (cluster("=", "-", "?"), &[DnsTransport, Lookup, SearchList, Answers, LookupTime], &[A, B]),
        (through_proxy(B), &[], &[]),
        (through_proxy(B).all(B, SERVFAIL), &[SearchList, Answers, LookupTime, Proxy], &[A]),
    ];
    for (row, (case, untested_topics, untested_targets)) in rows.into_iter().enumerate() {
        let verdict = case.verdict();
        let lacks = |subject| !verdict.judged.contains(&subject);
        let topics = Vec::from_iter(ALL.into_iter().filter(|it| lacks(Subject::node_wide(*it))));
        let targets = verdict.lines.iter().filter_map(|(line, _)| line.target.as_deref());
        let targets = Vec::from_iter(targets.filter(|it| lacks(Subject::of(it, Lookup))));
        assert_eq!((&topics[..], &targets[..]), (untested_topics, untested_targets), "row {row}");
    }
}
