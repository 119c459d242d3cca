//! Writes a fleet's report for a terminal.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{baseline, pattern, runtimes, table};
use crate::{
    fleet::{
        cause::{Cause, Gap, across_targets},
        member::{Member, Release, State, with_mixed_configs},
        names::few,
        report::{Counts, FleetReport},
    },
    model::{Level, Network, ReportedFinding, Status, count, list, span},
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
        parts.push(runtimes::text(&self.clients));
        parts.extend(self.gaps.iter().map(|found| gap(found, &self.nodes)));
        parts.push(self.errors.iter().map(|error| paragraph("Not checked: ", error)).collect());
        parts.push(self.remarks().map(|note| paragraph("Note: ", &note)).collect());
        parts.extend(self.baseline.as_ref().map(baseline::text));
        parts.push(verdict(self.status, &self.counts, &self.nodes));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    /// The notes, and what the nodes saw that is no finding.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let unconfirmed = seen(&self.nodes, |member| &member.unconfirmed)
            .map(|(nodes, codes)| format!("Seen on {nodes}, and not yet confirmed: {codes}."));
        let ignored = seen(&self.nodes, |member| &member.ignored)
            .map(|(nodes, codes)| format!("Seen on {nodes}, and ignored by an override: {codes}."));
        let undecided = self.nodes.iter().filter(|member| member.undecided && !member.swept);
        let undecided: BTreeSet<_> = undecided.map(|member| &member.title).collect();
        let undecided = (!undecided.is_empty()).then(|| {
            let nodes = few(&Vec::from_iter(undecided));
            format!("A verdict is still to come from {nodes}; `fleet --wait 3m` waits for it.")
        });
        let clearing = self.nodes.iter().filter(|member| member.clearing);
        let clearing: BTreeSet<_> = clearing.map(|member| &member.title).collect();
        let clearing = (!clearing.is_empty()).then(|| {
            let nodes = few(&Vec::from_iter(clearing));
            format!("A finding on {nodes} was absent from the last round, and may soon clear.")
        });
        self.notes
            .iter()
            .cloned()
            .chain(mixed_configs(&self.nodes))
            .chain(clearing)
            .chain(cleared(&self.nodes))
            .chain(ignored)
            .chain(unconfirmed)
            .chain(undecided)
    }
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
    text += &field("Since:", finding.since.map(|since| format!("{since:.0} on {example}")));
    if let Some(comparison) = comparison {
        let adjective = if finding.level == Level::Failure { "failing" } else { "affected" };
        let others = if comparison.fail_elsewhere { "unaffected" } else { "healthy" };
        text += &field("Pattern:", pattern::paragraphs(comparison, nodes.len(), adjective, others));
    }
    let source = match (nodes.len(), &finding.target) {
        _ if finding.evidence.is_empty() => None,
        (_, Some(target)) if same.len() > 1 => Some(format!("(from {example}, for {target})")),
        (2.., _) => Some(format!("(from {example})")),
        _ => None,
    };
    text += &field("Evidence:", finding.evidence.iter().chain(&source));
    text + &field("Fix:", [finding.fix.to_string()])
}

fn gap(gap: &Gap, members: &[Member]) -> String {
    let is_sweep = members.iter().all(|member| member.swept || member.state != gap.state);
    let (colour, mark, what, adjective, fix) = match gap.state {
        State::Silent if is_sweep => (BAD, "failure", "no report from", "silent", Some(SWEEP_FIX)),
        State::Silent => (BAD, "failure", "no report from", "silent", Some(SILENT_FIX)),
        State::Stale => (BAD, "failure", "a stale report from", "stale", Some(STALE_FIX)),
        State::Missing => (BAD, "failure", "no agent on", "agentless", Some(MISSING_FIX)),
        State::Unmeasured => (WARNING, "not measured", "nothing is known of", "", None),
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
        entry.1.insert(&member.title);
    }
    let mut reasons: Vec<_> = reasons.into_values().collect();
    reasons.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
    let others: Vec<_> =
        reasons.drain(reasons.len().min(MAX_REASONS)..).flat_map(|(_, nodes)| nodes).collect();
    for (first, nodes) in reasons {
        let alike: Vec<_> = nodes.into_iter().skip(1).collect();
        text += &field("", [format!("{}: {}", first.title, reason_of(first))]);
        text += &field("Likewise:", [few(&alike)]);
    }
    text += &field("Others:", [few(&others)]);
    if let Some(comparison) = &gap.comparison {
        let paragraphs = pattern::paragraphs(comparison, gap.nodes.len(), adjective, "reporting");
        text += &field("Pattern:", paragraphs);
    }
    text + &field("Fix:", fix)
}

/// A note for each DaemonSet whose agents do not all have the same config.
fn mixed_configs(members: &[Member]) -> Vec<String> {
    let note = |(release, by_digest): (Release<'_>, BTreeMap<&str, Vec<&str>>)| {
        let mut groups = Vec::from_iter(by_digest.into_values());
        groups.sort_by_key(|nodes| Reverse(nodes.len()));
        let groups = groups.iter().take(MAX_CONFIGS).map(|nodes| format!("on {}", few(nodes)));
        format!(
            "The agents of {} have different configs: one {}. A change takes a minute or two to \
             reach them all, and an agent that cannot load it says why in its log.",
            release.daemon_set,
            Vec::from_iter(groups).join("; another "),
        )
    };
    with_mixed_configs(members).into_iter().map(note).collect()
}

/// A note for each of the faults that ended last.
fn cleared(members: &[Member]) -> Vec<String> {
    let mut faults = BTreeMap::<_, (BTreeSet<&str>, &ReportedFinding)>::new();
    for member in members {
        // An override ends a finding, but not the fault.
        let is_ignored = |own: &ReportedFinding| {
            member.ignored.iter().any(|it| (&it.code, &it.target) == (&own.code, &own.target))
        };
        for finding in member.cleared.iter().filter(|finding| !is_ignored(finding)) {
            let key = (&finding.code, &finding.target);
            let (nodes, last) = faults.entry(key).or_insert((BTreeSet::new(), finding));
            nodes.insert(&member.title);
            if finding.until > last.until {
                *last = finding;
            }
        }
    }
    let mut faults = Vec::from_iter(faults.into_values());
    faults.sort_by_key(|(_, last)| Reverse((last.level, last.until)));
    let note = |(nodes, last): &(BTreeSet<&str>, &ReportedFinding)| {
        let mut note = format!("Cleared on {}: {}", few(&Vec::from_iter(nodes)), last.code);
        note.extend(last.target.iter().map(|target| format!(" for {target}")));
        let times = last.since.zip(last.until);
        note.extend(times.map(|(since, until)| format!(", last from {since:.0} to {until:.0}")));
        note + "."
    };
    let more = faults.len().saturating_sub(MAX_CLEARED);
    let more = (more > 0).then(|| format!("{more} more cleared; -o json has each."));
    faults.iter().take(MAX_CLEARED).map(note).chain(more).collect()
}

/// The nodes that have such findings, and their codes.
fn seen(
    members: &[Member],
    findings: fn(&Member) -> &[ReportedFinding],
) -> Option<(String, String)> {
    let with = members.iter().filter(|member| !findings(member).is_empty());
    let nodes: BTreeSet<_> = with.clone().map(|member| member.title.as_str()).collect();
    let codes: BTreeSet<_> = with.flat_map(findings).map(|finding| &finding.code).collect();
    (!codes.is_empty()).then(|| (few(&Vec::from_iter(nodes)), list(codes)))
}

fn verdict(status: Status, counts: &Counts, members: &[Member]) -> String {
    let (colour, word) = match status {
        Status::Ok => (GOOD, "ok"),
        Status::Warning => (WARNING, "warning"),
        Status::Failure => (BAD, "failure"),
        Status::Unknown => (DIM, "unknown"),
    };
    let parts = [
        (counts.failing, "failing"),
        (counts.unreported, "without a report"),
        (counts.unmeasured, "not measured"),
        (counts.warning, "with warnings"),
        (counts.healthy, "healthy"),
        (counts.pending, "pending"),
        (counts.exempt, "not meant to have an agent"),
    ];
    let parts = parts.iter().filter(|(nodes, _)| *nodes > 0);
    let parts: String = parts.map(|(nodes, what)| format!(", {nodes} {what}")).collect();
    let age = match members.iter().filter_map(|member| member.age_seconds).max() {
        None => String::new(),
        Some(seconds @ ..180) => format!("; results are up to {} s old", seconds.max(1)),
        Some(seconds) => format!("; results are up to {} old", span(Duration::from_secs(seconds))),
    };
    format!("{colour}{word}{colour:#}: {}{parts}{age}\n", count(counts.nodes, "node", "nodes"))
}

/// Paragraphs under one label. Empty ones are left out, and the label with the last of them.
fn field(label: &str, paragraphs: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let width = if label.is_empty() { 0 } else { LABEL_WIDTH };
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    (paragraphs.into_iter().filter(|text| !text.as_ref().is_empty()).zip(labels))
        .map(|(text, label)| paragraph(&format!("  {label:width$}"), text.as_ref()))
        .collect()
}

const SILENT_FIX: &str = "Read the events of the agent's pod and of the Node with `kubectl \
    describe`. If the pod is running, check that NetworkPolicy and security groups let the API \
    server reach it or its kubelet.";
const SWEEP_FIX: &str = "A workload's pod may fare no better there. Read the Node's conditions and \
    events with `kubectl describe node`.";
const STALE_FIX: &str = "Read the agent's log and check its CPU limit, then delete its pod.";
const MISSING_FIX: &str = "Read the DaemonSet's events with `kubectl describe`: a quota, Pod \
    Security or a webhook may refuse its pods. Check its tolerations too.";

const LABEL_WIDTH: usize = 10;
const MAX_CLEARED: usize = 5;
const MAX_CONFIGS: usize = 3;
const MAX_CAUSES: usize = 25;
const MAX_REASONS: usize = 10;
