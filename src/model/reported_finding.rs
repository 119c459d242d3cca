//! Holds a finding in words, as reports show it and store it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Area, Code, Fix, Level, ReproInfo, Subject, Topic, paste_lines, printable};

/// One cause, with its evidence and its fix. Identified by its code and target.
///
/// The long parts are shared between copies, since every report of the agent copies every finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportedFinding {
    /// Text, so that the report of a newer agent can be read. See [`ReportedFinding::known_code`].
    pub code: String,
    pub level: Level,
    /// An override lowered it from a failure. That quiets its alert, and workloads still fail.
    #[serde(skip)]
    pub is_lowered: bool,
    /// `None` when the cause is node-wide.
    pub target: Option<String>,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub evidence: Arc<Vec<String>>,
    #[serde(flatten)]
    pub fix: Arc<Fix>,
    /// Only from an agent: when it was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Only in a report's `cleared`: when it was cleared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(flatten)]
    pub repro: Arc<ReproInfo>,
}

impl ReportedFinding {
    /// A node-wide finding with the catalogue's level and fix.
    pub fn new(code: Code, summary: impl AsRef<str>) -> Self {
        let entry = code.entry();
        Self {
            code: entry.name.to_owned(),
            level: entry.level,
            is_lowered: false,
            target: None,
            summary: printable(summary.as_ref()),
            evidence: Arc::default(),
            fix: Fix::new(entry.fix, entry.owner).into(),
            since: None,
            until: None,
            repro: Arc::default(),
        }
    }

    pub fn about(mut self, target: &str) -> Self {
        self.target = Some(target.to_owned());
        self
    }

    pub fn with_evidence<S: AsRef<str>>(mut self, lines: impl IntoIterator<Item = S>) -> Self {
        let room = MAX_EVIDENCE_LINES.saturating_sub(self.evidence.len());
        self.evidence_mut()
            .extend(lines.into_iter().take(room).map(|line| printable(line.as_ref())));
        self
    }

    /// Adds the lines of the other's evidence that it lacks.
    pub fn with_new_evidence(self, other: &Self) -> Self {
        let known = Arc::clone(&self.evidence);
        self.with_evidence(other.evidence.iter().filter(|line| !known.contains(line)))
    }

    pub fn evidence_mut(&mut self) -> &mut Vec<String> {
        Arc::make_mut(&mut self.evidence)
    }

    pub fn fix_mut(&mut self) -> &mut Fix {
        Arc::make_mut(&mut self.fix)
    }

    pub fn repro_mut(&mut self) -> &mut ReproInfo {
        Arc::make_mut(&mut self.repro)
    }

    /// Puts advice for this very case before the catalogue's general fix.
    pub fn with_first_step(mut self, advice: impl AsRef<str>) -> Self {
        self.fix_mut().first_steps.insert(0, printable(advice.as_ref()));
        self
    }

    /// Replaces the catalogue's general fix, for a case that it does not fit.
    pub fn with_remedy(mut self, remedy: impl AsRef<str>) -> Self {
        self.fix_mut().remedy = printable(remedy.as_ref()).into();
        self
    }

    /// Replaces the catalogue's usual owner, with one of [`owner`](super::owner) if one fits.
    pub fn with_owner(mut self, owner: &'static str) -> Self {
        self.fix_mut().owner = Some(owner.into());
        self
    }

    /// Adds a command or a policy for the user to paste. The caller quotes what it fills in.
    pub fn with_paste(mut self, block: impl AsRef<str>) -> Self {
        self.fix_mut().paste = Some(Vec::from_iter(paste_lines(block.as_ref())).join("\n"));
        self
    }

    /// Whether it is a failure, or would be one but for an override.
    pub fn breaks_workloads(&self) -> bool {
        self.level == Level::Failure || self.is_lowered
    }

    pub fn known_code(&self) -> Option<Code> {
        Code::from_name(&self.code)
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.name()
    }

    /// What the finding is a verdict on; `None` for a code that this release does not know.
    pub fn subject(&self) -> Option<Subject> {
        Some(Subject::answered_by(self.known_code()?, self.target.clone()))
    }

    pub fn topic(&self) -> Option<Topic> {
        self.subject().map(|subject| subject.topic)
    }

    /// The part of a report that it belongs to.
    pub fn area(&self) -> Area {
        self.topic().map_or(Area::Node, Topic::area)
    }

    /// Whether the two have one code and one target, whatever their evidence and level.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.code == other.code && self.target == other.target
    }

    /// Adds it to `findings`, or its evidence to the one there with the same code and target.
    pub fn merge_into(self, findings: &mut Vec<Self>) {
        let Some(known) = findings.iter_mut().find(|known| known.is_same_fault(&self)) else {
            return findings.push(self);
        };
        *known = known.clone().with_new_evidence(&self);
        known.level = known.level.max(self.level);
        known.is_lowered |= self.is_lowered;
    }
}

const MAX_EVIDENCE_LINES: usize = 32;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_findings_with_one_code_and_target_are_merged() {
        let mut findings = Vec::new();
        for (target, line) in [("a", "one"), ("b", "two"), ("a", "one"), ("a", "three")] {
            let finding =
                ReportedFinding::new(Code::TcpRefused, "").about(target).with_evidence([line]);
            finding.merge_into(&mut findings);
        }
        let evidence: Vec<_> = findings.iter().map(|finding| finding.evidence.join(" ")).collect();
        assert_eq!(evidence, ["one three", "two"]);
    }
}
