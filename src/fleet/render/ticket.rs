//! Writes a fleet's causes as tickets, each with a working node for contrast.

use super::pattern;
use crate::{
    fleet::{
        cause::{self, Cause, across_targets},
        member::{Member, Outcome, Scope},
        report::FleetReport,
    },
    model::{Area, Check, count},
    report::ticket::{self, Spread, Ticket},
};

impl FleetReport {
    /// One ticket in Markdown for each cause.
    pub fn ticket(&self) -> String {
        let causes = across_targets(&self.causes);
        let counts = &self.counts;
        let summary = format!(
            "Checked at {:.0}: {}, {} failing, {} with warnings, {} healthy, {} without a verdict.",
            self.time,
            count(counts.nodes, "node", "nodes"),
            counts.failing,
            counts.warning,
            counts.healthy,
            counts.unreported + counts.unmeasured + counts.pending,
        );
        let summary = [summary].into_iter().chain(self.errors.iter().cloned());
        let summary = summary.collect::<Vec<_>>().join(" Not checked: ");
        ticket::document(causes.iter().filter_map(|same| self.ticket_for(same)), &summary)
    }

    fn ticket_for<'a>(&'a self, same: &[&'a Cause]) -> Option<Ticket<'a>> {
        let (Cause { finding, example, network, nodes, comparison }, others) =
            same.split_first()?;
        let is_alike = |member: &&Member| network.is_none_or(|own| own == member.network());
        let alike = || self.nodes.iter().filter(is_alike);
        let example = alike().find(|member| member.title == *example)?;
        let scope = Scope::of(finding);
        let works = |member: &&Member| {
            let outcome = member.outcomes().remove(&scope);
            outcome == Some(Outcome::Passed)
                && cause::passed(member, finding, scope, outcome.as_ref())
        };
        // The more it shares with the failing node, the fewer differences are left to suspect.
        let working = alike().filter(works).min_by_key(|member| {
            (member.node.zone != example.node.zone, member.node.pool != example.node.pool)
        });
        let is_relevant = |check: &&Check| match scope {
            Scope::Target(target) => check.target.as_deref() == Some(target),
            Scope::Dns => check.area == Area::Dns,
            Scope::Proxy => check.area == Area::Endpoint,
            Scope::Node => check.area == Area::Node,
        };
        let pattern = comparison.iter().flat_map(|comparison| {
            pattern::paragraphs(comparison, nodes.len(), "affected", "unaffected")
        });
        Some(Ticket {
            finding,
            other_targets: others.iter().filter_map(|own| own.finding.target.as_deref()).collect(),
            node: &example.node,
            clients: &example.clients,
            fleet: Some(Spread {
                nodes,
                pattern: pattern.collect(),
                working: working.map(|member| {
                    (&member.node, member.checks.iter().filter(is_relevant).collect())
                }),
            }),
        })
    }
}
