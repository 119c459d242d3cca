//! Hands each new report, and the counters beside it, to the port.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::sync::watch;

use super::{
    history, log,
    routes::{Routes, Snapshot},
    watchdog::Watchdog,
};
use crate::{
    check::{Measurements, ResultStore, RoundResult},
    model::{Plan, Report},
    report::metrics::{AgentStats, Totals},
};

pub struct Publisher {
    pub stats: AgentStats,
    pub watchdog: Watchdog,
    reports: watch::Sender<Arc<Report>>,
    snapshots: watch::Sender<Arc<Snapshot>>,
}

impl Publisher {
    /// Starts with a report in which everything is pending.
    pub fn new(plan: &Plan, interval: Duration) -> Self {
        let started = Timestamp::now();
        let stats = AgentStats {
            started,
            interval,
            is_config_current: true,
            last_round: None,
            totals: Totals::default(),
        };
        let report = Arc::new(report(&ResultStore::default(), plan, interval));
        Self {
            snapshots: watch::Sender::new(Snapshot::new(Arc::clone(&report), stats.clone())),
            reports: watch::Sender::new(report),
            watchdog: Watchdog::new(),
            stats,
        }
    }

    pub fn routes(&self) -> Routes {
        Routes { snapshots: self.snapshots.subscribe(), watchdog: self.watchdog.clone() }
    }

    #[cfg(feature = "sim")]
    pub fn reports(&self) -> watch::Receiver<Arc<Report>> {
        self.reports.subscribe()
    }

    pub fn count(&mut self, result: &RoundResult) {
        let totals = &mut self.stats.totals;
        totals.add_local_errors(result.local_errors);
        match &result.measurements {
            Measurements::Dns(queries) => totals.add_queries(queries),
            Measurements::Target(details) => totals.add_handshakes(details),
            Measurements::Node => {}
        }
    }

    pub fn publish(&self, store: &ResultStore, plan: &Plan) -> Arc<Report> {
        let mut report = report(store, plan, self.stats.interval);
        history::carry_over(&self.reports.borrow(), &mut report);
        let report = Arc::new(report);
        if report.details.incomplete != self.reports.borrow().details.incomplete {
            log::blindness(report.details.incomplete);
        }
        self.snapshots.send_replace(Snapshot::new(Arc::clone(&report), self.stats.clone()));
        self.reports.send_replace(Arc::clone(&report));
        report
    }
}

fn report(store: &ResultStore, plan: &Plan, interval: Duration) -> Report {
    Report {
        interval_seconds: Some(interval.as_secs_f64()),
        ..store.report(plan, Timestamp::now())
    }
}
