//! What the rules of a round add up to, before overrides.

use std::collections::BTreeSet;

use crate::model::{Check, Code, Finding, Subject, Topic};

#[derive(Debug, Default)]
pub struct Verdict {
    /// Each with the topics whose findings explain it, and so decide how bad its failure is.
    pub lines: Vec<(Check, &'static [Topic])>,
    pub findings: Vec<Finding>,
    /// What was really tested. A subject that is missing was skipped, which is not the same as well.
    pub judged: BTreeSet<Subject>,
}

impl Verdict {
    pub fn line(&mut self, check: Check, explained_by: &'static [Topic]) {
        self.lines.push((check, explained_by));
    }

    /// Adds a finding, or its evidence to the one that has the same code and target.
    pub fn find(&mut self, finding: Finding) {
        self.judged.extend(finding.subject());
        let same =
            |known: &&mut Finding| known.code == finding.code && known.target == finding.target;
        let Some(known) = self.findings.iter_mut().find(same) else {
            return self.findings.push(finding);
        };
        let news = finding.evidence.iter().filter(|line| !known.evidence.contains(line));
        *known = known.clone().at_level(known.level.max(finding.level)).with_evidence(news);
    }

    pub fn judge(&mut self, subject: Subject) {
        self.judged.insert(subject);
    }

    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.is(code))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_findings_with_one_code_and_target_are_merged() {
        let mut verdict = Verdict::default();
        for (target, line) in [("a", "one"), ("b", "two"), ("a", "one"), ("a", "three")] {
            verdict.find(Finding::new(Code::TcpRefused, "").about(target).with_evidence([line]));
        }
        let evidence: Vec<_> =
            verdict.findings.iter().map(|finding| finding.evidence.join(" ")).collect();
        assert_eq!(evidence, ["one three", "two"]);
    }
}
