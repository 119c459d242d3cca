//! Rounds on a schedule, the tracker, and the HTTP server. It decides no cause.

mod listener;
pub mod log;
mod plans;
mod pulse;
mod routes;
mod schedule;
mod signals;
mod tracker;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    net::TcpListener,
    sync::watch,
    time::{Instant, sleep_until},
};

pub use self::{
    plans::{Discovered, Plans},
    signals::Signals,
};
use self::{pulse::Pulse, routes::Snapshot, schedule::Schedule, tracker::Tracker};
use crate::{
    check::{self, Recall},
    diagnose::{Conclusion, Coverage},
    model::{Code, Plan, Report, Subject, Topic},
    report::metrics::{Totals, Vitals},
};

pub struct Agent<P> {
    listener: TcpListener,
    address: SocketAddr,
    signals: Signals,
    rounds: Rounds<P>,
}

impl<P: Plans> Agent<P> {
    /// Opens the port, by default 9779 on every address. Call it inside the runtime.
    pub fn bind(address: Option<SocketAddr>, mut plans: P, interval: Duration) -> io::Result<Self> {
        let signals = Signals::new()?;
        let listener = listener::bind(address)?;
        let vitals = Vitals {
            started: Timestamp::now(),
            interval,
            round_duration: None,
            totals: Totals::default(),
        };
        let mut report =
            Report::new(vitals.started, plans.plan().node.info, Vec::new(), Vec::new());
        report.interval_seconds = Some(interval.as_secs_f64());
        let report = Arc::new(report);
        let rounds = Rounds {
            plans,
            snapshots: watch::Sender::new(Snapshot::new(Arc::clone(&report), vitals.clone())),
            reports: watch::Sender::new(report),
            pulse: Pulse::new(),
            vitals,
        };
        Ok(Self { address: listener.local_addr()?, listener, signals, rounds })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each round's report, with only confirmed findings among its `findings`.
    #[cfg(feature = "sim")]
    pub fn reports(&self) -> watch::Receiver<Arc<Report>> {
        self.rounds.reports.subscribe()
    }

    /// Probes and serves until SIGTERM or SIGINT.
    pub async fn run(self) {
        let address = self.address();
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
        let Self { listener, mut signals, rounds, .. } = self;
        let routes =
            routes::Routes { snapshots: rounds.snapshots.subscribe(), pulse: rounds.pulse.clone() };
        tokio::select! {
            _ = signals.termination() => {}
            () = listener::serve(listener, routes) => {}
            () = rounds.run() => {}
        }
    }
}

struct Rounds<P> {
    plans: P,
    reports: watch::Sender<Arc<Report>>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    pulse: Pulse,
    vitals: Vitals,
}

impl<P: Plans> Rounds<P> {
    async fn run(mut self) {
        let mut tracker = Tracker::default();
        // Nodes start at different turns, so that together they cover every address at once.
        let mut recall = Recall::new(Coverage::InTurn(fastrand::u32(..) as usize));
        let mut schedule = Schedule::new(self.vitals.interval);
        self.plans.settle().await;
        loop {
            let started = Instant::now();
            let plan = self.plans.plan();
            let beat = || self.pulse.expect_within(plan.timeout * STEPS_PER_ATTEMPT);
            beat();
            let mut conclusion = check::round(&plan, &recall.hints(), &beat).await;
            if !conclusion.failing_pods.is_empty() {
                excuse_departed_pods(&mut conclusion, &self.plans.plan());
            }

            recall.learn(&conclusion);
            for change in tracker.update(&conclusion.report.findings, &conclusion.judged, &plan) {
                log::change(&change);
            }
            let is_deciding = tracker.is_deciding() || conclusion.report.details.incomplete;
            self.publish(conclusion.report, &tracker, started.elapsed());

            let pause = schedule.pause(started.elapsed(), is_deciding);
            self.pulse.expect_within(pause);
            let due = Instant::now() + pause;
            tokio::select! {
                () = sleep_until(due) => {}
                () = self.plans.changed() => sleep_until(due.min(Instant::now() + schedule.pause_after_news())).await,
            }
        }
    }

    fn publish(&mut self, mut report: Report, tracker: &Tracker, took: Duration) {
        if report.details.incomplete != self.reports.borrow().details.incomplete {
            log::blindness(report.details.incomplete);
        }
        self.vitals.totals.add(&report.details);
        self.vitals.round_duration = Some(took);
        report.interval_seconds = Some(self.vitals.interval.as_secs_f64());
        report.unconfirmed = tracker.unconfirmed();
        report.set_findings(tracker.confirmed());
        self.plans.publish(&report);
        let report = Arc::new(report);
        self.snapshots.send_replace(Snapshot::new(Arc::clone(&report), self.vitals.clone()));
        self.reports.send_replace(report);
    }
}

/// A DNS pod that was replaced while it was being asked is a rollout, not a fault.
fn excuse_departed_pods(conclusion: &mut Conclusion, now: &Plan) {
    let is_still_ready = |pod| now.dns.pods.addresses().contains(pod);
    let blames_pods =
        conclusion.report.findings.iter().any(|finding| finding.is(Code::DnsReplicaFailing));
    if blames_pods && !conclusion.failing_pods.iter().any(is_still_ready) {
        conclusion.judged.remove(&Subject::node_wide(Topic::Resolver));
    }
}

/// Connect, proxy, handshake and request each have the time-out to themselves.
const STEPS_PER_ATTEMPT: u32 = 4;
