//! One round: runs what `diagnose` asks for, under deadlines and caps. It decides no cause.

mod driver;
mod limits;
mod recall;
mod wait;

use std::{cell::Cell, net::SocketAddr, time::Duration};

use futures_util::future::{join_all, join3};
use jiff::Timestamp;
use tokio::{
    sync::{OnceCell, watch},
    time::{Instant, sleep},
};

use self::{
    driver::{Stall, drive},
    limits::{Limits, Turn},
};
pub use self::{recall::Recall, wait::until_healthy};
use crate::{
    diagnose::{
        Conclusion, Hints, Observed, conclude,
        dns::{Choice, DnsLog, LookedUp, Lookup, Resolver, Survey},
        endpoint::{Addresses, Inquiry, Visit},
    },
    model::{Answer, Attempt, Dial, Plan, Query, Route, Step, Target},
    probe,
};

/// Runs one round. `on_progress` is called whenever an experiment ends or stalls.
pub async fn round(plan: &Plan, hints: &Hints, on_progress: &dyn Fn()) -> Conclusion {
    probe::warm_up();
    let round = Round {
        plan,
        hints,
        on_progress,
        limits: Limits::new(),
        redone: Cell::new(0),
        choice: watch::Sender::new(Choice::Undecided),
        lookups: plan.names_to_resolve().into_iter().map(|name| (name, OnceCell::new())).collect(),
    };
    let extra_names = plan.dns.names.iter().map(|name| async {
        let turn = round.limits.turn().await;
        round.lookup(name, &turn).await;
    });
    let visits = plan.targets.iter().map(|target| async {
        let turn = round.limits.turn().await;
        // Boxed only now, so that targets which wait for their turn take little memory.
        Box::pin(round.visit(target, &turn)).await
    });
    let (servers, _, visits) = join3(round.survey(), join_all(extra_names), join_all(visits)).await;

    // Lookups do not wait for a slow server, but if it answers in the end, its answers are what count.
    let resolver = match Survey::new(plan, hints).choose(&servers) {
        Choice::Made(Some(resolver)) => Some(resolver),
        _ => round.resolver().await,
    };
    let lookups = match resolver {
        Some(last) if resolver != round.resolver().await => round.look_up_all(last).await,
        _ => round.lookups.into_iter().filter_map(|(_, lookup)| lookup.into_inner()?).collect(),
    };
    conclude(
        plan,
        hints,
        &Observed { servers, resolver, lookups, visits, redone: round.redone.get() },
        Timestamp::now(),
    )
}

struct Round<'a> {
    plan: &'a Plan,
    hints: &'a Hints,
    on_progress: &'a dyn Fn(),
    limits: Limits,
    redone: Cell<usize>,
    choice: watch::Sender<Choice>,
    /// Each name is looked up once, however many targets need it.
    lookups: Vec<(&'a str, OnceCell<Option<LookedUp>>)>,
}

impl Round<'_> {
    async fn survey(&self) -> DnsLog {
        let survey = Survey::new(self.plan, self.hints);
        let wanted = |log: &DnsLog| {
            (self.on_progress)();
            if *self.choice.borrow() == Choice::Undecided {
                let choice = survey.choose(log);
                self.choice.send_if_modified(|known| std::mem::replace(known, choice) != choice);
            }
            survey.wanted(log)
        };
        drive(wanted, |query, stall| self.ask(query, stall)).await
    }

    async fn resolver(&self) -> Option<Resolver> {
        let mut choice = self.choice.subscribe();
        match choice.wait_for(|choice| *choice != Choice::Undecided).await.as_deref() {
            Ok(Choice::Made(resolver)) => *resolver,
            _ => None,
        }
    }

    /// `None` for a name in the hosts file, or when no server answers.
    async fn lookup(&self, name: &str, turn: &Turn<'_>) -> Option<&LookedUp> {
        let (_, cell) = self.lookups.iter().find(|(known, _)| *known == name)?;
        let look_up = async || Some(self.look_up(name, self.resolver().await?, turn).await);
        cell.get_or_init(look_up).await.as_ref()
    }

    async fn look_up_all(&self, resolver: Resolver) -> Vec<LookedUp> {
        let look_up =
            async |name| Box::pin(self.look_up(name, resolver, &self.limits.turn().await)).await;
        join_all(self.lookups.iter().map(|(name, _)| look_up(name))).await
    }

    /// Goes on to the next nameserver after a failure, and keeps the first result unless one works.
    async fn look_up(&self, name: &str, mut resolver: Resolver, turn: &Turn<'_>) -> LookedUp {
        let started = Instant::now();
        let mut first_failure = None;
        loop {
            let lookup = Lookup { name, plan: &self.plan.dns, resolver };
            let wanted = |log: &DnsLog| {
                (self.on_progress)();
                turn.give_up_if_stalled(log);
                lookup.wanted(log)
            };
            let log = drive(wanted, |query, stall| self.ask(query, stall)).await;
            let result = lookup.finish(&log, started.elapsed());
            match lookup.next_resolver(&result) {
                Some(next) => resolver = next,
                None if result.addresses().is_empty() => return first_failure.unwrap_or(result),
                None => return result,
            }
            first_failure.get_or_insert(result);
        }
    }

    async fn visit(&self, target: &Target, turn: &Turn<'_>) -> Option<Visit> {
        let (_, port) = target.first_hop()?;
        let (listed, is_partial) = match target.name_to_resolve() {
            None => (target.fixed_addresses(), false),
            Some(name) => match self.lookup(name, turn).await {
                Some(lookup) => (lookup.addresses().to_vec(), lookup.is_partial()),
                None => (self.plan.dns.in_hosts_file(name)?.to_vec(), false),
            },
        };
        let routes: Vec<_> = listed
            .into_iter()
            .map(|address| SocketAddr::new(address, port))
            .map(|address| (address, probe::route_to(address)))
            .collect();
        // If DNS failed for the only family that has a route, the fault is not the route's.
        if routes.is_empty()
            || (is_partial && routes.iter().all(|(_, route)| *route == Route::Missing))
        {
            return None;
        }
        let addresses =
            Addresses::choose(&routes, self.hints.coverage, self.hints.of(&target.name));
        let inquiry = Inquiry {
            target,
            addresses: &addresses,
            hints: self.hints,
            timeout: self.plan.timeout,
        };
        let wanted = |log: &_| {
            (self.on_progress)();
            turn.give_up_if_stalled(log);
            let wanted = inquiry.wanted(log);
            turn.announce(&wanted);
            wanted
        };
        let log = drive(wanted, |dial, stall| self.dial(target, dial, turn, stall)).await;
        Some(Visit { addresses, log })
    }

    async fn ask(&self, query: Query, stall: Stall<Query>) -> Answer {
        let _socket = self.limits.query_socket().await;
        let work = self.measure(|| probe::ask(&query.question, self.plan.timeout), Answer::is_void);
        stall.watch(self.stall_time(), &Cell::new(Step::Resolve), work).await
    }

    async fn dial(
        &self,
        target: &Target,
        dial: Dial,
        turn: &Turn<'_>,
        stall: Stall<Dial>,
    ) -> Attempt {
        if !dial.delay.is_zero() {
            sleep(dial.delay).await;
        }
        let _socket = turn.socket_for(&dial).await;
        let step = Cell::new(Step::Connect);
        let timeout = dial.timeout.unwrap_or(self.plan.timeout);
        let work = self.measure(|| probe::dial(target, &dial, timeout, &step), Attempt::is_void);
        stall.watch(self.stall_time(), &step, work).await
    }

    /// Makes an experiment again while the probe's own limits spoil it, so that they cost time and
    /// not the verdict. What the network does to it is never retried.
    async fn measure<O, F: Future<Output = O>>(
        &self,
        run: impl Fn() -> F,
        is_void: fn(&O) -> bool,
    ) -> O {
        let mut observation = Box::pin(run()).await;
        for _ in 0..MAX_REDOS {
            if !is_void(&observation) {
                break;
            }
            self.redone.set(self.redone.get() + 1);
            (self.on_progress)();
            // Time for other attempts to end and free their descriptors.
            sleep(self.plan.timeout / 2).await;
            observation = Box::pin(run()).await;
        }
        observation
    }

    fn stall_time(&self) -> Duration {
        self.plan.timeout / 5
    }
}

const MAX_REDOS: usize = 3;
