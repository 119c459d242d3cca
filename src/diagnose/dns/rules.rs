//! Lists the DNS rules in order, each with what it suppresses, and applies them.
//!
//! A rule is a function of the round's facts alone, and never looks at another rule's finding.
//! `docs/internals/dns.md` gives the same rules in the same order.

mod file;
mod libraries;
mod loss;
mod names;
mod servers;
#[cfg(test)]
mod tests;
mod upstream;

use self::{Group::*, Test::*};
use super::facts::{NameFacts, RoundFacts};
use crate::model::{DnsCause, Finding, Level};

/// Each row has the rule's group, its test, and the groups of later rules that a match suppresses.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule(Independent, Round(file::carriage_returns), &[]),
    rule(Independent, Round(file::root_in_search_list), &[]),
    rule(Independent, Round(file::long_search_line), &[]),

    condition(servers::are_unmeasured, &[Servers, Transports]),
    condition(servers::some_work, &[Outages]),
    rule(Servers, Round(servers::some_nameservers_fail), &[Servers]),
    rule(Outages, Round(servers::no_nameserver), &[Servers]),
    rule(Outages, Round(servers::not_cluster_dns), &[Servers]),
    rule(Outages, Round(servers::local_cache_down), &[Servers]),
    rule(Outages, Round(servers::host_resolver_down), &[Servers]),
    rule(Outages, Round(servers::wrong_nameserver), &[Servers]),
    // Behind a Service with a dead pod, any question and any transport can fail by chance.
    rule(Servers, Round(servers::some_replicas_in_use_fail), &[
        Servers, Transports, Disagreement, FailedLookups, Libraries, OwnUpstream, Uncached,
    ]),
    rule(Servers, Round(servers::replicas_in_use_fail), &[Servers, Transports, OwnUpstream]),
    rule(Outages, Round(servers::service_unreachable), &[Servers]),
    rule(Outages, Round(servers::no_endpoints), &[Servers]),
    rule(Outages, Round(servers::wrong_domain), &[Servers]),
    rule(Outages, Round(servers::cluster_names_unanswered), &[Servers]),
    rule(Outages, Round(servers::unreachable), &[Servers]),
    rule(Servers, Round(servers::replicas_fail), &[Servers, OwnUpstream]),
    rule(Servers, Round(servers::service_bypassed), &[Servers]),

    rule(Servers, Round(loss::upstream_unsteady_at_pods), UNSTEADY_UPSTREAM),
    rule(Servers, Round(loss::upstream_unsteady), UNSTEADY_UPSTREAM).replacing_a_warning(),
    rule(Servers, Round(loss::heavy_loss), &[Servers]).replacing_a_warning(),
    rule(Servers, Round(loss::light_loss), &[Servers]),
    rule(Servers, Round(loss::stale_flow), &[]),

    condition(servers::none_is_up, &[Transports]),
    rule(Transports, Round(servers::udp_blocked), &[]),
    rule(Transports, Round(servers::tcp_blocked), &[TruncatedLookups]),

    condition(loss::path_is_lossy, &[Libraries, Uncached]),
    condition(loss::silence_may_be_loss, &[SilentLookups]),
    condition(names::resolver_lacks_cluster_names, &[ClusterLookups, Libraries, Uncached]),
    condition(names::resolver_lacks_outside_names, &[Libraries, Uncached]),
    condition(names::resolver_lacks_all_names, &[FailedLookups]),
    rule(Disagreement, Name(names::answers_disagree), &[Lookups, Libraries]),
    rule(Lookups, Name(names::needs_cluster_dns), &[Lookups, Libraries, OwnUpstream]),
    rule(BadAnswers, Name(names::not_found), &[]),
    rule(BadAnswers, Name(names::renamed), &[FailedLookups, Uncached]),
    rule(Libraries, Name(libraries::only_aaaa_answered), &[MuslSearch, Uncached]),
    rule(MuslSearch, Name(libraries::not_searched_by_musl), &[]),
    rule(Independent, Name(names::search_hijack), &[]),
    rule(Libraries, Suffixes(libraries::suffix_failing), &[Timing]),
    rule(Libraries, Names(libraries::aaaa_failing), &[Timing]),
    rule(Libraries, Names(libraries::edns_failing), &[]),
    rule(Timing, Names(libraries::slow), &[]),

    rule(FailedLookups, Names(upstream::lookup_fails), &[Uncached]),
    rule(OwnUpstream, Round(upstream::nameservers_lack_upstream), &[Uncached]),
    rule(Uncached, Round(upstream::uncached_names_fail), &[]),
];

const UNSTEADY_UPSTREAM: &[Group] = &[Servers, FailedLookups, Libraries, OwnUpstream, Uncached];

/// Rules that are suppressed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Nothing suppresses these.
    Independent,
    /// Faults of the servers, and loss on the way to them. A round has at most one.
    Servers,
    /// The part of `Servers` that tells why none of this pod's servers works.
    Outages,
    Transports,
    Disagreement,
    /// Reasons why a name does not resolve.
    Lookups,
    /// The part of `Lookups` in which the server replies, but not with the name's addresses.
    BadAnswers,
    /// The part of `Lookups` in which a name draws errors or silence.
    FailedLookups,
    /// `BadAnswers` and `FailedLookups`, only for a name that may be in the cluster's zone.
    ClusterLookups,
    /// `FailedLookups`, only for a name that met silence.
    SilentLookups,
    /// `FailedLookups`, only for a name whose answer was truncated and asked for over TCP.
    TruncatedLookups,
    /// Names that resolve for the probe, but fail or are slow in glibc, musl or Go.
    Libraries,
    /// The part of `Libraries` about names that musl does not search for.
    MuslSearch,
    /// The part of `Libraries` about slow lookups.
    Timing,
    OwnUpstream,
    Uncached,
}

impl Group {
    /// Whether suppressing this group suppresses a rule in `other`, as applied to `name`.
    fn includes(self, other: Self, name: Option<&NameFacts<'_>>) -> bool {
        match (self, other) {
            (Servers, Outages)
            | (Lookups, BadAnswers | FailedLookups)
            | (Libraries, MuslSearch | Timing) => true,
            (ClusterLookups, BadAnswers | FailedLookups) => {
                name.is_some_and(|name| name.may_be_cluster_name)
            }
            (SilentLookups, FailedLookups) => name.is_some_and(NameFacts::met_silence),
            (TruncatedLookups, FailedLookups) => name.is_some_and(NameFacts::failed_over_tcp),
            _ => self == other,
        }
    }
}

/// The rules that matched in a round, and were not suppressed.
pub struct Matches {
    pub round: Vec<Match>,
    /// In the order of [`RoundFacts::names`].
    pub names: Vec<Vec<Match>>,
}

impl Matches {
    /// Applies the rules. A match for a name suppresses rules for that name, and for the round.
    pub fn find(rules: &[Rule], facts: &RoundFacts<'_>) -> Self {
        let names = facts.names.iter().map(|_| Vec::new()).collect();
        let mut matches = Self { round: Vec::new(), names };
        let sections =
            rules.chunk_by(|one, next| matches!((one.test, next.test), (Name(_), Name(_))));
        for (place, section) in sections.enumerate() {
            section.iter().for_each(|rule| matches.apply(rule, place, facts));
        }
        matches
    }

    /// Whether the group was suppressed for the whole round, so that it cannot clear a finding.
    pub fn suppress(&self, group: Group) -> bool {
        self.round.iter().any(|earlier| earlier.suppresses(group, None))
    }

    fn apply(&mut self, rule: &Rule, place: usize, facts: &RoundFacts<'_>) {
        let new = |diagnosed| Match { diagnosed, place, suppressed: rule.suppresses };
        let mut for_each_name = |test: &dyn Fn(&NameFacts<'_>) -> Vec<Finding>| {
            for (name, own) in facts.names.iter().zip(&mut self.names) {
                let mut earlier = self.round.iter().chain(&*own);
                if !earlier.any(|it| it.suppresses(rule.group, Some(name))) {
                    own.extend(test(name).into_iter().map(Some).map(new));
                }
            }
        };
        match rule.test {
            Name(test) | Names(test) => for_each_name(&|name| Vec::from_iter(test(facts, name))),
            Suffixes(test) => for_each_name(&|name| {
                (0..name.lookup.walk.len() - 1).filter_map(|step| test(facts, name, step)).collect()
            }),
            Condition(holds) => self.round.extend(holds(facts).then(|| new(None))),
            Round(test) => {
                let earlier = self.round.iter().chain(self.names.iter().flatten());
                let mut suppressing = earlier.filter(|it| it.suppresses(rule.group, None));
                if suppressing.all(|it| rule.replaces_warning && it.is_warning())
                    && let Some(diagnosed) = test(facts)
                {
                    self.round.retain(|it| !it.suppresses(rule.group, None));
                    self.round.push(new(Some(diagnosed)));
                }
            }
        }
    }
}

/// One rule's match.
pub struct Match {
    /// `None` for a condition.
    pub diagnosed: Option<Finding>,
    /// Its place in a report. [`Test::Name`] rules share one, to keep a name's findings together.
    pub place: usize,
    suppressed: &'static [Group],
}

impl Match {
    pub fn cause(&self) -> Option<&DnsCause> {
        self.diagnosed.as_ref()?.dns_cause()
    }

    fn suppresses(&self, group: Group, name: Option<&NameFacts<'_>>) -> bool {
        self.suppressed.iter().any(|suppressed| suppressed.includes(group, name))
    }

    fn is_warning(&self) -> bool {
        self.diagnosed.as_ref().is_some_and(|diagnosed| diagnosed.level == Level::Warning)
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    group: Group,
    test: Test,
    suppresses: &'static [Group],
    replaces_warning: bool,
}

impl Rule {
    /// A warning does not suppress this rule, and is dropped if the rule matches.
    const fn replacing_a_warning(self) -> Self {
        Self { replaces_warning: true, ..self }
    }
}

/// What a rule is applied to.
#[derive(Clone, Copy)]
enum Test {
    /// The round. It has no finding of its own, and only suppresses others.
    Condition(fn(&RoundFacts<'_>) -> bool),
    Round(fn(&RoundFacts<'_>) -> Option<Finding>),
    /// Each name, for a finding about that name.
    Name(fn(&RoundFacts<'_>, &NameFacts<'_>) -> Option<Finding>),
    /// Each name, for one finding about all that match.
    Names(fn(&RoundFacts<'_>, &NameFacts<'_>) -> Option<Finding>),
    /// Each step of each lookup but the last, given by its index.
    Suffixes(fn(&RoundFacts<'_>, &NameFacts<'_>, usize) -> Option<Finding>),
}

const fn rule(group: Group, test: Test, suppresses: &'static [Group]) -> Rule {
    Rule { group, test, suppresses, replaces_warning: false }
}

const fn condition(holds: fn(&RoundFacts<'_>) -> bool, suppresses: &'static [Group]) -> Rule {
    rule(Independent, Condition(holds), suppresses)
}
