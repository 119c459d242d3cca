//! Watches a target that must be blocked.

use std::net::SocketAddr;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::{Measurements, RoundResult, context::Round, dns};
use crate::{
    diagnose::{
        Verdict,
        blocked::{self, Tried},
        endpoint::Addresses,
        pause::{Pause, Penalty},
        sidecar,
    },
    model::{Area, Attempt, CheckStatus, Dial, Plan, Report, Target, TargetDetails},
    probe::{self, Progress, SourcePort},
};

#[derive(Default)]
pub struct BlockedMonitor {
    /// The target as it was in the last round, and that round's connections.
    last: Option<(Target, Vec<Tried>)>,
    pause: Option<Pause>,
}

impl BlockedMonitor {
    pub async fn observe(&mut self, target: &Target, round: &Round<'_>) {
        let last = self.last.take().filter(|(known, _)| known == target).map(|(_, tried)| tried);
        self.pause = self.pause.filter(|_| last.is_some());
        let mut tried = last.unwrap_or_default();
        if self.pause.is_none_or(|pause| pause.is_over(Timestamp::now())) {
            let open = tried.iter().find(|it| it.has_reached(target)).map(|it| it.address);
            tried = try_addresses(target, open, round).await;
            let penalty = tried.iter().find_map(|it| Penalty::of(target, &it.attempt));
            self.pause = penalty.map(|it| Pause::after(self.pause, it, Timestamp::now()));
        }
        self.last = Some((target.clone(), tried));
    }

    /// `None` before the first round.
    pub fn conclude(&self, plan: &Plan, now: Timestamp) -> Option<RoundResult> {
        let (target, tried) = self.last.as_ref()?;
        let skipped = RoundResult::of_skipped(target, plan);
        // A name that does not resolve proves no block.
        if tried.is_empty() {
            return Some(skipped);
        }
        let mut verdict = Verdict::default();
        let rests_on_silence = blocked::judge(target, tried, &mut verdict);
        if let Some(pause) = self.pause.filter(|pause| !pause.is_over(now)) {
            verdict.line(pause.line(target, now), &[]);
        }
        let local_errors = tried.iter().filter(|it| it.attempt.is_local_error()).count();
        // Its failed handshakes are no failures, so they stay out of the metrics.
        let result = RoundResult::new(verdict, skipped.measurements, plan);
        Some(RoundResult {
            rests_on_silence,
            is_whole: !result.judged.is_empty(),
            ..result.with_local_errors(local_errors)
        })
    }
}

/// One open address is enough for a pod to get out. So all are tried, unless the one that was `open`
/// still is.
async fn try_addresses(target: &Target, open: Option<SocketAddr>, round: &Round<'_>) -> Vec<Tried> {
    let (_, routes) = dns::routes_to(target, round).await;
    let (mut addresses, _) = Addresses::by_route(&routes);
    let mut tried = Vec::new();
    if let Some(open) = open.filter(|open| addresses.contains(open)) {
        tried.push(try_address(target, open, round).await);
        let is_still_open = tried.iter().any(|it| it.has_reached(target));
        addresses.retain(|address| *address != open && !is_still_open);
    }
    tried.extend(join_all(addresses.iter().map(|it| try_address(target, *it, round))).await);
    tried
}

async fn try_address(target: &Target, address: SocketAddr, round: &Round<'_>) -> Tried {
    let _socket = round.context.limits.socket(true).await;
    let connect = async |dial: Dial| {
        let progress = Progress::default();
        let run = || probe::dial(target, &dial, SourcePort::Spare, round.plan.timeout, &progress);
        round.measure(run, Attempt::is_local_error).await
    };
    let dial = blocked::experiment(target, address);
    let attempt = round.context.logins.guard(target, round.stall_time(), connect(dial)).await;
    let is_behind_a_sidecar = match sidecar::experiment(target, &dial, &attempt) {
        Some(dial) => connect(dial).await.failure.is_none(),
        None => false,
    };
    round.note_progress();
    Tried { address, attempt, is_behind_a_sidecar }
}

/// The targets whose silence proves nothing, since nothing else has answered this pod either.
pub fn unproven<'a>(results: impl Iterator<Item = &'a RoundResult> + Clone) -> Vec<&'a str> {
    let was_answered = |result: &RoundResult| match &result.measurements {
        Measurements::Dns(queries) => queries.iter().any(|query| query.answer.outcome.is_ok()),
        Measurements::Target(details) => has_an_answer(details),
        Measurements::Node => false,
    };
    let silent = results.clone().filter(|result| result.rests_on_silence);
    let names = silent.filter_map(|result| result.lines.first()?.0.target.as_deref());
    let mut names: Vec<_> = names.collect();
    if !names.is_empty() && results.clone().any(was_answered) {
        names.clear();
    }
    names
}

/// Marks those targets' checks as skipped: the pod may have no network at all.
pub fn doubt(unproven: &[&str], report: &mut Report) {
    for check in &mut report.checks {
        if (check.area, check.status) == (Area::Endpoint, CheckStatus::Ok)
            && check.target.as_deref().is_some_and(|it| unproven.contains(&it))
        {
            check.status = CheckStatus::Skipped;
            check.detail += "; nothing else answers this pod either, so that proves no block";
        }
    }
    let targets = report.details.targets.iter_mut();
    targets.filter(|it| unproven.contains(&it.name.as_str())).for_each(|it| it.success = None);
}

fn has_an_answer(details: &TargetDetails) -> bool {
    let mut attempts = details.addresses.iter().flat_map(|address| &address.attempts);
    attempts.any(|(_, attempt)| !attempt.is_local_error() && blocked::was_answered(attempt))
}
