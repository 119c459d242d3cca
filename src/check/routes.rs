//! Tries the routes that some clients would take to a target in place of the one that is diagnosed.
//!
//! A route costs one connection a round. It gets two more before it first counts as failing.

use std::net::SocketAddr;

use futures_util::future::{join_all, select_ok};
use tokio::time::sleep;

use super::{Measurements, RoundResult, context::Round, dns};
use crate::{
    diagnose::{endpoint::works, settings},
    model::{
        Attempt, Dial, Failure, Hello, Level, Plan, Purpose, Route, Step, StepFailure, Target, Via,
    },
    probe::{self, Progress, SourcePort},
    report::wording,
};

#[derive(Default)]
pub struct RouteMonitor {
    /// The last round's connection by each of the other routes.
    attempts: Vec<(Via, Attempt)>,
    /// The target's own route fails, and its rechecks take all of the traffic budget.
    is_paused: bool,
}

impl RouteMonitor {
    pub async fn observe(&mut self, target: &Target, round: &Round<'_>) {
        let last = std::mem::take(&mut self.attempts);
        let tried = target.other_routes().filter(|_| !self.is_paused).map(async |(_, via)| {
            let has_failed = last.iter().any(|(old, it)| old == via && !works(target, it));
            let by_route = Target { via: via.clone(), routes: Vec::new(), ..target.clone() };
            let tries = if has_failed { 1 } else { TRIES };
            (via.clone(), Box::pin(try_route(&by_route, tries, round)).await)
        });
        self.attempts = join_all(tried).await;
    }

    /// `result` is that of the target's own route.
    pub fn add_to(&mut self, result: &mut RoundResult, target: &Target, plan: &Plan) {
        let Measurements::Target(details) = &result.measurements else { return };
        let has_failure = result.findings.iter().any(|it| it.level == Level::Failure);
        let own = details.addresses.iter().flat_map(|address| &address.attempts);
        // An experiment can pass where no workload would, as one overlooks the certificate.
        let own = own.filter(|(dial, _)| dial.purpose.is_like_a_workload());
        let passed = own.map(|(_, attempt)| attempt).filter(|attempt| attempt.failure.is_none());
        let own = passed.max_by_key(|attempt| attempt.reply.is_some()).filter(|_| !has_failure);
        let has_finding = !result.findings.is_empty() || !result.ignored.is_empty();
        self.is_paused = own.is_none() && has_finding;
        let mut assessment = settings::judge_routes(target, own, &self.attempts);
        for (status, detail, topics) in assessment.checks.drain(..) {
            result.lines.push((wording::check(status, &detail, Some(target)), topics));
        }
        result.add(assessment, plan);
    }
}

/// The first connection that passes, or the last that fails. They start some time apart, so a
/// healthy route gets only one.
async fn try_route(target: &Target, tries: u32, round: &Round<'_>) -> Attempt {
    let addresses = addresses_of(target, round).await;
    if addresses.is_empty() {
        let cause = Failure::Unreachable("the name gives no address".to_owned());
        let failure = Some(StepFailure { step: Step::Resolve, cause });
        return Attempt { failure, ..Attempt::default() };
    }
    // A route that has failed gets one try, which must not always be at the same dead address.
    let start = fastrand::usize(..addresses.len());
    let connections =
        (0..tries).zip(addresses.iter().cycle().skip(start)).map(|(turn, address)| {
            Box::pin(async move {
                sleep(round.stall_time() * turn).await;
                let attempt = connect(target, *address, round).await;
                if works(target, &attempt) { Ok(attempt) } else { Err(attempt) }
            })
        });
    select_ok(connections).await.map_or_else(|failed| failed, |(passed, _)| passed)
}

async fn addresses_of(target: &Target, round: &Round<'_>) -> Vec<SocketAddr> {
    let (_, routes) = dns::routes_to(target, round).await;
    let mut addresses: Vec<_> = routes.into_iter().map(|(address, _)| address).collect();
    // The DNS monitor chooses no server when no other name needs one.
    if let (true, Some(name), Some((_, port))) =
        (addresses.is_empty(), target.name_to_resolve(), target.first_hop())
    {
        let found = dns::past_hosts_file(name, round).await.unwrap_or_default();
        addresses.extend(found.into_iter().map(|address| SocketAddr::new(address, port)));
    }
    addresses.retain(|address| probe::route_to(*address) == Route::Present);
    addresses
}

async fn connect(target: &Target, address: SocketAddr, round: &Round<'_>) -> Attempt {
    let hello = target.tls.then_some(Hello::CLASSICAL);
    let request = target.request.is_some();
    let dial = Dial { request, ..Dial::new(address, hello, Purpose::Baseline) };
    let _socket = round.context.limits.socket(true).await;
    let progress = Progress::default();
    let run = || probe::dial(target, &dial, SourcePort::Usual, round.plan.timeout, &progress);
    let connection = round.measure(run, Attempt::is_local_error);
    let attempt = round.context.logins.guard(target, round.stall_time(), connection).await;
    round.note_progress();
    attempt
}

/// Enough that a lost connection is not taken for a broken route.
const TRIES: u32 = 3;
