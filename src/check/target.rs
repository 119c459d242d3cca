//! Watches one target: diagnoses it until its findings are confirmed, and from then on rechecks them.

use std::{net::SocketAddr, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Facts, Word,
    bench::Round,
    dns::{self, Resolved},
    sequel::{Sequel, SequelWatch},
    visit::{Since, revisit, visit},
};
use crate::{
    diagnose::{
        Coverage,
        endpoint::{Addresses, Comparison, DialLog, Hints, Inquiry, Memory, Recheck, Time, Visit},
        pause::{Pause, Penalty},
    },
    model::{
        AddressDetails, Clients, Code, Finding, Host, HostsFile, Plan, Route, State, Subject,
        Target, Topic, Via,
    },
};

pub struct TargetMonitor {
    memory: Memory,
    /// Where the memory's lessons were learnt. A new plan may move a target and keep its name.
    way: Option<Way>,
    /// For the rounds after the first, which tries all: a dead zone should not wait for its turn.
    coverage: Coverage,
    all_hellos: bool,
    sequel: SequelWatch,
    /// When the last round began and ended.
    last_round: Option<(Instant, Instant)>,
    confirmed: Option<Box<Confirmed>>,
    /// Set where even a connection that passes counts against the client.
    pause: Option<Pause>,
    /// Diagnoses in a row that found the same as the one before.
    repeats: u32,
}

type Way = (Host, u16, Via);

/// The diagnosis that confirmed the findings. It is judged anew in each round that agrees with it,
/// so that its findings follow the time and the overrides.
struct Confirmed {
    target: Target,
    settings: Settings,
    hints: Hints,
    visit: Visit,
    sequel: Sequel,
    recheck: Recheck,
}

/// The parts of a plan that a diagnosis depends on, beside its target.
type Settings = (Duration, Clients, bool);

/// What one round saw.
pub struct Visited {
    target: Target,
    hints: Hints,
    resolved: Resolved,
    /// `None` where there was no address to try.
    visit: Option<Visit>,
    /// `Changed` for every round that made a diagnosis of its own.
    comparison: Comparison,
    sequel: Sequel,
}

impl Visited {
    pub fn visit(&self) -> Option<(&str, &Visit)> {
        Some((&self.target.name, self.visit.as_ref()?))
    }
}

impl TargetMonitor {
    pub fn new(coverage: Coverage, all_hellos: bool) -> Self {
        Self {
            memory: Memory::default(),
            way: None,
            coverage,
            all_hellos,
            sequel: SequelWatch::default(),
            last_round: None,
            confirmed: None,
            pause: None,
            repeats: 0,
        }
    }

    pub async fn observe(&mut self, target: &Target, round: &Round<'_>) -> Visited {
        let way = Some((target.host.clone(), target.port, target.via.clone()));
        let mut coverage = self.coverage;
        if self.way != way {
            (self.way, self.memory, coverage) = (way, Memory::default(), Coverage::All);
            (self.sequel, self.pause) = (SequelWatch::default(), None);
        }
        self.confirmed.take_if(|it| it.target != *target || it.settings != settings(round.plan));
        let (resolved, routes) = dns::routes_to(target, round).await;
        let mut seen = Visited {
            target: target.clone(),
            hints: Hints { all_hellos: self.all_hellos, ..self.memory.hints() },
            resolved,
            visit: None,
            comparison: Comparison::Changed,
            sequel: Sequel::default(),
        };
        if !routes.is_empty() && self.pause.is_none_or(|pause| pause.is_over(Timestamp::now())) {
            if self.confirmed.is_some() {
                // A change at one address may be a change at all.
                coverage = Coverage::All;
                Box::pin(self.recheck(&mut seen, &routes, round)).await;
            }
            if seen.comparison == Comparison::Changed {
                self.confirmed = None;
                self.diagnose(&mut seen, &routes, coverage, round).await;
            }
        }
        self.last_round = Some((round.began, Instant::now()));
        seen
    }

    pub fn conclude(&mut self, seen: &Visited, plan: &Plan, time: Time) -> Word {
        let Visited { target, hints, resolved, visit, comparison, sequel } = seen;
        self.coverage = self.coverage.next();
        let mut word = match visit {
            None => {
                let mut word = Word::of_skipped(target, plan);
                if let Some(pause) = self.pause.filter(|_| !resolved.addresses.is_empty()) {
                    word.lines = vec![(pause.line(target, time.now), &[])];
                }
                word
            }
            Some(visit) => {
                let (mut word, lesson) = Word::of_target(target, hints, visit, time, plan);
                let passed = visit.log.observations().filter(|(_, it)| it.failure.is_none());
                let penalty = passed.filter_map(|(_, it)| Penalty::of(target, it)).next();
                self.pause = penalty.map(|penalty| Pause::after(self.pause, penalty, time.now));
                if *comparison == Comparison::Changed {
                    sequel.add_to(&mut word, target, &visit.log, plan);
                    self.memory.learn(&lesson);
                    let is_confirmed = self.memory.confirms(codes(&word, visit, time));
                    let is_repeat = self.memory.has_found_nothing_new();
                    self.repeats = if is_repeat { self.repeats.saturating_add(1) } else { 0 };
                    if !word.has_gaps && (is_confirmed || !lesson.failing.is_empty()) {
                        let inquiry = inquiry(target, visit, hints, plan);
                        let needless = self.repeats.saturating_sub(1);
                        let recheck =
                            Recheck::new(&inquiry, &visit.log, &lesson, needless, time.now);
                        self.keep(seen, visit, recheck, is_confirmed, plan);
                    }
                    word
                } else {
                    self.memory.note_listed(visit.addresses.listed());
                    self.conclude_recheck(word, *comparison, plan, time)
                }
            }
        };
        word.has_gaps |= resolved.is_spoilt;
        if let Facts::Target(details) = &mut word.facts {
            details.resolve = resolved.took;
        }
        word
    }

    async fn diagnose(
        &mut self,
        seen: &mut Visited,
        routes: &[(SocketAddr, Route)],
        coverage: Coverage,
        round: &Round<'_>,
    ) {
        let Visited { target, hints, resolved, .. } = seen;
        // A failure that the recheck saw is evidence, even if it does not happen again.
        let mut made = DialLog::default();
        for (dial, attempt) in seen.visit.iter().flat_map(|visit| visit.log.observations()) {
            if dial.purpose.is_counted() {
                made.record(*dial, State::Done(attempt.clone()));
            }
        }
        let (addresses, since) =
            (Addresses::choose(routes, coverage, hints), self.since(hints, round));
        let visit = || visit(target, addresses, made, hints, since, round);
        let mut visit = round.bench.limits.paced(visit).await;
        visit.addresses.hosts_file = hosts_file(target, &visit, round).await;
        seen.sequel = self.sequel.observe(target, &resolved.addresses, &visit.log, round).await;
        seen.visit = Some(visit);
    }

    async fn recheck(
        &mut self,
        seen: &mut Visited,
        routes: &[(SocketAddr, Route)],
        round: &Round<'_>,
    ) {
        let (Visited { target, hints, .. }, plan) = (&mut *seen, round.plan);
        let since = self.since(hints, round);
        let Some(confirmed) = &mut self.confirmed else { return };
        let recheck = &mut confirmed.recheck;
        let all = Addresses::choose(routes, Coverage::All, hints);
        let Some(addresses) = recheck.begin(&all, Timestamp::now()) else { return };
        let visit = || revisit(target, addresses, recheck, hints, since, round);
        let visit = round.bench.limits.paced(visit).await;

        let inquiry = inquiry(target, &visit, hints, plan);
        let comparison = recheck.compare(&inquiry, &visit.log, Timestamp::now());
        Recheck::refresh(&inquiry, &mut confirmed.visit.log, &visit.log);
        if comparison != Comparison::Changed && self.sequel.recheck(target, &visit, round).await {
            seen.comparison = comparison;
        }
        seen.visit = Some(visit);
    }

    /// A diagnosis that could lock this client out is kept at once, and a recheck confirms it.
    fn keep(
        &mut self,
        seen: &Visited,
        visit: &Visit,
        recheck: Recheck,
        is_confirmed: bool,
        plan: &Plan,
    ) {
        if is_confirmed || recheck.pause().is_some() {
            self.confirmed = Some(Box::new(Confirmed {
                target: seen.target.clone(),
                settings: settings(plan),
                hints: Hints { is_rechecked: true, ..seen.hints.clone() },
                visit: visit.clone(),
                sequel: seen.sequel.clone(),
                recheck,
            }));
        }
    }

    /// The diagnosis's findings, with the lines and the attempts of the `latest` connections.
    fn conclude_recheck(
        &mut self,
        mut latest: Word,
        comparison: Comparison,
        plan: &Plan,
        time: Time,
    ) -> Word {
        let Some(confirmed) = &mut self.confirmed else { return latest };
        let Confirmed { target, hints, visit, sequel, recheck, .. } = &mut **confirmed;
        hints.loss = recheck.loss();
        let (mut word, _) = Word::of_target(target, hints, visit, time, plan);
        if comparison != Comparison::Same {
            (word.findings, word.ignored) = (Vec::new(), Vec::new());
        }
        sequel.add_to(&mut word, target, &visit.log, plan);
        let pause = recheck.pause().map(|pause| pause.line(target, time.now));
        if matches!(&latest.facts, Facts::Target(details) if !details.addresses.is_empty()) {
            word.lines = std::mem::take(&mut latest.lines);
        }
        word.lines.extend(pause.map(|line| (line, &[][..])));
        if let (Facts::Target(details), Facts::Target(latest)) = (&mut word.facts, &latest.facts) {
            details.addresses = with_latest_attempts(&details.addresses, &latest.addresses).into();
        }
        word.spoilt = latest.spoilt;
        // A round that the probe's own limits spoilt neither confirms nor clears anything.
        if latest.has_gaps && !latest.judged.contains(&Subject::of(&target.name, Topic::Path)) {
            word.judged.clear();
            (word.is_whole, word.has_gaps) = (false, true);
        }
        let is_clear = comparison == Comparison::Same && codes(&word, visit, time).is_empty();
        if is_clear || comparison == Comparison::Gone {
            (self.confirmed, self.memory) = (None, Memory::default());
        }
        word
    }

    fn since(&self, hints: &Hints, round: &Round<'_>) -> Since {
        let (began, diagnosed) = self.last_round.unwrap_or((round.began, round.began));
        Since { diagnosed, passed: if hints.suspects.is_empty() { round.began } else { began } }
    }
}

fn settings(plan: &Plan) -> Settings {
    (plan.timeout, plan.clients.clone(), plan.trace)
}

fn inquiry<'a>(target: &'a Target, visit: &'a Visit, hints: &'a Hints, plan: &Plan) -> Inquiry<'a> {
    Inquiry { target, addresses: &visit.addresses, hints, timeout: plan.timeout }
}

/// All that makes a round cost more than a healthy one, whether or not an override silences it.
fn codes(word: &Word, visit: &Visit, time: Time) -> Vec<Code> {
    let findings = word.findings.iter().map(AsRef::as_ref).chain(&word.ignored);
    let mut codes: Vec<_> = findings.filter_map(Finding::known_code).collect();
    if time.skew.is_some() && visit.replies().any(|replies| !replies.is_empty()) {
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
async fn hosts_file(target: &Target, visit: &Visit, round: &Round<'_>) -> Option<HostsFile> {
    let name = target.name_to_resolve().filter(|name| *name != "localhost")?;
    round.plan.dns.in_hosts_file(name)?;
    visit.log.observations().find(|(_, attempt)| attempt.failure.is_some())?;
    Some(HostsFile { by_dns: Box::pin(dns::past_hosts_file(name, round)).await })
}
