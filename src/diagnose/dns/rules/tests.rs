//! Tests the rules with tables of faults and the causes that they must give, and checks that the
//! tables exercise every row of the list.

#[macro_use]
mod case;
mod loss;
mod names;
mod servers;
mod verdict;

use std::{collections::BTreeSet, mem::discriminant, sync::LazyLock};

use self::case::Row;
use super::{Group, Matches, RULES, Rule};
use crate::{
    diagnose::dns::{facts::RoundFacts, survey::Survey},
    model::Finding,
};

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    [servers::rows(), loss::rows(), names::rows()].into_iter().flatten().collect()
});

#[test]
fn each_fault_gives_its_causes() {
    let wrong: Vec<_> = ROWS.iter().filter_map(|row| row.check().err()).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn every_rule_and_every_suppression_decides_some_row() {
    let mut changes = Vec::new();
    for (index, rule) in RULES.iter().enumerate() {
        let name = format!("RULES[{index}] in {:?}", rule.group);
        let replaced_by =
            |other: Option<Rule>| [&RULES[..index], other.as_slice(), &RULES[index + 1..]].concat();
        changes.push((name.clone(), replaced_by(None)));
        for group in rule.suppresses {
            let others = rule.suppresses.iter().copied().filter(|other| other != group);
            let weaker = Rule { suppresses: Vec::from_iter(others).leak(), ..*rule };
            changes.push((format!("{name} suppressing {group:?}"), replaced_by(Some(weaker))));
        }
        if rule.replaces_warning {
            let weaker = Rule { replaces_warning: false, ..*rule };
            changes.push((format!("{name} replacing a warning"), replaced_by(Some(weaker))));
        }
    }

    let mut unnoticed: BTreeSet<_> = changes.iter().map(|(change, _)| change).collect();
    for Row { plan, history, observed, .. } in ROWS.iter() {
        let survey = Survey::new(plan, history);
        let servers = survey.final_health(observed);
        let facts = RoundFacts::new(plan, observed, &survey, &servers);
        let usual = outcome(RULES, &facts);
        for (change, rules) in &changes {
            if unnoticed.contains(change) && outcome(rules, &facts) != usual {
                unnoticed.remove(change);
            }
        }
    }
    assert!(unnoticed.is_empty(), "no row depends on {unnoticed:?}");
}

/// All that a verdict takes from the matches, in a form that can be compared.
fn outcome(rules: &[Rule], facts: &RoundFacts<'_>) -> impl PartialEq + use<> {
    let matches = Matches::find(rules, facts);
    let all = matches.round.iter().chain(matches.names.iter().flatten());
    let kind = |it: &Finding| (it.dns_cause().map(discriminant), it.cause.code(), it.level);
    let causes: Vec<_> = all.filter_map(|found| found.diagnosed.as_ref()).map(kind).collect();
    (causes, [Group::Transports, Group::Libraries].map(|group| matches.suppress(group)))
}
