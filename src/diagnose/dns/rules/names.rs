//! Finds names that servers deny, disagree on, or answer wrongly.

use crate::{
    diagnose::dns::{
        candidate::Standing,
        facts::{NameFacts, RoundFacts},
        health::Health,
        lookup::needs_other_dns,
    },
    model::{Diagnosed, DnsCause, Effect, Harm, Library, Opinion, Said, Server, ServerRole},
};

pub fn resolver_lacks_cluster_names(facts: &RoundFacts<'_>) -> bool {
    facts.resolver.is_some_and(|health| !health.is_up())
}

pub fn resolver_lacks_outside_names(facts: &RoundFacts<'_>) -> bool {
    !facts.resolves_outside()
}

pub fn resolver_lacks_all_names(facts: &RoundFacts<'_>) -> bool {
    resolver_lacks_cluster_names(facts) && resolver_lacks_outside_names(facts)
}

/// A server that is down has a finding of its own, and the Service counts only if it is used.
pub fn answers_disagree(facts: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Diagnosed> {
    let counts = |&&Opinion { server, .. }: &&Opinion| {
        let is_down = |health: &Health<'_>| health.server == server && !health.is_up();
        let is_resolver = facts.observed.resolver.is_some_and(|it| it.server == server);
        (server.role != ServerRole::Service || is_resolver) && !facts.servers.iter().any(is_down)
    };
    let all = || name.polled.opinions.iter().filter(counts);
    let of = |record| all().filter(move |opinion| opinion.record == record);
    let denial = all().find(|one| one.missing > 0 && of(one.record).any(|it| it.exists > 0))?;
    let opinions: Vec<_> = of(denial.record).copied().collect();

    // glibc and Go believe the first nameserver, and musl the quickest.
    let harm = Library::ALL.into_iter().filter_map(|library| {
        let effect = match opinions.first()? {
            _ if library == Library::Musl => Effect::FailsAtTimes,
            Opinion { missing: 0, .. } => return None,
            Opinion { exists: 0, .. } => Effect::Fails,
            _ => Effect::FailsAtTimes,
        };
        Some(Harm { library, effect })
    });
    let (name, harm) = (name.polled.name.clone(), harm.collect());
    Some(DnsCause::AnswersDisagree { name, opinions, harm }.into())
}

/// Only a server that resolv.conf does not name has this cluster name.
pub fn needs_cluster_dns(facts: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Diagnosed> {
    let NameFacts { lookup, polled, .. } = name;
    let dns = &facts.plan.dns;
    let is_unlisted = |server: Server| !dns.resolv_conf.nameservers.contains(&server.address);
    let is_known_elsewhere = match lookup.found() {
        Some(found) => is_unlisted(found.server),
        None => polled.opinions.iter().any(|it| is_unlisted(it.server) && it.exists > 0),
    };
    let nameservers_reply = facts.nameservers.iter().any(|health| health.replies());
    (is_known_elsewhere && needs_other_dns(&lookup.name, dns) && nameservers_reply).then(|| {
        let (name, opinions) = (lookup.name.clone(), polled.opinions.clone());
        DnsCause::NameNeedsClusterDns { name, opinions }.into()
    })
}

pub fn not_found(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Diagnosed> {
    (name.standing == Standing::NotFound).then(|| {
        let opinions = name.polled.opinions.clone();
        DnsCause::NameNotFound { walk: name.lookup.evidence(), opinions }.into()
    })
}

/// The replies are about another name, as after a CoreDNS `rewrite`.
pub fn renamed(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Diagnosed> {
    let Said::Renamed(to) = &name.failed_step?.tried.a.said else { return None };
    Some(DnsCause::Renamed { walk: name.lookup.evidence(), to: to.clone() }.into())
}

/// Addresses that rotate may differ by chance, but then some repeat gives the suffixed name's.
pub fn search_hijack(facts: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Diagnosed> {
    let (captured, own) = name.lookup.hijack().filter(|_| name.standing == Standing::Found)?;
    let rotates = captured.tried.addresses.iter().any(|it| name.polled.addresses.contains(it));
    let cause = DnsCause::SearchHijack {
        suffix: captured.suffix.clone()?,
        captured: captured.tried.clone(),
        own: own.tried.clone(),
        conf: facts.plan.dns.resolv_conf.clone(),
    };
    (!rotates).then(|| cause.into())
}
