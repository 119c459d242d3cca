use super::*;
use crate::identity::{
    LogError, Sign,
    Timing::{Current, Stopped},
    all_containers,
};

pub const DENIED: &str = "botocore.exceptions.ClientError: An error occurred (AccessDenied) when \
    calling the AssumeRoleWithWebIdentity operation: Not authorized to perform sts:AssumeRoleWithWebIdentity";

pub fn find(
    objects: &Objects,
    current: &[(i64, &str)],
    previous: &[(i64, &str)],
) -> Option<LogError> {
    objects.judge(|subject| {
        let container = all_containers(subject.pod).next().unwrap();
        LogError::find(&subject, container, &log_of(current), &log_of(previous))
    })
}

#[test]
fn an_error_has_stopped_once_the_container_has_gone_on_without_it() {
    let well = || Objects::with(Mechanism::Irsa);
    let at = |now, objects| Objects { now, ..objects };
    let (once, again) = ([(100, DENIED), (101, "ok")], [(40, DENIED), (100, DENIED), (101, "ok")]);
    let bursts = [(0, DENIED), (1, DENIED), (301, DENIED), (302, DENIED), (303, "ok")];
    let rows: [(Objects, &[_], _); 11] = [
        (at(1_202, well()), &bursts, Current),
        (at(1_203, well()), &bursts, Stopped),
        (at(105, well()), &once, Current),
        (at(106, well()), &once, Stopped),
        (at(280, well()), &again, Current),
        (at(281, well()), &again, Stopped),
        (at(700, well()), &once[..1], Current),
        (at(701, well()), &once[..1], Stopped),
        (at(9_000, well().crashed_at(160)), &once, Current),
        (at(9_000, well().crashed_at(161)), &once, Stopped),
        (at(9_000, well().crashed_at(8_000)), &once[..1], Current),
    ];
    for (objects, lines, timing) in rows {
        assert_eq!(find(&objects, lines, &[]).unwrap().timing, timing, "{} {lines:?}", objects.now);
    }
}

#[test]
fn the_run_before_counts_until_the_new_one_has_proved_itself() {
    let restarted = Objects::with(Mechanism::Irsa)
        .crashed_at(2)
        .set("pod status containerStatuses 0 state", json!({"running": {"startedAt": time(10)}}))
        .set("pod status containerStatuses 0 ready", json!(true));
    for (now, timing) in [(21, Current), (22, Stopped)] {
        let error = find(&Objects { now, ..restarted.clone() }, &[(10, "up")], &[(1, DENIED)]);
        assert_eq!(error.map(|it| (it.timing, it.is_at_start)), Some((timing, true)));
    }
}

#[test]
fn the_previous_log_is_judged_by_the_run_that_wrote_it() {
    let ended = json!({"exitCode": 137, "startedAt": time(100), "finishedAt": time(4_000)});
    let objects = Objects { now: 4_001, ..Objects::with(Mechanism::Irsa) }
        .crashed_at(2)
        .set("pod status containerStatuses 0 state", json!({"terminated": ended}));
    let timing = |previous: &[_]| find(&objects, &[], previous).unwrap().timing;
    assert_eq!(timing(&[(1, DENIED), (2, "exiting")]), Current);
    assert_eq!(timing(&[(101, DENIED), (102, "ok")]), Stopped);
}

#[test]
fn only_errors_of_the_pods_own_cloud_count() {
    let sign =
        |mechanism, line| find(&Objects::with(mechanism), &[(1, line)], &[]).map(|it| it.sign);
    assert_eq!(sign(Mechanism::Irsa, DENIED), Some(Sign::NotTrusted));
    assert_eq!(sign(Mechanism::Azure, "Unable to locate credentials"), None);
    assert!(find(&Objects::with(Mechanism::Azure), &[(1, DENIED)], &[]).unwrap().is_foreign);
    let hung_up = "SSL validation failed for https://sts.eu-west-1.amazonaws.com/ TLS/SSL connection has been closed (EOF)";
    assert_eq!(sign(Mechanism::Irsa, hung_up), Some(Sign::Unreachable));
    for line in [
        "An error occurred (AccessDenied) when calling the GetObject operation: Access Denied",
        "An error occurred (ExpiredToken) when calling the ListBuckets operation",
        "open /etc/app/config.yaml: no such file or directory",
        "DescribePodIdentityAssociation: ResourceNotFoundException: no such association",
        "dial tcp 10.0.0.7:5432: i/o timeout",
        "using https://sts.eu-west-1.amazonaws.com",
        "sts client for https://sts.eu-west-1.amazonaws.com, timeout=5s",
    ] {
        assert_eq!(sign(Mechanism::Irsa, line), None, "{line}");
    }
}

#[test]
fn the_line_is_shown_without_what_may_be_secret() {
    let shown = |text: &str| {
        let line = format!("Unable to locate credentials {text}");
        let line = find(&Objects::plain(), &[(1, &line)], &[]).unwrap().line;
        line.strip_prefix("Unable to locate credentials ").unwrap().to_owned()
    };
    for (text, safe) in [
        ("eyJhbGciOiJSUzI1NiIsImtpZCI6IjEifQ.eyJzdWIiOiJhIn0.c2ln end", "… end"),
        ("id AKIAIOSFODNN7EXAMPLE wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "id … …"),
        ("password=hunter2 user=app", "password=… user=app"),
        (r#"{"db_password":"hunter 2","user":"app"}"#, r#"{"db_password":…,"user":"app"}"#),
        (r#"{'SessionToken': 'abc', 'n': 1}"#, r#"{'SessionToken': …, 'n': 1}"#),
        ("--password hunter2X --token Zx9 --user app", "--password … --token … --user app"),
        ("PGPASS=s3 credentials=Ab3 credentials: none", "PGPASS=… credentials=… credentials: none"),
        ("assumed-role/node/i-0123456789abcdef0 end", "assumed-role/node/i-0123456789abcdef0 end"),
        ("Authorization: Bearer abc end", "Authorization: … end"),
        ("via http://app:hunter2@proxy:3128/a?key=b end", "via http://…@proxy:3128/…?… end"),
        ("\x1b[2J é", r"\u{1b}[2J é"),
    ] {
        assert_eq!(shown(text), safe);
    }
    assert_eq!(find(&Objects::plain(), &[(1, DENIED)], &[]).unwrap().line, DENIED);
    let long = format!("{0}Unable to locate credentials {0}", "word ".repeat(500));
    let line = find(&Objects::plain(), &[(1, &long)], &[]).unwrap().line;
    assert!(
        line.len() < 420 && line.starts_with('…') && line.contains("locate") && line.ends_with('…')
    );
}

proptest::proptest! {
    #[test]
    fn any_text_after_a_secrets_name_is_masked_without_a_panic(
        before in "[ -~é\"']{0,20}", quote in "['\"]?", after in "[ -~é]{0,20}",
    ) {
        let line = format!("Unable to locate credentials {before} secret={quote}SECRET{after}");
        let shown = find(&Objects::plain(), &[(1, &line)], &[]).unwrap().line;
        proptest::prop_assert!(!shown.contains("SECRET"), "{shown}");
    }
}
