//! Watches one target: diagnoses it until its findings are confirmed, and from then on rechecks them.

use std::{net::SocketAddr, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Measurements, RoundResult,
    context::Round,
    dns::{self, Resolved},
    follow_ups::{FollowUpMonitor, FollowUps},
    prober::{Since, probe_target, recheck_target},
};
use crate::{
    diagnose::{
        Coverage,
        endpoint::{
            Addresses, Comparison, Connections, DialLog, Memory, ProbePlanner, Recheck,
            TargetHistory, Time,
        },
        pause::{Pause, Penalty},
    },
    model::{
        AddressDetails, Clients, Code, Finding, Host, HostsFile, Plan, Route, State, Subject,
        Target, Topic, Via,
    },
};

pub struct TargetMonitor {
    memory: Memory,
    /// The endpoint and route that the memory is about. A new plan may move a target and keep its name.
    way: Option<Way>,
    /// For the rounds after the first, which tries every address so that a dead zone shows at once.
    coverage: Coverage,
    all_hellos: bool,
    follow_ups: FollowUpMonitor,
    /// When the last round began and ended.
    last_round: Option<(Instant, Instant)>,
    confirmed: Option<Box<Confirmed>>,
    /// Set where even a connection that passes counts against the client. With the last that was made.
    pause: Option<Box<(Pause, Connections)>>,
    /// Diagnoses in a row that found the same as the one before.
    repeats: u32,
}

type Way = (Host, u16, Via);

/// The diagnosis that confirmed the findings. It is judged anew in each round that agrees with it,
/// so that its findings follow the time and the overrides.
struct Confirmed {
    target: Target,
    settings: Settings,
    history: TargetHistory,
    connections: Connections,
    follow_ups: FollowUps,
    recheck: Recheck,
}

/// The parts of a plan that a diagnosis depends on, beside its target.
type Settings = (Duration, Clients, bool);

/// What one round saw.
pub struct TargetRound {
    target: Target,
    history: TargetHistory,
    resolved: Resolved,
    /// `None` where there was no address to try.
    connections: Option<Connections>,
    /// `Changed` for every round that made a diagnosis of its own.
    comparison: Comparison,
    follow_ups: FollowUps,
}

impl TargetRound {
    pub fn connections(&self) -> Option<(&str, &Connections)> {
        Some((&self.target.name, self.connections.as_ref()?))
    }
}

impl TargetMonitor {
    pub fn new(coverage: Coverage, all_hellos: bool) -> Self {
        Self {
            memory: Memory::default(),
            way: None,
            coverage,
            all_hellos,
            follow_ups: FollowUpMonitor::default(),
            last_round: None,
            confirmed: None,
            pause: None,
            repeats: 0,
        }
    }

    pub async fn observe(&mut self, target: &Target, round: &Round<'_>) -> TargetRound {
        let way = Some((target.host.clone(), target.port, target.via.clone()));
        let mut coverage = self.coverage;
        if self.way != way {
            (self.way, self.memory, coverage) = (way, Memory::default(), Coverage::All);
            (self.follow_ups, self.pause) = (FollowUpMonitor::default(), None);
        }
        self.confirmed.take_if(|it| it.target != *target || it.settings != settings(round.plan));
        let (resolved, routes) = dns::routes_to(target, round).await;
        let mut seen = TargetRound {
            target: target.clone(),
            history: TargetHistory { all_hellos: self.all_hellos, ..self.memory.history() },
            resolved,
            connections: None,
            comparison: Comparison::Changed,
            follow_ups: FollowUps::default(),
        };
        if !routes.is_empty()
            && self.pause.as_deref().is_none_or(|(pause, _)| pause.is_over(Timestamp::now()))
        {
            if self.confirmed.is_some() {
                // A change at one address may be a change at all.
                coverage = Coverage::All;
                Box::pin(self.recheck(&mut seen, &routes, round)).await;
            }
            if seen.comparison == Comparison::Changed {
                seen.history.samples = self.confirmed.take().map_or(0, |it| it.recheck.samples());
                self.diagnose(&mut seen, &routes, coverage, round).await;
            }
        }
        self.last_round = Some((round.began, Instant::now()));
        seen
    }

    pub fn conclude(&mut self, seen: &TargetRound, plan: &Plan, time: Time) -> RoundResult {
        let TargetRound { target, history, resolved, connections, comparison, follow_ups } = seen;
        self.coverage = self.coverage.next();
        let mut result = match connections {
            None => match self.pause.as_deref().filter(|_| !resolved.addresses.is_empty()) {
                Some((pause, last)) => paused(seen, pause, last, plan, time),
                None => RoundResult::of_skipped(target, plan),
            },
            Some(connections) => {
                let (mut result, update) =
                    RoundResult::of_target(target, history, connections, time, plan);
                let passed = connections.log.observations().filter(|(_, it)| it.failure.is_none());
                let penalty = passed.filter_map(|(_, it)| Penalty::of(target, it)).next();
                let last = self.pause.as_deref().map(|(pause, _)| *pause);
                self.pause = penalty
                    .map(|it| Box::new((Pause::after(last, it, time.now), connections.clone())));
                if *comparison == Comparison::Changed {
                    follow_ups.add_to(&mut result, target, &connections.log, plan);
                    self.memory.learn(&update);
                    let is_confirmed = self.memory.confirms(codes(&result, connections, time));
                    let is_repeat = self.memory.has_found_nothing_new();
                    self.repeats = if is_repeat { self.repeats.saturating_add(1) } else { 0 };
                    if !result.has_gaps && (is_confirmed || !update.failing.is_empty()) {
                        let planner = planner(target, connections, history, plan);
                        let needless = self.repeats.saturating_sub(1);
                        let recheck =
                            Recheck::new(&planner, &connections.log, &update, needless, time.now);
                        self.keep(seen, connections, recheck, is_confirmed, plan);
                    }
                    result
                } else {
                    self.memory.note_listed(connections.addresses.listed());
                    self.conclude_recheck(result, *comparison, plan, time)
                }
            }
        };
        result.has_gaps |= resolved.has_local_errors;
        if let Measurements::Target(details) = &mut result.measurements {
            details.resolve = resolved.took;
        }
        result
    }

    async fn diagnose(
        &mut self,
        seen: &mut TargetRound,
        routes: &[(SocketAddr, Route)],
        coverage: Coverage,
        round: &Round<'_>,
    ) {
        let TargetRound { target, history, resolved, .. } = seen;
        // A failure that the recheck saw is evidence, even if it does not happen again.
        let mut made = DialLog::default();
        for (dial, attempt) in
            seen.connections.iter().flat_map(|connections| connections.log.observations())
        {
            if dial.purpose.is_counted() {
                made.record(*dial, State::Done(attempt.clone()));
            }
        }
        let (addresses, since) =
            (Addresses::choose(routes, coverage, history), self.since(history, round));
        let work = || probe_target(target, addresses, made, history, since, round);
        let mut connections = round.context.limits.paced(work).await;
        connections.addresses.hosts_file = hosts_file(target, &connections, round).await;
        seen.follow_ups =
            self.follow_ups.observe(target, &resolved.addresses, &connections.log, round).await;
        seen.connections = Some(connections);
    }

    async fn recheck(
        &mut self,
        seen: &mut TargetRound,
        routes: &[(SocketAddr, Route)],
        round: &Round<'_>,
    ) {
        let (TargetRound { target, history, .. }, plan) = (&mut *seen, round.plan);
        let since = self.since(history, round);
        let Some(confirmed) = &mut self.confirmed else { return };
        let recheck = &mut confirmed.recheck;
        let all = Addresses::choose(routes, Coverage::All, history);
        let Some(addresses) = recheck.begin(&all, Timestamp::now()) else { return };
        let work = || recheck_target(target, addresses, recheck, history, since, round);
        let connections = round.context.limits.paced(work).await;

        let planner = planner(target, &connections, history, plan);
        let comparison = recheck.compare(&planner, &connections.log, Timestamp::now());
        Recheck::refresh(&planner, &mut confirmed.connections.log, &connections.log);
        if comparison != Comparison::Changed
            && self.follow_ups.recheck(target, &connections, round).await
        {
            seen.comparison = comparison;
        }
        seen.connections = Some(connections);
    }

    /// A diagnosis that could lock this client out is kept at once, and a recheck confirms it.
    fn keep(
        &mut self,
        seen: &TargetRound,
        connections: &Connections,
        recheck: Recheck,
        is_confirmed: bool,
        plan: &Plan,
    ) {
        if is_confirmed || recheck.pause().is_some() {
            self.confirmed = Some(Box::new(Confirmed {
                target: seen.target.clone(),
                settings: settings(plan),
                history: TargetHistory { is_rechecked: true, ..seen.history.clone() },
                connections: connections.clone(),
                follow_ups: seen.follow_ups.clone(),
                recheck,
            }));
        }
    }

    /// The diagnosis's findings, with the lines and the attempts of the `latest` connections.
    fn conclude_recheck(
        &mut self,
        mut latest: RoundResult,
        comparison: Comparison,
        plan: &Plan,
        time: Time,
    ) -> RoundResult {
        let Some(confirmed) = &mut self.confirmed else { return latest };
        let Confirmed { target, history, connections, follow_ups, recheck, .. } = &mut **confirmed;
        history.loss = recheck.loss();
        let (mut result, _) = RoundResult::of_target(target, history, connections, time, plan);
        // The agent then checks again soon.
        result.is_whole &= comparison == Comparison::Same;
        follow_ups.add_to(&mut result, target, &connections.log, plan);
        let pause = recheck.pause().map(|pause| pause.line(target, time.now));
        if matches!(&latest.measurements, Measurements::Target(details) if !details.addresses.is_empty())
        {
            result.lines = std::mem::take(&mut latest.lines);
        }
        result.lines.extend(pause.map(|line| (line, &[][..])));
        if let (Measurements::Target(details), Measurements::Target(latest)) =
            (&mut result.measurements, &latest.measurements)
        {
            details.addresses = with_latest_attempts(&details.addresses, &latest.addresses).into();
        }
        result.local_errors = latest.local_errors;
        // A round with only local errors neither confirms nor clears anything.
        if latest.has_gaps && !latest.judged.contains(&Subject::of(&target.name, Topic::Path)) {
            result.judged.clear();
            (result.is_whole, result.has_gaps) = (false, true);
        }
        if codes(&result, connections, time).is_empty() {
            (self.confirmed, self.memory) = (None, Memory::default());
        }
        result
    }

    fn since(&self, history: &TargetHistory, round: &Round<'_>) -> Since {
        let (began, diagnosed) = self.last_round.unwrap_or((round.began, round.began));
        Since { diagnosed, passed: if history.suspects.is_empty() { round.began } else { began } }
    }
}

/// The result of the `last` connections, with their age. Once that is too great, the status is unknown.
fn paused(
    seen: &TargetRound,
    pause: &Pause,
    last: &Connections,
    plan: &Plan,
    time: Time,
) -> RoundResult {
    let mut result = match pause.recent_start(time.now) {
        began @ Some(_) => RoundResult {
            began,
            ..RoundResult::of_target(&seen.target, &seen.history, last, time, plan).0
        },
        None => RoundResult {
            lines: Vec::new(),
            has_gaps: true,
            ..RoundResult::of_skipped(&seen.target, plan)
        },
    };
    result.lines.push((pause.line(&seen.target, time.now), &[]));
    result
}

fn settings(plan: &Plan) -> Settings {
    (plan.timeout, plan.clients.clone(), plan.trace)
}

fn planner<'a>(
    target: &'a Target,
    connections: &'a Connections,
    history: &'a TargetHistory,
    plan: &Plan,
) -> ProbePlanner<'a> {
    ProbePlanner { target, addresses: &connections.addresses, history, timeout: plan.timeout }
}

/// All that makes a round cost more than a healthy one, whether or not an override silences it.
fn codes(result: &RoundResult, connections: &Connections, time: Time) -> Vec<Code> {
    let findings = result.findings.iter().map(AsRef::as_ref).chain(&result.ignored);
    let mut codes: Vec<_> = findings.map(Finding::code).collect();
    if time.skew.is_some() && connections.replies().any(|replies| !replies.is_empty()) {
        codes.push(Code::ClockSkew);
    }
    codes.sort_by_key(|code| code.name());
    codes
}

/// Every diagnosed address keeps its tallies, which the page and the Node's conditions read.
fn with_latest_attempts(
    diagnosed: &[AddressDetails],
    latest: &[AddressDetails],
) -> Vec<AddressDetails> {
    let without_attempts =
        |it: &AddressDetails| AddressDetails { attempts: [].into(), ..it.clone() };
    let mut all: Vec<_> = diagnosed.iter().map(without_attempts).collect();
    for details in latest {
        match all.iter_mut().find(|known| known.address == details.address) {
            Some(known) => known.attempts.clone_from(&details.attempts),
            None => all.push(AddressDetails { hellos: Vec::new(), ..details.clone() }),
        }
    }
    all
}

/// A stale line in the hosts file looks like a dead server, so after a failure DNS is asked as well.
async fn hosts_file(
    target: &Target,
    connections: &Connections,
    round: &Round<'_>,
) -> Option<HostsFile> {
    let name = target.name_to_resolve().filter(|name| *name != "localhost")?;
    round.plan.dns.in_hosts_file(name)?;
    connections.log.observations().find(|(_, attempt)| attempt.failure.is_some())?;
    Some(HostsFile { by_dns: Box::pin(dns::past_hosts_file(name, round)).await })
}
