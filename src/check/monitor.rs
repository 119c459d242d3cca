//! Runs the rounds of one subject: DNS, a target, or the node.
//!
//! A round has two halves. `observe` waits for the network and needs nothing from other monitors.
//! `conclude` takes no time, and is told what the store knows about the clock.

use std::cell::Cell;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Measurements, MonitorId, ProbeContext, ResultStore, RoundResult,
    blocked::BlockedMonitor,
    context::Round,
    dns::DnsMonitor,
    repro,
    target::{TargetMonitor, TargetRound},
};
use crate::{
    diagnose::{self, Coverage, dns::Observed},
    model::{Check, DnsPods, Plan},
};

pub struct Monitor {
    kind: Kind,
}

enum Kind {
    Dns(Box<DnsMonitor>),
    /// A new plan may turn a target into one that must be blocked, or back.
    Target(String, Box<TargetMonitor>, Box<BlockedMonitor>),
    Node,
}

/// What one round of a monitor saw.
pub struct Observations {
    began: Timestamp,
    redone: usize,
    /// Says that the proxy refused the login, and when it is tried next.
    login_pause: Option<Check>,
    observation: Observation,
}

enum Observation {
    Dns(Observed),
    Target(Box<TargetRound>),
    /// The monitor keeps its own connections.
    Blocked,
    /// Node checks need no network I/O.
    Nothing,
}

impl Observations {
    /// Gives the store the HTTP dates, since only it can compare them across targets.
    pub fn tell(&self, store: &mut ResultStore) {
        if let Observation::Target(seen) = &self.observation
            && let Some((name, connections)) = seen.connections()
        {
            store.record_dates(name, connections);
        }
    }
}

impl Monitor {
    pub fn new(id: &MonitorId, coverage: Coverage, all_hellos: bool) -> Self {
        let kind = match id {
            MonitorId::Dns => Kind::Dns(Box::new(DnsMonitor::new(coverage))),
            MonitorId::Target(name) => Kind::Target(
                name.clone(),
                Box::new(TargetMonitor::new(coverage, all_hellos)),
                Box::default(),
            ),
            MonitorId::Node => Kind::Node,
        };
        Self { kind }
    }

    /// Monitors that are given the same `began` share their lookups.
    pub async fn observe(
        &mut self,
        plan: &Plan,
        context: &ProbeContext,
        began: Instant,
    ) -> Observations {
        let round = Round { plan, context, began, redone: Cell::new(0) };
        let began = Timestamp::now();
        let observation = match &mut self.kind {
            Kind::Dns(monitor) => Observation::Dns(Box::pin(monitor.observe(&round)).await),
            Kind::Target(name, monitor, blocked) => match plan.target(name) {
                Some(target) if target.must_be_blocked => {
                    Box::pin(blocked.observe(target, &round)).await;
                    Observation::Blocked
                }
                Some(target) => {
                    Observation::Target(Box::new(monitor.observe(target, &round).await))
                }
                None => Observation::Nothing,
            },
            Kind::Node => Observation::Nothing,
        };
        let target = match &self.kind {
            Kind::Target(name, ..) => plan.target(name),
            Kind::Dns(_) | Kind::Node => None,
        };
        let login_pause =
            target.and_then(|it| Some(context.logins.pause(it)?.line(it, Timestamp::now())));
        Observations { began, redone: round.redone.get(), login_pause, observation }
    }

    /// `plan` is the round's own, and `ready_pods` gives the DNS pods as they are now.
    pub fn conclude(
        &mut self,
        seen: &Observations,
        plan: &Plan,
        store: &ResultStore,
        ready_pods: impl FnOnce() -> DnsPods,
    ) -> RoundResult {
        let now = Timestamp::now();
        let mut result = match (&mut self.kind, &seen.observation) {
            (Kind::Dns(monitor), Observation::Dns(observed)) => {
                let mut result = monitor.conclude(observed, plan, ready_pods);
                repro::quote_queries(&mut result, &observed.servers, &plan.dns, seen.began);
                result
            }
            (Kind::Target(_, monitor, _), Observation::Target(seen)) => {
                monitor.conclude(seen, plan, store.time(now))
            }
            (Kind::Target(.., blocked), Observation::Blocked)
                if let Some(result) = blocked.conclude(plan, now) =>
            {
                result
            }
            _ => RoundResult::new(diagnose::node::judge(&plan.node, now), Measurements::Node, plan),
        };
        result.began.get_or_insert(seen.began);
        result.lines.extend(seen.login_pause.clone().map(|line| (line, &[][..])));
        result.local_errors += seen.redone;
        result
    }
}
