//! One round's connections to one target.

use std::{cell::RefCell, net::SocketAddr, pin::pin, rc::Rc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    bench::Round,
    desk::Desk,
    driver::{Stall, Wanted, drive, drive_with_news},
    limits::Burden,
    turn::Turn,
};
use crate::{
    diagnose::endpoint::{Addresses, DialLog, Hints, Inquiry, Recheck, Visit},
    model::{Attempt, Dial, Failure, Purpose, State, Step, Target},
    probe::{self, Progress, SourcePort},
};

/// How fresh the news from other targets must be.
#[derive(Clone, Copy)]
pub struct Since {
    /// An older diagnosis cannot be a second test of what this target has already reported.
    pub diagnosed: Instant,
    /// An older pass may be from before this target's trouble began.
    pub passed: Instant,
}

/// Goes on from the connections that a recheck has `made`, and adds to `hints` what other targets at
/// the same addresses have learnt.
pub async fn visit(
    target: &Target,
    addresses: Addresses,
    made: DialLog,
    hints: &mut Hints,
    since: Since,
    round: &Round<'_>,
) -> Visit {
    let visitor = Visitor::new(target, &addresses, hints, since, round);
    let connect = |dial, stall| visitor.connect(dial, stall);
    let log = tokio::select! {
        biased;
        log = drive_with_news(made, |log| visitor.wanted(log), &visitor.turn.news, connect) => log,
        never = visitor.turn.keep(&round.bench.limits) => match never {},
    };
    if visitor.turn.is_granted() {
        for diagnosis in visitor.inquiry(&visitor.hints.borrow()).own_diagnoses(&log) {
            visitor.desk(diagnosis.address()).post(target, diagnosis);
        }
    }
    drop(visitor);
    Visit { addresses, log }
}

/// Makes the connections that `recheck` wants. It also sets the other names in `hints`.
pub async fn revisit(
    target: &Target,
    addresses: Addresses,
    recheck: &Recheck,
    hints: &mut Hints,
    since: Since,
    round: &Round<'_>,
) -> Visit {
    let visitor = Visitor::new(target, &addresses, hints, since, round);
    let wanted = |log: &DialLog| {
        round.note_progress();
        recheck.wanted(&visitor.inquiry(&visitor.hints.borrow()), log)
    };
    let log = drive(wanted, |dial, stall| visitor.connect(dial, stall)).await;
    visitor.hear_neighbours(&mut visitor.hints.borrow_mut(), true);
    drop(visitor);
    Visit { addresses, log }
}

struct Visitor<'a> {
    target: &'a Target,
    addresses: &'a Addresses,
    hints: RefCell<&'a mut Hints>,
    desks: Vec<Rc<Desk>>,
    turn: Turn,
    since: Since,
    round: &'a Round<'a>,
}

impl<'a> Visitor<'a> {
    fn new(
        target: &'a Target,
        addresses: &'a Addresses,
        hints: &'a mut Hints,
        since: Since,
        round: &'a Round<'a>,
    ) -> Self {
        let desks = addresses.chosen().iter().map(|address| round.bench.desks.at(*address, target));
        let (hints, desks) = (RefCell::new(hints), desks.collect());
        Self { target, addresses, hints, desks, turn: Turn::new(), since, round }
    }

    fn wanted(&self, log: &DialLog) -> Wanted<Dial> {
        self.round.note_progress();
        let is_diagnosing = log.iter().any(|(dial, _)| dial.purpose.is_part_of_a_diagnosis());
        let is_stalled = log.iter().any(|(_, state)| matches!(state, State::Stalled(_)));
        let mut hints = self.hints.borrow_mut();
        if is_stalled || log.observations().any(|(_, attempt)| attempt.failure.is_some()) {
            self.hear_neighbours(&mut hints, is_diagnosing);
        }

        let mut experiments = self.inquiry(&hints).wanted(log);
        let first = experiments.iter().find(|dial| dial.purpose.is_part_of_a_diagnosis());
        let waits_for_news = first.is_some() && !self.turn.is_granted();
        match first {
            Some(first) => self.turn.ask(self.desk(first.address), burden(log, is_stalled)),
            None if !is_diagnosing => self.turn.give_up(),
            None => {}
        }
        if waits_for_news {
            experiments.retain(|dial| !dial.purpose.is_part_of_a_diagnosis());
        }
        Wanted { experiments, waits_for_news }
    }

    fn hear_neighbours(&self, hints: &mut Hints, is_diagnosing: bool) {
        let (target, since) = (self.target, self.since);
        let other_name =
            |desk: &Rc<Desk>| Some((desk.address, desk.other_name(target, since.passed)?));
        hints.other_names = self.desks.iter().filter_map(other_name).collect();
        // A diagnosis that has begun is carried through, and one on loan is not swapped mid-test.
        if !is_diagnosing && hints.lent.is_empty() {
            hints.lent =
                self.desks.iter().filter_map(|desk| desk.lend(target, since.diagnosed)).collect();
        }
    }

    async fn connect(&self, dial: Dial, stall: Stall<Dial>) -> Attempt {
        if !dial.delay.is_zero() {
            sleep(dial.delay).await;
        }
        let (round, desk) = (self.round, self.desk(dial.address));
        let is_first = dial.purpose == Purpose::Baseline;
        let _share = if is_first { None } else { desk.follow_ups.acquire().await.ok() };
        let _socket = round.bench.limits.socket(is_first).await;
        // Boxed only now, so that the hundreds which may wait for a socket take little memory.
        Box::pin(self.attempt(&dial, stall)).await
    }

    async fn attempt(&self, dial: &Dial, stall: Stall<Dial>) -> Attempt {
        let (round, desk) = (self.round, self.desk(dial.address));
        let is_first = dial.purpose == Purpose::Baseline;
        let (progress, timeout) = (Progress::default(), round.plan.timeout);
        // Spare ports cannot be shared between destinations, so healthy rounds leave them alone.
        let port =
            if is_first && !desk.has_failed() { SourcePort::Usual } else { SourcePort::Spare };
        let attempt = || {
            round.measure(
                || probe::dial(self.target, dial, port, timeout, &progress),
                Attempt::is_void,
            )
        };
        let work = pin!(async {
            let (first, was_crowded) = desk.attend(self.target, attempt()).await;
            let has_timed_out =
                first.failure.as_ref().is_some_and(|it| it.cause == Failure::Timeout);
            // It waited behind the probe's own handshakes, at a server that takes them one by one.
            match is_first && has_timed_out && was_crowded && desk.pace() > timeout / 2 {
                true => desk.attend(self.target, attempt()).await.0,
                false => first,
            }
        });
        // Once there is trouble, the next step of the diagnosis is not worth a long wait.
        let is_follow_up =
            dial.purpose.is_part_of_a_diagnosis() || dial.purpose == Purpose::Witness;
        let least = round.stall_time() / if is_follow_up { 5 } else { 1 };
        let patience =
            || -> Duration { least.max(3 * desk.pace()).max(4 * progress.connect.get()) };
        stall.watch_while(patience, &progress.step, work).await
    }

    fn inquiry<'h>(&'h self, hints: &'h Hints) -> Inquiry<'h> {
        let timeout = self.round.plan.timeout;
        Inquiry { target: self.target, addresses: self.addresses, hints, timeout }
    }

    /// An inquiry dials only the addresses that were chosen, and each of those has a desk.
    fn desk(&self, address: SocketAddr) -> &Rc<Desk> {
        self.desks.iter().find(|desk| desk.address == address).unwrap_or(&self.desks[0])
    }
}

fn burden(log: &DialLog, is_stalled: bool) -> Burden {
    let mut failures = log.observations().filter_map(|(_, attempt)| attempt.failure.as_ref());
    let is_cut = failures.any(|it| it.step == Step::Handshake && it.cause != Failure::Timeout);
    if is_cut && !is_stalled { Burden::Refusals } else { Burden::Silence }
}
