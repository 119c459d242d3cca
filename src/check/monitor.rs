//! Runs the rounds of one subject: DNS, a target, or the node.
//!
//! A round has two halves. `observe` waits for the network and needs nothing from other monitors.
//! `conclude` takes no time, and is told what the board knows about the clock.

use std::cell::Cell;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Board, Facts, ProbeContext, Watched, Word,
    blocked::BlockedMonitor,
    context::Round,
    dns::DnsMonitor,
    leads,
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
    /// Tells the board what only it can judge.
    pub fn tell(&self, board: &mut Board) {
        if let Observation::Target(seen) = &self.observation
            && let Some((name, connections)) = seen.connections()
        {
            board.hear_dates(name, connections);
        }
    }
}

impl Monitor {
    pub fn new(watched: &Watched, coverage: Coverage, all_hellos: bool) -> Self {
        let kind = match watched {
            Watched::Dns => Kind::Dns(Box::new(DnsMonitor::new(coverage))),
            Watched::Target(name) => Kind::Target(
                name.clone(),
                Box::new(TargetMonitor::new(coverage, all_hellos)),
                Box::default(),
            ),
            Watched::Node => Kind::Node,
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
            Kind::Target(name, ..) => plan.targets.iter().find(|target| target.name == *name),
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
        board: &Board,
        ready_pods: impl FnOnce() -> DnsPods,
    ) -> Word {
        let now = Timestamp::now();
        let mut word = match (&mut self.kind, &seen.observation) {
            (Kind::Dns(monitor), Observation::Dns(observed)) => {
                let mut word = monitor.conclude(observed, plan, ready_pods);
                leads::quote_queries(&mut word, &observed.servers, &plan.dns, seen.began);
                word
            }
            (Kind::Target(_, monitor, _), Observation::Target(seen)) => {
                monitor.conclude(seen, plan, board.time(now))
            }
            (Kind::Target(.., blocked), Observation::Blocked)
                if let Some(word) = blocked.conclude(plan, now) =>
            {
                word
            }
            _ => Word::new(diagnose::node::judge(&plan.node, now), Facts::Node, plan),
        };
        word.began.get_or_insert(seen.began);
        word.lines.extend(seen.login_pause.clone().map(|line| (line, &[][..])));
        word.spoilt += seen.redone;
        word
    }
}
