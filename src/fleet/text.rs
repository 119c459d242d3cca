//! A fleet report for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Counts, FleetReport,
    cause::{Cause, Gap},
    member::{Member, State},
    sentence, table,
};
use crate::{
    model::{Level, Network, Status, count, list},
    report::style::{self, BAD, BOLD, DIM, GOOD, WARNING, paragraph},
};

impl FleetReport {
    /// The table, each cause once, the nodes without a report, and the verdict. Always styled.
    pub fn text(&self) -> String {
        let show_network = self.nodes.iter().any(|member| member.network() == Network::Host);
        let mut parts = vec![table::render(&self.nodes, show_network)];
        let mut causes = across_targets(&self.causes);
        let left_out: usize =
            causes.drain(causes.len().min(MAX_CAUSES)..).map(|same| same.len()).sum();
        parts.extend(causes.iter().map(|same| cause(same, show_network)));
        if left_out > 0 {
            let more = count(left_out, "more cause", "more causes");
            parts.push(format!("{DIM}and {more}; -o json lists them all{DIM:#}\n"));
        }
        parts.extend(self.gaps.iter().map(|found| gap(found, &self.nodes)));
        let notes = self.notes.iter().cloned().chain(unconfirmed(&self.nodes));
        parts.push(notes.map(|note| paragraph("Note: ", &note)).collect());
        parts.push(verdict(self.status, &self.counts));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }
}

/// One firewall breaks several targets on the same nodes, and is told once.
fn across_targets(causes: &[Cause]) -> Vec<Vec<&Cause>> {
    let mut groups: Vec<Vec<&Cause>> = Vec::new();
    let mut places = BTreeMap::new();
    for cause in causes {
        let Cause { finding, network, nodes, .. } = cause;
        let key = (
            &finding.code,
            finding.level,
            finding.target.is_some(),
            network.map(Network::name),
            nodes,
        );
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(cause),
            None => groups.push(vec![cause]),
        }
    }
    groups
}

/// `same` is never empty.
fn cause(same: &[&Cause], show_network: bool) -> String {
    let Cause { finding, example, network, nodes, comparison } = same[0];
    let colour = style::of_level(finding.level);
    let mut text = format!("{colour}{}{colour:#} {BOLD}{}{BOLD:#}", finding.level, finding.code);
    text += &format!(" on {}", count(nodes.len(), "node", "nodes"));
    if let Some(network) = network.filter(|_| show_network) {
        text += &format!(" ({} network)", network.name());
    }
    text.push('\n');
    text += &field("", [&finding.summary]);
    let targets = list(same.iter().filter_map(|cause| cause.finding.target.as_ref()));
    text += &field(if same.len() == 1 { "Target:" } else { "Targets:" }, [targets]);
    text += &field("Nodes:", [few(nodes)]);
    if let Some(comparison) = comparison {
        let adjective = if finding.level == Level::Failure { "failing" } else { "affected" };
        let others = if comparison.fail_elsewhere { "unaffected" } else { "healthy" };
        text +=
            &field("Pattern:", sentence::paragraphs(comparison, nodes.len(), adjective, others));
    }
    let source = match (nodes.len(), &finding.target) {
        _ if finding.evidence.is_empty() => None,
        (_, Some(target)) if same.len() > 1 => Some(format!("(from {example}, for {target})")),
        (2.., _) => Some(format!("(from {example})")),
        _ => None,
    };
    text += &field("Evidence:", finding.evidence.iter().chain(&source));
    text + &field("Fix:", [&finding.fix])
}

fn gap(gap: &Gap, members: &[Member]) -> String {
    let (colour, mark, what, adjective, fix) = match gap.state {
        State::Silent => (BAD, "failure", "no report from", "silent", Some(SILENT_FIX)),
        State::Stale => (BAD, "failure", "a stale report from", "stale", Some(STALE_FIX)),
        State::Missing => (BAD, "failure", "no agent on", "agentless", Some(MISSING_FIX)),
        State::Pending => (DIM, "not checked", "no report yet from", "", None),
        State::Exempt | State::Reporting => (DIM, "not checked", "no agent is meant for", "", None),
    };
    let nodes = count(gap.nodes.len(), "node", "nodes");
    let mut text = format!("{colour}{mark}{colour:#} {what} {nodes}\n");

    // Reasons that differ only in an address or an age are one reason.
    let mut reasons = BTreeMap::<String, (&Member, BTreeSet<&str>)>::new();
    let several_sets = members.iter().filter_map(|member| member.daemon_set.as_ref());
    let several_sets = several_sets.collect::<BTreeSet<_>>().len() > 1;
    let reason_of = |member: &Member| {
        let reason = member.reason.as_deref().unwrap_or("no reason was recorded");
        match member.daemon_set.as_ref().filter(|_| several_sets) {
            Some(set) => format!("{reason} (DaemonSet {set})"),
            None => reason.to_owned(),
        }
    };
    for member in members.iter().filter(|member| member.state == gap.state) {
        let words = reason_of(member);
        let words = words.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let entry = reasons.entry(words.collect()).or_insert((member, BTreeSet::new()));
        entry.1.insert(&member.name);
    }
    let mut reasons: Vec<_> = reasons.into_values().collect();
    reasons.sort_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));
    let others: Vec<_> =
        reasons.drain(reasons.len().min(MAX_REASONS)..).flat_map(|(_, nodes)| nodes).collect();
    for (first, nodes) in reasons {
        let alike: Vec<_> = nodes.into_iter().skip(1).collect();
        text += &field("", [format!("{}: {}", first.name, reason_of(first))]);
        text += &field("Likewise:", [few(&alike)]);
    }
    text += &field("Others:", [few(&others)]);
    if let Some(comparison) = &gap.comparison {
        let paragraphs = sentence::paragraphs(comparison, gap.nodes.len(), adjective, "reporting");
        text += &field("Pattern:", paragraphs);
    }
    text + &field("Fix:", fix)
}

fn unconfirmed(members: &[Member]) -> Option<String> {
    let doubting = members.iter().filter(|member| !member.unconfirmed.is_empty());
    let nodes: BTreeSet<_> = doubting.clone().map(|member| member.name.as_str()).collect();
    let codes: BTreeSet<_> =
        doubting.flat_map(|member| &member.unconfirmed).map(|finding| &finding.code).collect();
    let nodes = few(&Vec::from_iter(nodes));
    (!codes.is_empty()).then(|| format!("Seen on {nodes}, and not yet confirmed: {}.", list(codes)))
}

fn verdict(status: Status, counts: &Counts) -> String {
    let (colour, word) = match status {
        Status::Ok => (GOOD, "ok"),
        Status::Warning => (WARNING, "warning"),
        Status::Failure => (BAD, "failure"),
        Status::Unknown => (DIM, "unknown"),
    };
    let parts = [
        (counts.failing, "failing"),
        (counts.unreported, "without a report"),
        (counts.warning, "with warnings"),
        (counts.healthy, "healthy"),
        (counts.pending, "pending"),
        (counts.exempt, "not meant to have an agent"),
    ];
    let parts = parts.iter().filter(|(nodes, _)| *nodes > 0);
    let parts: String = parts.map(|(nodes, what)| format!(", {nodes} {what}")).collect();
    format!("{colour}{word}{colour:#}: {}{parts}\n", count(counts.nodes, "node", "nodes"))
}

/// Paragraphs under one label. Empty ones are left out, and the label with the last of them.
fn field(label: &str, paragraphs: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let width = if label.is_empty() { 0 } else { LABEL_WIDTH };
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    (paragraphs.into_iter().filter(|text| !text.as_ref().is_empty()).zip(labels))
        .map(|(text, label)| paragraph(&format!("  {label:width$}"), text.as_ref()))
        .collect()
}

fn few(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(MAX_NAMES).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

const SILENT_FIX: &str = "Read the events of the agent's pod and of the Node with `kubectl \
    describe`. If the pod is running, check that NetworkPolicy and security groups let the API \
    server reach it or its kubelet.";
const STALE_FIX: &str = "Read the agent's log and check its CPU limit, then delete its pod.";
const MISSING_FIX: &str = "Read the DaemonSet's events with `kubectl describe`: a quota, Pod \
    Security or a webhook may refuse its pods. Check its tolerations too.";

const LABEL_WIDTH: usize = 10;
const MAX_NAMES: usize = 5;
const MAX_CAUSES: usize = 25;
const MAX_REASONS: usize = 10;
