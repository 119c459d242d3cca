//! When each finding began, and which have ended. Pure: the last report is all the memory there is.

use std::collections::BTreeMap;

use crate::model::{Report, ReportedFinding};

/// Dates the findings of `report`, and adds those that it no longer has to its `cleared`.
pub fn carry_over(previous: &Report, report: &mut Report) {
    let earlier = previous.unconfirmed.iter().chain(&previous.findings);
    let began: BTreeMap<_, _> = earlier.map(|finding| (key(finding), finding.since)).collect();
    for finding in report.findings.iter_mut().chain(&mut report.unconfirmed) {
        finding.since = began.get(&key(finding)).copied().flatten().or(Some(report.time));
    }

    let mut ended: BTreeMap<_, _> = previous.findings.iter().map(|it| (key(it), it)).collect();
    for finding in &report.findings {
        ended.remove(&key(finding));
    }
    let ended =
        ended.into_values().map(|it| ReportedFinding { until: Some(report.time), ..it.clone() });
    let mut cleared: Vec<ReportedFinding> = Vec::new();
    for finding in ended.chain(previous.cleared.iter().cloned()) {
        let repeats = cleared.iter().filter(|newer| key(newer) == key(&finding)).count();
        if cleared.len() < MAX_CLEARED && repeats < MAX_REPEATS {
            cleared.push(finding);
        }
    }
    report.cleared = cleared;
}

fn key(finding: &ReportedFinding) -> (&str, Option<&str>) {
    (&finding.code, finding.target.as_deref())
}

const MAX_CLEARED: usize = 10;
/// Keeps one fault that comes and goes from pushing all others out.
const MAX_REPEATS: usize = 3;

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::{Code, NodeInfo};

    /// One report a second. Each letter is a target with a finding, unconfirmed if it is a capital.
    fn after(reports: &[&str]) -> Report {
        let report = |second, targets: &str| {
            let findings = |is_wanted: fn(&char) -> bool| {
                let targets = targets.chars().filter(is_wanted).map(|it| it.to_lowercase());
                targets
                    .map(|it| ReportedFinding::new(Code::TcpRefused, "").about(&it.to_string()))
                    .collect()
            };
            let time = Timestamp::from_second(second).unwrap();
            Report {
                unconfirmed: findings(char::is_ascii_uppercase),
                ..Report::new(
                    time,
                    NodeInfo::default(),
                    Vec::new(),
                    findings(char::is_ascii_lowercase),
                )
            }
        };
        (1..).zip(reports).fold(report(0, ""), |previous, (second, targets)| {
            let mut next = report(second, targets);
            carry_over(&previous, &mut next);
            next
        })
    }

    fn spans(findings: &[ReportedFinding]) -> String {
        let second =
            |time: Option<Timestamp>| time.map_or(String::new(), |it| it.as_second().to_string());
        let span = |it: &ReportedFinding| {
            format!("{}{}-{}", key(it).1.unwrap(), second(it.since), second(it.until))
        };
        findings.iter().map(span).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_finding_dates_from_its_first_sighting_and_only_a_confirmed_one_is_kept() {
        let report = after(&["A", "aB", "aC", "c", "ca"]);
        assert_eq!(spans(&report.findings), "c3- a5-");
        assert_eq!(spans(&report.cleared), "a1-4");
    }

    #[test]
    fn the_newest_are_kept_and_flapping_pushes_nothing_out() {
        let flapping = [&["b"][..], &["a", ""].repeat(20)].concat();
        assert_eq!(spans(&after(&flapping).cleared), "a40-41 a38-39 a36-37 b1-2");
        let many = after(&["z", "abcdefghijkl", ""]);
        assert_eq!(many.cleared.len(), MAX_CLEARED);
        assert!(!spans(&many.cleared).contains('z'));
    }
}
