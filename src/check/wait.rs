//! Rounds until one is healthy.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Recall, round};
use crate::{
    diagnose::{Coverage, Hints},
    model::{Plan, Report, Status},
};

/// The first healthy report, or the last one before `patience` ran out. The first round always ends.
pub async fn until_healthy(
    mut plan: impl FnMut() -> Plan,
    all_hellos: bool,
    patience: Duration,
    mut on_setback: impl FnMut(&Report),
) -> Report {
    let started = tokio::time::Instant::now();
    let mut recall = Recall::new(Coverage::All);
    let mut run = async || {
        let conclusion = round(&plan(), &Hints { all_hellos, ..recall.hints() }, &|| ()).await;
        recall.learn(&conclusion);
        conclusion.report
    };

    let mut report = run().await;
    while !matches!(report.status, Status::Ok | Status::Warning) {
        let Some(left) = patience.checked_sub(started.elapsed()) else { break };
        on_setback(&report);
        let next = async {
            sleep(PAUSE).await;
            run().await
        };
        match timeout(left, next).await {
            Ok(newer) => report = newer,
            Err(_) => break,
        }
    }
    report
}

const PAUSE: Duration = Duration::from_secs(1);
