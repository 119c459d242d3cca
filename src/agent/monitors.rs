//! Keeps a monitor running for each subject of the plan, and stores each result as it comes.

use std::{cell::Cell, collections::BTreeMap, rc::Rc, time::Duration};

use futures_util::{
    StreamExt,
    future::{AbortHandle, AbortRegistration, Abortable},
    stream::FuturesUnordered,
};
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{
    Plans, log,
    publisher::Publisher,
    schedule::{Schedule, Ticker},
};
use crate::{
    check::{Change, Monitor, MonitorId, Observations, ProbeContext, ResultStore, Tracker},
    diagnose::Coverage,
    model::{Finding, Plan, Topic},
};

pub async fn run(mut plans: impl Plans, interval: Duration, publisher: Publisher) {
    plans.settle().await;
    let plan = Rc::new(plans.plan());
    let (watchdog, time_limit) = (publisher.watchdog.clone(), Rc::<Cell<Duration>>::default());
    let shared = Rc::clone(&time_limit);
    let context = ProbeContext::new(move || watchdog.expect_within(shared.get()));
    let mut monitors = Monitors {
        time_limit,
        plans,
        plan,
        ticker: Ticker::new(interval, Instant::now()),
        slots: BTreeMap::new(),
        store: ResultStore::default(),
        clock: Tracker::default(),
        round_began: None,
        publish_at: None,
        publisher,
    };
    let mut rounds = FuturesUnordered::new();
    loop {
        let now = Instant::now();
        let due = monitors.start_due(now);
        rounds.extend(
            due.into_iter()
                .map(|(job, registration)| Abortable::new(job.run(&context, now), registration)),
        );
        monitors.publish_if_due(now);
        tokio::select! {
            Some(ended) = rounds.next() => ended.into_iter().for_each(|ended| monitors.on_result(ended)),
            () = sleep_until(monitors.next_event()) => {}
            () = monitors.plans.changed() => monitors.ticker.on_plan_change(Instant::now()),
        }
    }
}

struct Monitors<P> {
    plans: P,
    plan: Rc<Plan>,
    ticker: Ticker,
    /// How long the monitors may show no progress before the agent counts as hung.
    time_limit: Rc<Cell<Duration>>,
    slots: BTreeMap<MonitorId, Slot>,
    store: ResultStore,
    /// The clock has no monitor: it is judged from the targets' replies, whenever a round ends.
    clock: Tracker,
    /// The agent's own round ends when every monitor that it started has a result.
    round_began: Option<Instant>,
    publish_at: Option<Instant>,
    publisher: Publisher,
}

/// One monitor, with its schedule and its confirmed verdict.
struct Slot {
    work: Work,
    schedule: Schedule,
    tracker: Tracker,
    has_result_this_round: bool,
}

enum Work {
    Idle(Box<Monitor>),
    Running(AbortHandle),
}

/// A monitor on its way through one round.
struct Job {
    id: MonitorId,
    monitor: Box<Monitor>,
    plan: Rc<Plan>,
}

impl Job {
    async fn run(mut self, context: &ProbeContext, began: Instant) -> (Self, Observations) {
        let seen = self.monitor.observe(&self.plan, context, began).await;
        (self, seen)
    }
}

impl<P: Plans> Monitors<P> {
    fn start_due(&mut self, now: Instant) -> Vec<(Job, AbortRegistration)> {
        let is_tick = self.ticker.take_if_due(now);
        if is_tick {
            self.slots.values_mut().for_each(|slot| slot.schedule.on_tick(now));
        } else if !self.slots.values().any(|slot| slot.schedule.is_due(now)) {
            return Vec::new();
        }
        // Hundreds of monitors may check again within a second, and a plan takes work to make.
        if is_tick || self.ticker.take_if_plan_is_old(now) {
            self.follow_plan(now);
        }
        let mut jobs = Vec::new();
        for (id, slot) in self.slots.iter_mut().filter(|(_, slot)| slot.schedule.is_due(now)) {
            let (handle, registration) = AbortHandle::new_pair();
            if let Work::Idle(monitor) = std::mem::replace(&mut slot.work, Work::Running(handle)) {
                slot.schedule.on_start();
                self.round_began.get_or_insert(now);
                let job = Job { id: id.clone(), monitor, plan: Rc::clone(&self.plan) };
                jobs.push((job, registration));
            }
        }
        jobs
    }

    /// Starts and stops monitors. Those whose subject stays in the plan are left alone.
    fn follow_plan(&mut self, now: Instant) {
        let plan = self.plans.plan();
        // Each running monitor holds on to the plan that it began with.
        if plan != *self.plan {
            self.plan = Rc::new(plan);
        }
        let stats = &mut self.publisher.stats;
        stats.interval = self.plans.interval().unwrap_or(stats.interval);
        stats.is_config_current = self.plan.node.reload_problem.is_none();
        self.ticker.set_interval(stats.interval, now);
        self.time_limit.set(self.plan.timeout * STEPS_PER_ATTEMPT + stats.interval * 2);

        let mut old = std::mem::take(&mut self.slots);
        for id in MonitorId::all_in(&self.plan) {
            let slot = old.remove(&id).unwrap_or_else(|| {
                // Nodes start at different turns, so that together they cover every address at once.
                let coverage = Coverage::InTurn(fastrand::u32(..) as usize);
                Slot {
                    work: Work::Idle(Box::new(Monitor::new(&id, coverage, false))),
                    schedule: self.ticker.schedule(now),
                    tracker: Tracker::default(),
                    has_result_this_round: false,
                }
            });
            self.slots.insert(id, slot);
        }
        for (id, slot) in old {
            if let Work::Running(round) = slot.work {
                round.abort();
            }
            if let MonitorId::Target(name) = &id {
                self.publisher.stats.totals.forget(name);
            }
            self.store.remove(&id);
            let cleared = slot.tracker.confirmed().into_iter().map(Change::Cleared).collect();
            log_changes(&mut self.store, &self.plan, cleared, |_| {});
        }
    }

    fn on_result(&mut self, (job, seen): (Job, Observations)) {
        let Job { id, mut monitor, plan } = job;
        let Some(slot) = self.slots.get_mut(&id) else { return };
        seen.tell(&mut self.store);
        let result = monitor.conclude(&seen, &plan, &self.store, || self.plans.plan().dns.pods);
        let changes = slot.tracker.update(&result.findings, &result.judged, &plan);
        let now = Instant::now();
        slot.schedule.on_end(now, slot.tracker.is_deciding(), result.is_whole);
        (slot.work, slot.has_result_this_round) = (Work::Idle(monitor), true);
        self.publisher.count(&result);
        log_changes(&mut self.store, &plan, changes, |store| {
            store.record(result, Some(&slot.tracker), &plan)
        });

        let is_running = |slot: &Slot| matches!(slot.work, Work::Running(_));
        if self.slots.values().any(|slot| is_running(slot) && !slot.has_result_this_round) {
            let gathering = GATHERING + GATHERING_PER_RESULT * self.store.entries() as u32;
            self.publish_at.get_or_insert(now + gathering);
            return;
        }
        self.end_round(now);
        self.round_began = self.slots.values().any(is_running).then_some(now);
    }

    fn end_round(&mut self, now: Instant) {
        self.slots.values_mut().for_each(|slot| slot.has_result_this_round = false);
        let stats = &mut self.publisher.stats;
        stats.totals.add_round();
        stats.last_round = Some((Timestamp::now(), now - self.round_began.unwrap_or(now)));
        self.publish_at = Some(now);

        let result = self.store.clock_result(&self.plan);
        if self.store.take_if_dates_are_new() {
            let changes = self.clock.update(&result.findings, &result.judged, &self.plan);
            log_changes(&mut self.store, &self.plan, changes, |store| {
                store.record_clock(result, Some(&self.clock), &self.plan)
            });
            self.ticker.recheck_soon_if(self.clock.is_deciding(), now);
        }
    }

    fn publish_if_due(&mut self, now: Instant) {
        if self.publish_at.take_if(|due| *due <= now).is_some() {
            let report = self.publisher.publish(&self.store, &self.plan);
            // What is pending would read as not checked, and undo what the last agent wrote.
            if report.pending.is_empty() {
                self.plans.publish(&report);
            }
        }
    }

    fn next_event(&self) -> Instant {
        let rechecks = self.slots.values().filter_map(|slot| slot.schedule.due());
        rechecks.chain(self.publish_at).fold(self.ticker.due(), Instant::min)
    }
}

/// Logs what `record` changes in the store. A finding that several monitors share is logged once.
fn log_changes(
    store: &mut ResultStore,
    plan: &Plan,
    mut changes: Vec<Change>,
    record: impl FnOnce(&mut ResultStore),
) {
    let confirms =
        |store: &ResultStore, it: &Finding| store.confirms(it.code(), it.target.as_deref());
    changes.retain(|change| match change {
        Change::Raised(it) => it.subject().topic != Topic::Proxy || !confirms(store, it),
        Change::Cleared(_) => true,
    });
    record(store);
    changes.retain(|change| !matches!(change, Change::Cleared(it) if confirms(store, it)));
    changes.iter().for_each(|change| log::change(change, plan));
}

/// Connect, proxy, handshake and request each have the time-out to themselves.
const STEPS_PER_ATTEMPT: u32 = 4;
/// Results that come in a burst are published together, since a report takes work to make.
const GATHERING: Duration = Duration::from_millis(50);
const GATHERING_PER_RESULT: Duration = Duration::from_millis(1);
