//! Turns the rules' matches into a verdict: merges findings, gives each its targets, and records
//! which subjects were tested.

use super::{
    facts::{NameFacts, RoundFacts, owners},
    health::Health,
    history::DnsHistory,
    lines,
    lookup::is_cluster_name,
    round::{Judged, Observed},
    rules::{Group, Match, Matches, RULES},
    step::LookupOutcome,
    survey::Survey,
};
use crate::{
    diagnose::Verdict,
    model::{Cause, DnsCause, Finding, Impact, Plan, Proxy, Subject, Target, Topic, Via},
};

pub fn judge(plan: &Plan, history: &DnsHistory, observed: &Observed) -> Judged {
    let survey = Survey::new(plan, history);
    let servers = survey.final_health(observed);
    let facts = RoundFacts::new(plan, observed, &survey, &servers);
    let matches = Matches::find(RULES, &facts);

    let mut verdict = Verdict::default();
    lines::add(&facts, &matches, &mut verdict);
    add_findings(&facts, &matches, &mut verdict);
    add_subjects(&facts, &matches, &mut verdict);

    let has = |topic| verdict.judged.contains(&Subject::node_wide(topic));
    let is_looked_up = |name: &String| plan.dns.in_hosts_file(name).is_some() || has(Topic::Lookup);
    Judged {
        is_whole: has(Topic::Resolver) && plan.dns.names.iter().all(is_looked_up),
        failing_pods: if facts.are_servers_measured() { facts.failing_pods() } else { Vec::new() },
        details: servers.iter().flat_map(Health::details).collect(),
        verdict,
    }
}

fn add_findings(facts: &RoundFacts<'_>, matches: &Matches, verdict: &mut Verdict) {
    let names = || facts.names.iter().zip(&matches.names);
    let mut all: Vec<_> = matches.round.iter().map(|found| (None, found)).collect();
    all.extend(names().flat_map(|(name, own)| own.iter().map(move |found| (Some(name), found))));
    all.sort_by_key(|(_, found)| found.place);

    // Each with the name that it is about, if it is about one.
    let mut findings: Vec<(Option<&NameFacts<'_>>, Finding)> = Vec::new();
    for (name, found) in all {
        let Some(new) = &found.diagnosed else { continue };
        match findings.iter_mut().position(|(_, known)| merge(known, new)) {
            Some(known) => findings[known].0 = None,
            None => findings.push((name, new.clone())),
        }
    }

    let is_outside = |name: &NameFacts<'_>| !is_cluster_name(&name.lookup.name, &facts.plan.dns);
    let upstream_works = names().any(|(name, own)| is_outside(name) && is_answered(name, own));
    for (mut name, mut diagnosed) in findings {
        // One failing name among working ones is its zone's fault. Any more are the resolver's.
        if let Cause::Dns(cause) = &mut diagnosed.cause
            && let DnsCause::NamesFailing { others_resolve, .. } = &mut **cause
        {
            name = name.filter(|_| upstream_works);
            *others_resolve = name.is_some();
        }
        match name.filter(|_| !diagnosed.cause.code().is_node_wide()) {
            Some(name) => add_for_owners(facts.plan, &name.lookup.name, &diagnosed, verdict),
            None => verdict.name(diagnosed),
        }
    }
}

/// Adds `new` to `known` and returns true, if the two are one fault that several names met.
fn merge(known: &mut Finding, new: &Finding) -> bool {
    use DnsCause::{AaaaFailing, EdnsFailing, NamesFailing, Slow, SuffixFailing};
    let (Cause::Dns(cause), Some(other)) = (&mut known.cause, new.dns_cause()) else {
        return false;
    };
    match (&mut **cause, other) {
        (SuffixFailing { suffix, .. }, SuffixFailing { suffix: other, .. }) if suffix == other => {}
        (AaaaFailing { walks, .. }, AaaaFailing { walks: more, .. })
        | (NamesFailing { walks, .. }, NamesFailing { walks: more, .. }) => {
            walks.extend_from_slice(more);
        }
        (EdnsFailing { names, .. }, EdnsFailing { names: more, .. }) => {
            names.extend_from_slice(more);
        }
        (Slow { walk, names, impacts, .. }, Slow { walk: new_walk, impacts: new_impacts, .. }) => {
            *names += 1;
            if Impact::worst(new_impacts) >= Impact::worst(impacts) {
                (*walk, *impacts, known.level) = (new_walk.clone(), new_impacts.clone(), new.level);
            }
        }
        _ => return false,
    }
    true
}

/// Gives a name's finding to each target that needs the name. One about a proxy is node-wide.
fn add_for_owners(plan: &Plan, name: &str, diagnosed: &Finding, verdict: &mut Verdict) {
    for (owner, target) in owners(plan, name) {
        verdict.name(match (target.and_then(proxy_of), diagnosed.dns_cause()) {
            (Some(proxy), Some(DnsCause::NameNotFound { walk, .. })) => {
                DnsCause::ProxyNotFound { proxy: proxy.to_string(), walk: walk.clone() }.into()
            }
            (Some(_), _) => diagnosed.clone(),
            (None, _) => diagnosed.clone().about(owner),
        });
    }
}

/// Records what was tested, since only that can clear an earlier finding.
fn add_subjects(facts: &RoundFacts<'_>, matches: &Matches, verdict: &mut Verdict) {
    let plan = facts.plan;
    let names = || facts.names.iter().zip(&matches.names);
    // A name that has moved to the hosts file, or a plan without names, leaves no finding standing.
    let is_listed = |name: &str| plan.dns.in_hosts_file(name).is_some();
    let needs_no_dns = |target: &&Target| target.name_to_resolve().is_none_or(is_listed);
    let has_no_names = facts.observed.lookups.is_empty() && plan.names_to_resolve().is_empty();

    let targets = plan.targets.iter().filter(needs_no_dns).map(|target| target.name.as_str());
    let extra = plan.dns.names.iter().filter(|it| is_listed(it)).map(|it| it.trim_end_matches('.'));
    let answered = names().filter(|(name, own)| is_answered(name, own));
    let answered: Vec<_> = answered.flat_map(|(name, _)| owners(plan, &name.lookup.name)).collect();
    for owner in targets.chain(extra).chain(answered.iter().map(|(owner, _)| *owner)) {
        verdict.judge(Subject::of(owner, Topic::Lookup));
    }

    let has_proxy = |target: &&Target| proxy_of(target).is_some();
    let proxies_resolve = plan.targets.iter().filter(has_proxy).all(|target| needs_no_dns(&target))
        || answered.iter().any(|(_, target)| target.as_ref().is_some_and(has_proxy));
    let tested_libraries = has_no_names
        || (!matches.suppress(Group::Libraries)
            && names().any(|(it, _)| it.lookup.found().is_some()));
    let tested_names = !answered.is_empty() || names().any(|(_, own)| !own.is_empty());
    let topics = [
        (Topic::ResolvConf, true),
        (Topic::Resolver, facts.are_servers_measured()),
        (Topic::DnsTransport, !matches.suppress(Group::Transports)),
        (Topic::Lookup, has_no_names || tested_names),
        (Topic::SearchList, tested_libraries),
        (Topic::Answers, tested_libraries),
        (Topic::LookupTime, tested_libraries),
        (Topic::Proxy, proxies_resolve),
    ];
    for (topic, _) in topics.into_iter().filter(|(_, is_tested)| *is_tested) {
        verdict.judge(Subject::node_wide(topic));
    }
}

/// Whether the lookup ended in an answer, right or wrong, as opposed to errors or no verdict.
fn is_answered(name: &NameFacts<'_>, matches: &[Match]) -> bool {
    let is_answer = |cause: &DnsCause| !matches!(cause, DnsCause::NamesFailing { .. });
    name.outcome == LookupOutcome::Found || matches.iter().filter_map(Match::cause).any(is_answer)
}

fn proxy_of(target: &Target) -> Option<&Proxy> {
    let Via::Proxy(proxy) = &target.via else { return None };
    Some(proxy)
}
