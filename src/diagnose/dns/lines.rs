//! Writes a report's DNS checks: a line for each server and transport, and one for each name.

use super::{
    facts::{NameFacts, RoundFacts, owners},
    health::{Health, NameCheck},
    lookup::LookupResult,
    rules::{Match, Matches},
    step::LookupOutcome,
};
use crate::{
    diagnose::Verdict,
    model::{
        Area, Check, CheckStatus, DnsCause, Effect, Impact, ServerRole, Topic, Transport, list,
        span,
    },
};

pub fn add(facts: &RoundFacts<'_>, matches: &Matches, verdict: &mut Verdict) {
    for health in facts.servers {
        add_server(health, verdict);
    }
    let mut add_name = |name: &str, (status, detail): (CheckStatus, String), took| {
        for (owner, target) in owners(facts.plan, name) {
            let area = if target.is_some() { Area::Endpoint } else { Area::Dns };
            let check = Check::new(area, format!("resolve {name}"), status, &detail);
            verdict.line(check.about(owner).took(took), NAME_TOPICS);
        }
    };
    if facts.observed.resolver.is_none() {
        for name in facts.plan.names_to_resolve() {
            add_name(name, (CheckStatus::Skipped, "no DNS server answers".to_owned()), None);
        }
    }
    for (name, own) in facts.names.iter().zip(&matches.names) {
        add_name(&name.lookup.name, describe(name, own), Some(name.lookup.duration));
    }
}

fn add_server(health: &Health<'_>, verdict: &mut Verdict) {
    let Some(results) = health.results() else { return };
    for transport in Transport::BOTH {
        let status = match health.over(transport).all(NameCheck::is_clean) {
            true => CheckStatus::Ok,
            false if health.is_unmeasured() => CheckStatus::Skipped,
            false => CheckStatus::Failure,
        };
        let name = format!("{} over {transport}", results.title());
        let times = health.over(transport).filter_map(|check| Some(check.main.first()?.duration));
        let check = Check::new(Area::Dns, name, status, results.over(transport));
        verdict.line(check.took(times.max()), SERVER_TOPICS);
    }
}

fn describe(name: &NameFacts<'_>, matches: &[Match]) -> (CheckStatus, String) {
    let lookup = name.lookup;
    let causes: Vec<_> = matches.iter().filter_map(Match::cause).collect();
    let step = lookup.found().or(lookup.as_is());
    let answers = || step.map(|step| step.result.to_string()).unwrap_or_default();
    match causes[..] {
        [] if name.outcome == LookupOutcome::Found => {
            (CheckStatus::Ok, addresses_and_origin(lookup))
        }
        [] => (CheckStatus::Skipped, answers()),
        _ => (CheckStatus::Failure, describe_trouble(lookup, &causes).unwrap_or_else(answers)),
    }
}

/// Says what is wrong with a name that has addresses. The line has room for one cause.
fn describe_trouble(lookup: &LookupResult, causes: &[&DnsCause]) -> Option<String> {
    lookup.found()?;
    let last = lookup.walk.last()?;
    let rank = |cause: &&&DnsCause| match cause {
        DnsCause::Slow { .. } => 2,
        DnsCause::OnlyAaaaAnswered { .. } | DnsCause::NotSearchedByMusl { .. } => 1,
        _ => 0,
    };
    let suffixes = causes.iter().filter_map(|cause| match cause {
        DnsCause::SuffixFailing { result, .. } => Some(format!("{}: {result}", result.name)),
        _ => None,
    });
    let but = match causes.iter().min_by_key(rank)? {
        DnsCause::NameNeedsClusterDns { .. } => return Some(addresses_and_origin(lookup)),
        DnsCause::SearchHijack { captured, .. } => {
            let (addresses, name) = (list(&captured.addresses), &captured.name);
            return Some(format!(
                "workloads get {addresses} as {name}; the checks below use the true address"
            ));
        }
        DnsCause::AnswersDisagree { .. } => "not in every answer".to_owned(),
        DnsCause::SuffixFailing { .. } => format!("first {}", list(suffixes)),
        DnsCause::AaaaFailing { .. } => format!("AAAA {}", last.result.aaaa),
        DnsCause::EdnsFailing { .. } => "not with EDNS".to_owned(),
        DnsCause::OnlyAaaaAnswered { .. } | DnsCause::NotSearchedByMusl { .. } => {
            match last.result.a.failed > 0 || last.suffix.is_none() {
                true => format!("A {}", last.result.a),
                false => format!("only as {}", last.result.name),
            }
        }
        DnsCause::Slow { impacts, .. } => match Impact::worst(impacts)? {
            Effect::Takes(time) => format!("a workload waits {}", span(time)),
            _ => "too late for a workload".to_owned(),
        },
        _ => return None,
    };
    Some(format!("{}, but {but}", list(lookup.addresses())))
}

/// The addresses, with the suffix and the server that gave them where those are unusual.
fn addresses_and_origin(lookup: &LookupResult) -> String {
    let suffixed = lookup.found().filter(|step| step.suffix.is_some() && !lookup.is_autopath());
    let suffixed = suffixed.map(|step| format!(" as {}", step.result.name)).unwrap_or_default();
    let addresses = list(lookup.addresses());
    match lookup.resolver.server.role {
        ServerRole::ResolvConf => format!("{addresses}{suffixed}"),
        _ => format!("{addresses}{suffixed} (from {})", lookup.resolver.server),
    }
}

/// A line that fails is as bad as the worst finding on one of these topics.
const SERVER_TOPICS: &[Topic] =
    &[Topic::Resolver, Topic::DnsTransport, Topic::Lookup, Topic::ResolvConf];
const NAME_TOPICS: &[Topic] = &[
    Topic::Lookup,
    Topic::SearchList,
    Topic::Answers,
    Topic::LookupTime,
    Topic::ResolvConf,
    Topic::Proxy,
];
