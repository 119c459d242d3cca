//! The monitor of DNS, and the lookups that it shares with the targets' monitors.

use std::{
    cell::Cell,
    net::{IpAddr, SocketAddr},
    pin::pin,
    time::Duration,
};

use futures_util::future::{join_all, join3};
use tokio::time::{Instant, timeout};

use super::{
    RoundResult,
    context::Round,
    driver::{Stall, drive},
};
use crate::{
    diagnose::{
        Coverage,
        dns::{
            self, Choice, DnsHistory, DnsLog, Lookup, LookupResult, Observed, Requery,
            RequeryResult, Resolver, Sample, Survey, wanted_of_kept_socket,
        },
    },
    model::{
        Answer, Code, DnsPods, Manner, Plan, Query, Route, Step, Subject, Target, Topic, Transport,
    },
    probe,
};

pub struct DnsMonitor {
    history: DnsHistory,
    /// For the rounds after the first.
    coverage: Coverage,
    /// Only the agent has enough rounds for a socket to live through.
    keeps_a_socket: bool,
}

impl DnsMonitor {
    pub fn new(coverage: Coverage) -> Self {
        Self {
            history: DnsHistory::first(fastrand::u32(..)),
            // The first round asks everything. Under `--wait` too, the later ones take turns.
            coverage: Coverage::InTurn(fastrand::u32(..) as usize),
            keeps_a_socket: coverage != Coverage::All,
        }
    }

    pub async fn observe(&self, round: &Round<'_>) -> Observed {
        let wanted = round.plan.names_to_resolve();
        round.context.resolver.send_replace(Choice::Undecided);
        let survey = Survey::new(round.plan, &self.history);
        let lookups = async {
            let lookups = join_all(wanted.iter().map(|name| self.examine(name, round))).await;
            // Only now, so that no lookup is timed in the queue behind the sample.
            let sample =
                chosen_resolver(round).await.and_then(|resolver| survey.sample(resolver, false));
            (lookups, take_sample(sample, round).await)
        };
        let kept_socket = self.use_kept_socket(&survey, round);
        let (servers, (lookups, sample), kept_socket) =
            join3(survey_servers(&survey, round), lookups, kept_socket).await;

        let lookups: Vec<_> = lookups.into_iter().flatten().collect();
        let unroutable = lookups.iter().filter(|(lookup, _)| is_unroutable(lookup));
        let unroutable = unroutable.map(|(lookup, _)| lookup.name.clone()).collect();
        let (resolver, kept_socket) =
            (chosen_resolver(round).await, kept_socket.unwrap_or_default());
        let observed = Observed {
            servers,
            resolver,
            lookups,
            unroutable,
            kept_socket,
            sample: DnsLog::default(),
        };
        let sample = match (sample, resolver) {
            (None, Some(resolver)) => {
                take_sample(survey.sample(resolver, observed.is_doubtful()), round).await
            }
            (taken, _) => taken,
        };
        Observed { sample: sample.unwrap_or_default(), ..observed }
    }

    /// `ready_pods` gives the DNS pods as they are now, after the round.
    pub fn conclude(
        &mut self,
        observed: &Observed,
        plan: &Plan,
        ready_pods: impl FnOnce() -> DnsPods,
    ) -> RoundResult {
        let mut judged = dns::judge(plan, &self.history, observed);
        // A DNS pod that was replaced while it was being asked is a rollout, not a fault.
        if judged.verdict.has(Code::DnsReplicaFailing) && !judged.failing_pods.is_empty() {
            let ready = ready_pods();
            if !judged.failing_pods.iter().any(|pod| ready.addresses().contains(pod)) {
                judged.verdict.judged.remove(&Subject::node_wide(Topic::Resolver));
            }
        }
        self.coverage = self.coverage.next();
        self.history = self.history.after(&judged, self.coverage);
        RoundResult::of_dns(judged, observed, plan)
    }

    async fn examine(
        &self,
        name: &str,
        round: &Round<'_>,
    ) -> Option<(LookupResult, RequeryResult)> {
        let lookup = shared_lookup(name, round).await?;
        let requeried = match Requery::new(&lookup, &round.plan.dns, self.history.is_thorough()) {
            Some(requery) => round.context.limits.paced(|| run_requery(&requery, round)).await,
            None => RequeryResult::default(),
        };
        Some((lookup, requeried))
    }

    async fn use_kept_socket(&self, survey: &Survey<'_>, round: &Round<'_>) -> Option<DnsLog> {
        if !self.keeps_a_socket {
            return None;
        }
        let question = survey.known_question(chosen_resolver(round).await?)?;
        Some(inquire(|log| wanted_of_kept_socket(&question, log), Need::Extra, round).await)
    }
}

/// Where a target's monitor is to connect.
#[derive(Debug, Default)]
pub struct Resolved {
    /// Empty if DNS gave none that can be used.
    pub addresses: Vec<IpAddr>,
    /// `None` unless a lookup gave the addresses.
    pub took: Option<Duration>,
    /// Part of the lookup met a local error.
    pub has_local_errors: bool,
}

/// The addresses of the target's first hop, each with whether this pod has a route to it.
pub async fn routes_to(target: &Target, round: &Round<'_>) -> (Resolved, Vec<(SocketAddr, Route)>) {
    let resolved = match target.name_to_resolve() {
        Some(name) => resolve(name, round).await,
        None => Resolved { addresses: target.fixed_addresses(), ..Resolved::default() },
    };
    let port = target.first_hop().map(|(_, port)| port);
    let listed = resolved.addresses.iter().filter_map(|ip| Some(SocketAddr::new(*ip, port?)));
    let routes = listed.map(|address| (address, probe::route_to(address))).collect();
    (resolved, routes)
}

/// What the first nameserver says of a name that the hosts file answers. `None` without an answer.
pub async fn past_hosts_file(name: &str, round: &Round<'_>) -> Option<Vec<IpAddr>> {
    let server = round.plan.dns.nameservers().next()?;
    let resolver =
        Resolver { server, transport: Transport::Udp, answers: None, dead_nameservers: 0 };
    let lookup = timeout(round.stall_time(), look_up(name, resolver, round)).await.ok()?;
    Some(lookup.addresses().to_vec())
}

async fn resolve(name: &str, round: &Round<'_>) -> Resolved {
    if let Some(addresses) = round.plan.dns.in_hosts_file(name) {
        return Resolved { addresses: addresses.to_vec(), ..Resolved::default() };
    }
    let Some(lookup) = shared_lookup(name, round).await else { return Resolved::default() };
    let addresses = if is_unroutable(&lookup) { &[] } else { lookup.addresses() };
    Resolved {
        addresses: addresses.to_vec(),
        took: (!lookup.addresses().is_empty()).then_some(lookup.duration),
        has_local_errors: lookup.local_errors > 0,
    }
}

/// Asks the servers, and tells the other monitors which to use as soon as that is known.
async fn survey_servers(survey: &Survey<'_>, round: &Round<'_>) -> DnsLog {
    let chosen = &round.context.resolver;
    let wanted = |log: &DnsLog| {
        if *chosen.borrow() == Choice::Undecided {
            let choice = survey.choose(log);
            chosen.send_if_modified(|known| std::mem::replace(known, choice) != choice);
        }
        survey.wanted(log)
    };
    inquire(wanted, Need::Verdict, round).await
}

async fn chosen_resolver(round: &Round<'_>) -> Option<Resolver> {
    let mut choice = round.context.resolver.subscribe();
    match choice.wait_for(|choice| *choice != Choice::Undecided).await.as_deref() {
        Ok(Choice::Made(resolver)) => *resolver,
        _ => None,
    }
}

/// One lookup serves all the monitors that start together. `None` when no server answers.
async fn shared_lookup(name: &str, round: &Round<'_>) -> Option<LookupResult> {
    let look_up = async || Some(look_up(name, chosen_resolver(round).await?, round).await);
    round.context.lookups.get(name.to_owned(), round.began, look_up).await
}

async fn look_up(name: &str, resolver: Resolver, round: &Round<'_>) -> LookupResult {
    let lookup = Lookup { name, plan: &round.plan.dns, resolver };
    let run = async || {
        let started = Instant::now();
        let log = inquire(|log| lookup.wanted(log), Need::Verdict, round).await;
        lookup.finish(&log, started.elapsed())
    };
    round.context.limits.paced(run).await
}

async fn run_requery(requery: &Requery<'_>, round: &Round<'_>) -> RequeryResult {
    let mut asking = pin!(inquire(|log| requery.wanted(log), Need::Extra, round));
    if !requery.is_timed() {
        return requery.finish(&asking.await, Duration::ZERO);
    }
    // A busy or throttled process is late for its timers. That can delay a query, and its reply.
    let mut longest_lag = Duration::ZERO;
    loop {
        let started = Instant::now();
        let ended = timeout(TICK, &mut asking).await;
        longest_lag = longest_lag.max(started.elapsed().saturating_sub(TICK));
        if let Ok(log) = ended {
            return requery.finish(&log, longest_lag * 2);
        }
    }
}

async fn take_sample(sample: Option<Sample>, round: &Round<'_>) -> Option<DnsLog> {
    let sample = sample?;
    Some(inquire(|log| sample.wanted(log), Need::Extra, round).await)
}

/// Whether a query that meets a local error is worth making again.
#[derive(Clone, Copy)]
enum Need {
    Verdict,
    Extra,
}

async fn inquire(
    mut wanted: impl FnMut(&DnsLog) -> Vec<Query>,
    need: Need,
    round: &Round<'_>,
) -> DnsLog {
    let wanted = |log: &DnsLog| {
        round.note_progress();
        wanted(log)
    };
    drive(wanted, |query, stall| ask(query, stall, need, round)).await
}

async fn ask(query: Query, stall: Stall<Query>, need: Need, round: &Round<'_>) -> Answer {
    let _socket = round.context.limits.query_socket().await;
    let (sent, count) = (&round.context.queries, 1 + u32::from(query.manner == Manner::Paired));
    sent.set(sent.get().saturating_add(count));
    let kept = &round.context.kept_socket;
    let calls_for_redo: fn(&Answer) -> bool = match need {
        Need::Verdict => Answer::is_local_error,
        Need::Extra => |_| false,
    };
    let work = round.measure(|| probe::ask(&query, round.plan.timeout, kept), calls_for_redo);
    stall.watch(round.stall_time(), &Cell::new(Step::Resolve), work).await
}

/// If DNS failed for the only family that has a route, the fault is not the route's.
fn is_unroutable(lookup: &LookupResult) -> bool {
    let has_no_route = |ip: &IpAddr| probe::route_to(SocketAddr::new(*ip, 443)) == Route::Missing;
    lookup.is_partial() && lookup.addresses().iter().all(has_no_route)
}

const TICK: Duration = Duration::from_millis(10);
