//! Every monitor run once, or again and again until all is well.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::{Monitor, MonitorId, ProbeContext, ResultStore};
use crate::{
    diagnose::Coverage,
    model::{Plan, Report, Status},
};

/// The first healthy report, or the last one before `time_limit` ran out. The first round always ends.
pub async fn until_healthy(
    mut plan: impl FnMut() -> Plan,
    all_hellos: bool,
    time_limit: Duration,
    mut on_setback: impl FnMut(&Report),
) -> Report {
    let started = Instant::now();
    let (context, mut monitors) = (ProbeContext::new(|| ()), BTreeMap::new());
    let mut run = async || round(&plan(), &mut monitors, all_hellos, &context).await;

    let mut report = run().await;
    // The first round may spend what a diagnosis needs.
    context.queries.set(0);
    let mut is_near_the_end = false;
    while !matches!(report.status, Status::Ok | Status::Warning) {
        let Some(left) = time_limit.checked_sub(started.elapsed()) else { break };
        on_setback(&report);
        let next = async {
            let pause = pause(started.elapsed(), context.queries.take(), left);
            sleep(pause).await;
            // The report must not end on a refusal from long ago.
            if left <= pause + LAST_ROUND && !std::mem::replace(&mut is_near_the_end, true) {
                context.logins.end_pauses();
            }
            run().await
        };
        match timeout(left, next).await {
            Ok(newer) => report = newer,
            Err(_) => break,
        }
    }
    report
}

async fn round(
    plan: &Plan,
    monitors: &mut BTreeMap<MonitorId, Monitor>,
    all_hellos: bool,
    context: &ProbeContext,
) -> Report {
    let take = |id: MonitorId| {
        let new = || Monitor::new(&id, Coverage::All, all_hellos);
        let monitor = monitors.remove(&id).unwrap_or_else(new);
        (id, monitor)
    };
    *monitors = MonitorId::all_in(plan).map(take).collect();

    let began = Instant::now();
    let rounds = monitors.values_mut().map(|monitor| monitor.observe(plan, context, began));
    let observations = join_all(rounds).await;
    let mut store = ResultStore::default();
    observations.iter().for_each(|seen| seen.tell(&mut store));
    for (monitor, seen) in monitors.values_mut().zip(observations) {
        store.record(monitor.conclude(&seen, plan, &store, || plan.dns.pods.clone()), None, plan);
    }
    store.record_clock(store.clock_result(plan), None, plan);
    store.report(plan, Timestamp::now())
}

/// Grows with the wait, since a fault that has lasted is likely to last, and every pod that waits for
/// it asks the same servers. It also grows with the last round's DNS `queries`. One round starts
/// shortly before the end, so that the report is fresh.
fn pause(waited: Duration, queries: u32, left: Duration) -> Duration {
    let wanted = (waited / 4).max(PER_QUERY.saturating_mul(queries));
    wanted.min(LONGEST_PAUSE).min(left.saturating_sub(LAST_ROUND)).max(SHORTEST_PAUSE)
}

const PER_QUERY: Duration = Duration::from_millis(100);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LAST_ROUND: Duration = Duration::from_secs(2);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_limit_and_shrink_at_the_end() {
        let seconds = |(waited, left)| {
            pause(Duration::from_secs(waited), 0, Duration::from_secs(left)).as_secs()
        };
        assert_eq!(
            [(0, 99), (20, 99), (600, 99), (600, 6), (600, 1)].map(seconds),
            [1, 5, 10, 4, 1]
        );
        assert_eq!(pause(Duration::ZERO, 60, Duration::MAX), Duration::from_secs(6));
    }
}
