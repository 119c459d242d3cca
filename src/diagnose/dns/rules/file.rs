//! Finds the flaws in resolv.conf that stop only some libraries.

use crate::{
    diagnose::dns::facts::RoundFacts,
    model::{DnsCause, Finding, Flaw, Level},
};

pub fn carriage_returns(facts: &RoundFacts<'_>) -> Option<Finding> {
    flaw(facts, Flaw::CarriageReturns)
}

/// The lone dot matters only to a name that goes through the search list first.
pub fn root_in_search_list(facts: &RoundFacts<'_>) -> Option<Finding> {
    let is_searched = |name: &&str| !facts.plan.dns.resolv_conf.tries_as_is_first(name);
    flaw(facts, Flaw::RootInSearch)
        .filter(|_| facts.plan.names_to_resolve().iter().any(is_searched))
}

pub fn long_search_line(facts: &RoundFacts<'_>) -> Option<Finding> {
    flaw(facts, Flaw::LongSearchLine)
}

fn flaw(facts: &RoundFacts<'_>, flaw: Flaw) -> Option<Finding> {
    let is_present = facts.plan.dns.resolv_conf.flaws.contains(&flaw);
    is_present.then(|| Finding::from(DnsCause::FlawedFile(flaw)).at_level(Level::Warning))
}
