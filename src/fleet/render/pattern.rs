//! Says in words what sets the affected nodes apart from the others.

use crate::{
    fleet::{
        comparison::{Comparison, Separator},
        traits::{Attribute, Trait},
    },
    model::list,
};

/// One paragraph for each separator, the last with how far to trust them.
///
/// `adjective` describes the `affected` nodes, and `others` those they were compared with.
pub fn paragraphs(
    comparison: &Comparison,
    affected: usize,
    adjective: &str,
    others: &str,
) -> Vec<String> {
    let Comparison { healthy, separators, differences, .. } = comparison;
    let (found, caveat) = match (separators.is_empty(), differences.is_empty()) {
        _ if *healthy == 0 => return vec![format!("There is no {others} node to compare with.")],
        (true, true) => {
            let nodes = if affected == 1 { "node" } else { "nodes" };
            let ones = group(*healthy, *healthy, others, "one").replacen("all ", "the ", 1);
            return vec![format!(
                "Nothing that bears on this separates the {adjective} {nodes} from {ones}."
            )];
        }
        (true, false) => (differences, "So few nodes prove little: this may be chance."),
        (false, _) => (separators, "This is a correlation, and need not be the cause."),
    };
    let sentence = |separator: &Separator| {
        let subject = group(separator.affected, affected, adjective, "node");
        let contrast = match (separator.healthy, *healthy) {
            (0, 1) => format!("unlike the {others} one"),
            (with, all) => format!("and {}", group(with, all, others, "one")),
        };
        let predicate = predicate(&separator.traits, separator.affected == 1);
        format!("{}{}, {contrast}, {predicate}.", subject[..1].to_uppercase(), &subject[1..])
    };
    let mut paragraphs: Vec<_> = found.iter().map(sentence).collect();
    if let Some(last) = paragraphs.last_mut() {
        *last = format!("{last} {caveat}");
    }
    paragraphs
}

fn group(some: usize, all: usize, adjective: &str, noun: &str) -> String {
    match (some, all) {
        (1, 1) => format!("the {adjective} {noun}"),
        (2, 2) => format!("both {adjective} {noun}s"),
        (0, _) => format!("none of the {all} {adjective} {noun}s"),
        _ if some == all => format!("all {all} {adjective} {noun}s"),
        _ => format!("{some} of the {all} {adjective} {noun}s"),
    }
}

fn predicate(traits: &[Trait], singular: bool) -> String {
    let verb = |one, many| if singular { one } else { many };
    let (is, has, lacks) = (verb("is", "are"), verb("has", "have"), verb("lacks", "lack"));
    let has_not = verb("does not have", "do not have");
    let mut clauses = Vec::new();
    for found in traits.iter().filter(|found| found.key.is_none()) {
        let value = found.value.as_deref().unwrap_or_default();
        let (is_place, noun) = match found.attribute {
            Attribute::Cluster => (true, "cluster"),
            Attribute::Pool => (true, "pool"),
            Attribute::Zone => (true, "zone"),
            Attribute::Region => (true, "region"),
            Attribute::Nameservers if value.contains(' ') => (false, "nameservers"),
            Attribute::Nameservers => (false, "nameserver"),
            Attribute::Search => (false, "the search list"),
            Attribute::Image => (false, "image"),
            Attribute::KubeletVersion => (false, "kubelet"),
            Attribute::InstanceType => (false, "instance type"),
            Attribute::Provisioner => (false, "provisioner"),
            Attribute::Taint | Attribute::Label => continue,
        };
        let quote = if found.attribute == Attribute::Nameservers { "" } else { "`" };
        let verb = match (is_place, found.present) {
            (true, true) => format!("{is} in"),
            (true, false) => format!("{is} not in"),
            (false, true) => has.to_owned(),
            (false, false) => has_not.to_owned(),
        };
        clauses.push(format!("{verb} {noun} {quote}{value}{quote}"));
    }
    for (attribute, noun) in [(Attribute::Label, "label"), (Attribute::Taint, "taint")] {
        for (present, verb) in [(false, lacks), (true, has)] {
            let named: Vec<_> = (traits.iter())
                .filter(|found| found.attribute == attribute && found.present == present)
                .map(spell)
                .collect();
            if !named.is_empty() {
                let plural = if named.len() == 1 { "" } else { "s" };
                clauses.push(format!("{verb} the {noun}{plural} {}", list(named)));
            }
        }
    }
    match clauses.as_slice() {
        [first, second] => format!("{first} and {second}"),
        [most @ .., last] if !most.is_empty() => format!("{}, and {last}", most.join(", ")),
        _ => clauses.concat(),
    }
}

fn spell(found: &Trait) -> String {
    let key = found.key.as_deref().unwrap_or_default();
    match found.value.as_deref() {
        None | Some("") => format!("`{key}`"),
        Some(value) => format!("`{key}={value}`"),
    }
}
