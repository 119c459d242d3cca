//! Puts the causes about names into words.

pub mod repro;
mod servers;

use self::servers::{flawed_file, with_own_fix};
use crate::model::{
    DnsCause, Effect, ExistenceCounts, Impact, Rcode, RecordType, ReportedFinding, ResolvConf,
    ResponseKind, StepResult, Walk, count, list, span,
};

pub fn finding(cause: &DnsCause) -> ReportedFinding {
    let new = |summary: String| ReportedFinding::new(cause.code(), summary);
    match cause {
        DnsCause::Servers { fault, results } => servers::finding(fault, results),
        DnsCause::FlawedFile(flaw) => flawed_file(*flaw),
        DnsCause::NameNeedsClusterDns { name, counts } => {
            new(format!("Only the cluster's DNS knows {name}, and this pod does not use it"))
                .with_evidence([servers::NO_CLUSTER_SEARCH])
                .with_evidence(counts.iter().map(existence))
        }
        DnsCause::NameNotFound { walk, counts } => {
            let knowing = counts.iter().filter(|it| it.exists > 0);
            let finding = new(format!("{} has no address", walk.name.trim_end_matches('.')))
                .with_evidence(steps(walk))
                .with_evidence(knowing.clone().map(existence));
            match knowing.map(|it| it.server).next() {
                Some(server) => with_own_fix(
                    finding,
                    &format!(
                        "The name is right: the {server} has it. Give the {} the same zones and forwarders, or flush its cache.",
                        walk.server
                    ),
                ),
                None => finding,
            }
        }
        DnsCause::ProxyNotFound { proxy, walk } => {
            new(format!("The name of the proxy {proxy} does not exist")).with_evidence(steps(walk))
        }
        DnsCause::NotSearchedByMusl { walk, conf } => {
            let finding = new(format!(
                "{} is found only through the search list, which musl (Alpine) skips for a name with that many dots",
                walk.name
            ));
            with_own_fix(
                finding.with_evidence([search_list(conf)]).with_evidence(steps(walk)),
                "Give workloads the full name, or raise `ndots` in their `dnsConfig`.",
            )
        }
        DnsCause::AnswersDisagree { name, counts, impacts } => {
            new(format!("DNS answers disagree on whether {name} exists: {}", effects(impacts)))
                .with_evidence(counts.iter().map(existence))
        }
        DnsCause::NamesFailing { walks, others_resolve } => {
            let finding = new(format!("The resolver is up, but cannot look up {}", names(walks)))
                .with_evidence(outcomes(walks))
                .with_evidence(others_resolve.then_some("other outside names get an answer"));
            with_policy_hint(finding, walks.iter().filter_map(Walk::decisive))
        }
        DnsCause::Renamed { walk, to } => {
            let finding = new(format!(
                "Replies to queries for {} name {to} instead, so glibc and Go ignore them",
                walk.name
            ));
            with_own_fix(
                finding.with_evidence(steps(walk)),
                "A CoreDNS `rewrite` changes the question and does not change it back. Add `answer name` or `answer auto` to the rule, or make it an exact one.",
            )
        }
        DnsCause::UncachedNamesFailing { under, failing, working } => {
            let servers = list(failing.iter().map(|(server, _)| server));
            let may_be_policy =
                working.is_empty() && failing.iter().all(|(_, tally)| tally.failed == tally.tries);
            let finding = new(format!("Names that are not cached fail at the {servers}"))
                .with_evidence([format!(
                    "{under} resolves, perhaps from a cache or as a stale answer"
                )])
                .with_evidence(failing.iter().map(|(server, tally)| {
                    format!("{server}, for made-up names under it: {tally}")
                }))
                .with_evidence(
                    working.iter().map(|server| format!("{server} answers for the same names")),
                );
            match (may_be_policy, working.is_empty()) {
                (true, _) => finding.with_first_step("Either the upstream is down, or a DNS policy withholds names that are not on its list; for a policy, silence this with an override."),
                (_, true) => finding,
                (_, false) => with_own_fix(finding, "Check the way from that pod, and its node, to the upstream resolver: security groups, NetworkPolicy and rate limits."),
            }
        }
        DnsCause::AaaaFailing { walks, impacts } => new(format!(
            "AAAA queries for {} fail while A works: {}",
            names(walks),
            effects(impacts)
        ))
        .with_evidence(outcomes(walks)),
        DnsCause::OnlyAaaaAnswered { walk, impacts } => {
            new(format!("A queries for {} fail while AAAA works: {}", walk.name, effects(impacts)))
                .with_evidence(steps(walk))
        }
        DnsCause::EdnsFailing { server, names, libraries } => {
            new(format!(
                "Queries with EDNS fail while plain ones work: lookups fail with {}",
                and(libraries)
            ))
            .with_evidence([format!("asked {server} over UDP")])
            .with_evidence(names.iter().map(|(name, tally)| {
                format!("{name}: always answered without EDNS; with it, {tally}")
            }))
        }
        DnsCause::SearchHijack { suffix, captured, own, conf } => {
            new(format!("The search domain {suffix} captures {}", own.name))
                .with_evidence([search_list(conf)])
                .with_evidence(
                    [captured, own].map(|step| format!("{}: {}", step.name, list(&step.addresses))),
                )
        }
        DnsCause::SuffixFailing { suffix, server, result, impacts, conf } => {
            let finding = new(format!(
                "The search domain {suffix} does not answer NXDOMAIN for names that it lacks: {}",
                effects(impacts)
            ))
            .with_evidence([
                search_list(conf),
                format!("asked {server}"),
                step(result),
            ]);
            with_policy_hint(finding, [result])
        }
        DnsCause::Slow { walk, names, impacts, timeout } => {
            let others = match names - 1 {
                0 => String::new(),
                more => format!(" and {}", count(more, "other name", "other names")),
            };
            new(format!("DNS is slow for {}{others}: {}", walk.name, effects(impacts)))
                .with_evidence([asked(walk)])
                .with_evidence(
                    walk.steps
                        .iter()
                        .map(|result| format!("{} after {}", step(result), span(result.took))),
                )
                .with_evidence([
                    format!(
                        "a workload asks these in turn, and resolv.conf's timeout is {}",
                        span(*timeout)
                    ),
                    "a second lookup was slow too".to_owned(),
                ])
        }
    }
}

fn with_policy_hint<'a>(
    finding: ReportedFinding,
    steps: impl IntoIterator<Item = &'a StepResult>,
) -> ReportedFinding {
    match steps.into_iter().any(|step| step.a.kind == ResponseKind::Code(Rcode::Refused)) {
        true => finding.with_first_step("REFUSED suggests a DNS policy or an access list: allow the name there, with each search suffix too, or have the policy answer NXDOMAIN."),
        false => finding,
    }
}

/// Such as `lookups fail with musl (Alpine), and take 10 s with glibc and Go`.
fn effects(impacts: &[Impact]) -> String {
    let mut groups: Vec<(String, Vec<_>)> = Vec::new();
    let mut worst_first = impacts.to_vec();
    worst_first.sort_by_key(|impact| std::cmp::Reverse(impact.effect));
    for Impact { library, effect } in worst_first {
        let verb = match effect {
            Effect::Fails => "fail".to_owned(),
            Effect::FailsAtTimes => "fail at times".to_owned(),
            Effect::Takes(time) => format!("take {}", span(time)),
        };
        match groups.last_mut() {
            Some((known, libraries)) if *known == verb => libraries.push(library),
            _ => groups.push((verb, vec![library])),
        }
    }
    let clauses: Vec<_> =
        groups.iter().map(|(verb, libraries)| format!("{verb} with {}", and(libraries))).collect();
    format!("lookups {}", clauses.join(", and "))
}

fn and(items: &[impl std::fmt::Display]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", list(most)),
        _ => list(items),
    }
}

fn existence(ExistenceCounts { server, record, exists, missing }: &ExistenceCounts) -> String {
    let says = match (exists, missing) {
        (_, 0) => "has the name".to_owned(),
        (0, _) => "denies the name".to_owned(),
        _ => format!("denies the name in {missing} of {} answers", exists + missing),
    };
    format!("{server} {says}{}", if *record == RecordType::A { "" } else { ", asked for AAAA" })
}

fn names(walks: &[Walk]) -> String {
    list(walks.iter().map(|walk| &walk.name))
}

/// Who was asked, and how each name ended.
fn outcomes(walks: &[Walk]) -> impl Iterator<Item = String> {
    walks.first().map(asked).into_iter().chain(walks.iter().filter_map(Walk::decisive).map(step))
}

fn steps(walk: &Walk) -> impl Iterator<Item = String> {
    std::iter::once(asked(walk)).chain(walk.steps.iter().map(step))
}

fn asked(walk: &Walk) -> String {
    format!("asked {} over {}", walk.server, walk.transport)
}

fn step(result: &StepResult) -> String {
    format!("{}: {result}", result.name)
}

fn search_list(ResolvConf { ndots, search, .. }: &ResolvConf) -> String {
    format!("resolv.conf has ndots:{ndots} and the search list {}", list(search))
}
