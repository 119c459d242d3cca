//! Says for each runtime on which nodes it gets through.

use crate::{
    fleet::{
        names::few,
        runtimes::{NodeCounts, RuntimeResult},
    },
    model::{count, list},
    report::{
        runtimes::names,
        style::{BOLD, paragraph},
    },
};

/// Runtimes with the same results share a paragraph, and those that fail come first.
pub fn text(all: &[RuntimeResult]) -> String {
    let mut groups: Vec<(&NodeCounts, Vec<&str>)> = Vec::new();
    for RuntimeResult { client, counts } in all {
        match groups.iter_mut().find(|(known, _)| *known == counts) {
            Some((_, clients)) => clients.push(client),
            None => groups.push((counts, vec![client])),
        }
    }
    groups.sort_by_key(|(counts, _)| counts.failing == 0);
    let lines = groups.iter().map(|(counts, clients)| {
        paragraph("  - ", &format!("{}: {}", names(clients), sentence(counts)))
    });
    match lines.collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!("{BOLD}Runtimes{BOLD:#}\n{lines}"),
    }
}

fn sentence(
    NodeCounts { passing, failing, unmeasured, nodes, pools, targets }: &NodeCounts,
) -> String {
    let all = count(passing + failing + unmeasured, "node", "nodes");
    let verdict = match (failing, unmeasured) {
        (0, 0) => return format!("passes everywhere ({all})."),
        (0, _) => format!("passes on {passing} of {all}."),
        _ => {
            let place = match pools.len() {
                0 => String::new(),
                1 => format!(" in pool {}", list(pools)),
                _ => format!(" in pools {}", list(pools)),
            };
            format!("fails on {failing} of {all}{place} ({}), for {}.", few(nodes), list(targets))
        }
    };
    match unmeasured {
        0 => verdict,
        _ => format!("{verdict} Not measured on {unmeasured}."),
    }
}
