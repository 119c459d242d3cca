//! One subject under watch: what it remembers, and its rounds.
//!
//! A round has two halves. `observe` waits for the network and needs nothing from other monitors.
//! `conclude` takes no time, and is told what the board knows about the clock.

use std::cell::Cell;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Bench, Board, Facts, Watched, Word,
    bench::Round,
    blocked::BlockedMonitor,
    dns::DnsMonitor,
    leads,
    target::{TargetMonitor, Visited},
};
use crate::{
    diagnose::{self, Coverage, dns::Observed},
    model::{DnsPods, Plan},
};

pub struct Monitor {
    kind: Kind,
}

enum Kind {
    Dns(DnsMonitor),
    /// A new plan may turn a target into one that must be blocked, or back.
    Target(String, Box<TargetMonitor>, Box<BlockedMonitor>),
    Node,
}

/// What one round of a monitor saw.
pub struct Seen {
    began: Timestamp,
    redone: usize,
    sight: Sight,
}

enum Sight {
    Dns(Observed),
    Target(Box<Visited>),
    /// The monitor keeps its own connections.
    Blocked,
    /// The plan has all that there is to know.
    Nothing,
}

impl Seen {
    /// Tells the board what only it can judge.
    pub fn tell(&self, board: &mut Board) {
        if let Sight::Target(visited) = &self.sight
            && let Some((name, visit)) = visited.visit()
        {
            board.hear_dates(name, visit);
        }
    }
}

impl Monitor {
    pub fn new(watched: &Watched, coverage: Coverage, all_hellos: bool) -> Self {
        let kind = match watched {
            Watched::Dns => Kind::Dns(DnsMonitor::new(coverage)),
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
    pub async fn observe(&mut self, plan: &Plan, bench: &Bench, began: Instant) -> Seen {
        let round = Round { plan, bench, began, redone: Cell::new(0) };
        let began = Timestamp::now();
        let sight = match &mut self.kind {
            Kind::Dns(monitor) => Sight::Dns(Box::pin(monitor.observe(&round)).await),
            Kind::Target(name, monitor, blocked) => {
                match plan.targets.iter().find(|target| target.name == *name) {
                    Some(target) if target.must_be_blocked => {
                        Box::pin(blocked.observe(target, &round)).await;
                        Sight::Blocked
                    }
                    Some(target) => Sight::Target(Box::new(monitor.observe(target, &round).await)),
                    None => Sight::Nothing,
                }
            }
            Kind::Node => Sight::Nothing,
        };
        Seen { began, redone: round.redone.get(), sight }
    }

    /// `plan` is the round's own, and `ready_pods` gives the DNS pods as they are now.
    pub fn conclude(
        &mut self,
        seen: &Seen,
        plan: &Plan,
        board: &Board,
        ready_pods: impl FnOnce() -> DnsPods,
    ) -> Word {
        let now = Timestamp::now();
        let mut word = match (&mut self.kind, &seen.sight) {
            (Kind::Dns(monitor), Sight::Dns(observed)) => {
                let mut word = monitor.conclude(observed, plan, ready_pods);
                leads::quote_queries(&mut word, &observed.servers, &plan.dns, seen.began);
                word
            }
            (Kind::Target(_, monitor, _), Sight::Target(visited)) => {
                monitor.conclude(visited, plan, board.time(now))
            }
            (Kind::Target(.., blocked), Sight::Blocked)
                if let Some(word) = blocked.conclude(plan, now) =>
            {
                word
            }
            _ => Word::new(diagnose::node::judge(&plan.node, now), Facts::Node, plan),
        };
        word.began = Some(seen.began);
        word.spoilt += seen.redone;
        word
    }
}
