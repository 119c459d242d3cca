//! Keeps a new pod's first seconds out of the verdict, and reports how they differed.
//!
//! GKE's metadata server may not know a new pod yet, so a check would fail in error. EKS applies
//! NetworkPolicies a moment after a pod starts, so a check would pass in error.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use crate::model::{
    Area, Check, CheckKind, CheckStatus, Level, Report, ReportedFinding, Status, list,
};

/// How a check fared before the pod had settled.
pub enum Start {
    /// The pod was old enough.
    Settled,
    Ended(Box<Report>),
    /// It was still waiting for answers after this long, and was given up at that instant.
    Stalled(Duration, Instant),
}

/// Runs the `early` check while a pod of this age settles, and returns once it has.
pub async fn observe(age: Duration, early: impl Future<Output = Report>) -> Start {
    let Some(left) = SETTLE.checked_sub(age) else { return Start::Settled };
    let settled = Instant::now() + left;
    let report = timeout_at(settled, early).await;
    sleep_until(settled).await;
    report.map_or(Start::Stalled(left, settled), |report| Start::Ended(Box::new(report)))
}

impl Start {
    /// Adds the difference to the report of the check that has just followed it.
    pub fn compare(self, report: &mut Report) {
        let works = |report: &Report| matches!(report.status, Status::Ok | Status::Warning);
        let is_failure = |finding: &&ReportedFinding| finding.level == Level::Failure;
        let symptom = match self {
            Self::Ended(early) if works(&early) => {
                let failures = report.findings.iter_mut().filter(|it| it.level == Level::Failure);
                for finding in failures.filter(|it| it.area() != Area::Node) {
                    finding.evidence_mut().push(PASSED_AT_FIRST.to_owned());
                }
                return;
            }
            Self::Ended(early) => list(early.findings.iter().filter(is_failure).map(|it| &it.code)),
            // A check that always takes long has not started slowly.
            Self::Stalled(waited, ended) if ended.elapsed() + STALL < waited => "no answer".into(),
            Self::Stalled(..) | Self::Settled => return,
        };
        if works(report) && !symptom.is_empty() {
            let detail = format!("{symptom} in the pod's first seconds, and not after");
            let check = Check::new(Area::Node, "slow start", CheckStatus::Ignored, detail);
            report.checks.push(check.of_kind(CheckKind::SlowStart));
        }
    }
}

const SETTLE: Duration = Duration::from_secs(5);
/// How much longer than the settled check the early one must have waited, to count as a slow start.
const STALL: Duration = Duration::from_secs(3);
const PASSED_AT_FIRST: &str =
    "it passed in the pod's first seconds, as it would if a NetworkPolicy took effect late";

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::model::{Code, NodeInfo};

    /// A check that takes so many seconds, and passes or fails.
    async fn check((seconds, passes): (u64, bool)) -> Report {
        sleep(Duration::from_secs(seconds)).await;
        let checks = vec![Check::new(Area::Dns, "nameserver", CheckStatus::Ok, "")];
        let findings =
            Vec::from_iter((!passes).then(|| ReportedFinding::new(Code::TcpRefused, "")));
        Report::new(Default::default(), NodeInfo::default(), checks, findings)
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_settled_check_decides() {
        // The pod's age, both checks, the wait, and whether it is a slow start or a late failure.
        for (age, early, settled, wait, slow, late) in [
            (0, (0, true), (0, true), 5, false, false),
            (0, (0, false), (0, true), 5, true, false),
            (0, (9, false), (1, true), 5, true, false),
            (0, (9, true), (2, true), 5, false, false),
            (0, (0, true), (0, false), 5, false, true),
            (0, (0, false), (0, false), 5, false, false),
            (4, (0, false), (0, true), 1, true, false),
            (6, (0, false), (0, true), 0, false, false),
        ] {
            let began = Instant::now();
            let start = observe(Duration::from_secs(age), check(early)).await;
            assert_eq!(began.elapsed().as_secs(), wait);
            let mut report = check(settled).await;
            start.compare(&mut report);
            let is_slow = report.checks.iter().any(|check| check.is(CheckKind::SlowStart));
            let is_late = report.findings.iter().any(|finding| !finding.evidence.is_empty());
            let seen = (report.status == Status::Ok, is_slow, is_late);
            assert_eq!(seen, (settled.1, slow, late), "{age} {early:?} {settled:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn no_network_policy_is_suggested_for_a_fault_of_the_node() {
        let mut report = check((0, true)).await;
        report.set_findings(vec![ReportedFinding::new(Code::NodeLabelMissing, "")]);
        assert_eq!(report.status, Status::Failure);
        Start::Ended(Box::new(check((0, true)).await)).compare(&mut report);
        assert!(report.findings[0].evidence.is_empty());
    }
}
