//! Decides which findings to believe. Pure: rounds in, confirmed findings out.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
};

use crate::{
    diagnose::{ROUNDS_TO_CLEAR, ROUNDS_TO_CONFIRM_IN},
    model::{Finding, Level, Plan, Subject},
};

/// Confirms a subject on two bad rounds of the last five, and clears it after three good ones.
#[derive(Debug, Default)]
pub struct Tracker {
    /// Boxed, since a map sets room aside for more subjects than a monitor has.
    subjects: BTreeMap<Subject, Box<History>>,
}

#[derive(Debug)]
pub enum Change {
    Raised(Rc<Finding>),
    Cleared(Rc<Finding>),
}

impl Tracker {
    /// Takes in a round. A subject that it did not judge stays as it was.
    pub fn update(
        &mut self,
        findings: &[Rc<Finding>],
        judged: &BTreeSet<Subject>,
        plan: &Plan,
    ) -> Vec<Change> {
        let before = self.confirmed();
        let mut by_subject: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in findings {
            let subject = finding.subject();
            if judged.contains(&subject) {
                self.subjects.entry(subject.clone()).or_default();
                by_subject.entry(subject).or_default().push(finding.clone());
            }
        }
        self.subjects.retain(|subject, history| {
            history.was_skipped = !judged.contains(subject);
            if !history.was_skipped {
                history.record(by_subject.remove(subject).unwrap_or_default());
            }
            !history.is_well()
                && subject.target.as_deref().is_none_or(|target| plan.has_target(target))
        });

        let after = self.confirmed();
        let cleared = before.iter().filter(|old| !after.iter().any(|new| new.is_same_fault(old)));
        let raised = after.iter().filter(|new| !before.iter().any(|old| is_same(old, new)));
        cleared.cloned().map(Change::Cleared).chain(raised.cloned().map(Change::Raised)).collect()
    }

    pub fn confirmed(&self) -> Vec<Rc<Finding>> {
        self.subjects.values().flat_map(|history| history.confirmed.clone()).collect()
    }

    /// What the last round found that is not believed yet.
    pub fn unconfirmed(&self) -> Vec<Rc<Finding>> {
        let doubted = |history: &History| {
            let latest =
                history.rounds.back().filter(|_| !history.was_skipped).into_iter().flatten();
            latest
                .filter(|new| !history.confirmed.iter().any(|old| old.is_same_fault(new)))
                .cloned()
                .collect::<Vec<_>>()
        };
        self.subjects.values().map(Box::as_ref).flat_map(doubted).collect()
    }

    /// Whether another round, soon, could raise, change or clear a finding.
    pub fn is_deciding(&self) -> bool {
        self.subjects.values().any(|history| {
            let latest = history.rounds.back().map_or(&[][..], Vec::as_slice);
            !history.was_skipped
                && (history.confirmed.is_empty() || !agree(latest, &history.confirmed))
        })
    }
}

#[derive(Debug, Default)]
struct History {
    /// The findings of the last rounds that judged the subject, oldest first.
    rounds: VecDeque<Vec<Rc<Finding>>>,
    confirmed: Vec<Rc<Finding>>,
    was_skipped: bool,
}

impl History {
    fn record(&mut self, findings: Vec<Rc<Finding>>) {
        // One copy of a finding that recurs is enough, and the latest has the newest evidence.
        for old in self.rounds.iter_mut().flatten() {
            if let Some(new) = findings.iter().find(|new| is_same(old, new)) {
                *old = Rc::clone(new);
            }
        }
        if self.rounds.len() == ROUNDS_TO_CONFIRM_IN {
            self.rounds.pop_front();
        }
        let is_bad = !findings.is_empty();
        self.rounds.push_back(findings);
        if let Some(believed) = self.believed().filter(|_| is_bad) {
            self.confirmed = believed.to_vec();
        }
    }

    /// The findings to show from now on, if the latest bad round changes or refreshes them.
    fn believed(&self) -> Option<&[Rc<Finding>]> {
        let mut bad = self.rounds.iter().rev().filter(|round| !round.is_empty());
        let latest = bad.next()?;
        if agree(latest, &self.confirmed) {
            return Some(latest);
        }
        let previous = bad.next().filter(|previous| !agree(previous, &self.confirmed))?;
        // A warning and one failure are two bad rounds, but only one failure.
        if self.rounds.iter().filter(|round| has_failure(round)).count() == 1 && has_failure(latest)
        {
            return self.confirmed.is_empty().then_some(previous);
        }
        let is_vague =
            |round: &[Rc<Finding>]| round.iter().all(|finding| finding.code().is_vague());
        // Two bad rounds confirm a cause only if each of them found it.
        let times_found = self.rounds.iter().filter(|round| agree(round, latest)).count();
        // A subject that is bad in a new way every time must not stay green for that.
        let is_restless = self.confirmed.is_empty()
            && self.rounds.iter().filter(|round| has_failure(round)).count() > 2;
        if has_failure(latest) && !is_vague(latest) && times_found < 2 && !is_restless {
            return (self.confirmed.is_empty() && is_vague(previous)).then_some(previous);
        }
        // Loss on top of a real fault blurs some rounds. The cause stands while any recent one names it.
        let is_still_named = has_failure(&self.confirmed)
            && !is_vague(&self.confirmed)
            && self.rounds.iter().any(|round| agree(round, &self.confirmed));
        (!(is_vague(latest) && is_still_named)).then_some(latest)
    }

    fn is_well(&self) -> bool {
        let good_streak = self.rounds.iter().rev().take_while(|round| round.is_empty()).count();
        // An unconfirmed bad round counts for as long as a second one could share its window.
        good_streak
            >= if self.confirmed.is_empty() { ROUNDS_TO_CONFIRM_IN - 1 } else { ROUNDS_TO_CLEAR }
    }
}

fn agree(one: &[Rc<Finding>], other: &[Rc<Finding>]) -> bool {
    one.len() == other.len()
        && one.iter().all(|finding| other.iter().any(|twin| is_same(finding, twin)))
}

fn is_same(one: &Finding, other: &Finding) -> bool {
    one.is_same_fault(other) && one.level == other.level
}

fn has_failure(round: &[Rc<Finding>]) -> bool {
    round.iter().any(|finding| finding.level == Level::Failure)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Failure, PathCause, PathFault, Step, StepFailure, Target, Topic};

    /// A round is a letter for a finding, `.` for a good one, or `-` for one that skipped the check.
    fn finding(letter: char, target: &str) -> Option<Rc<Finding>> {
        let not_sent = |cause| PathCause::NotSent(StepFailure { step: Step::Connect, cause });
        let cause = match letter {
            'F' => PathCause::Inconclusive(&[]),
            'S' => PathCause::SplitDropped,
            'T' => not_sent(Failure::Timeout),
            'C' => not_sent(Failure::Refused),
            'I' => PathCause::Intermittent,
            'w' => PathCause::ClassicalRejected,
            _ => return None,
        };
        let fault = PathFault::untried(&Target::example(target), cause);
        Some(Rc::new(Finding::new(Cause::Path(Box::new(fault))).about(target)))
    }

    /// Such as `+Sa` for a finding that was raised for the target `a`.
    fn told(change: &Change) -> String {
        let (sign, finding) = match change {
            Change::Raised(finding) => ('+', finding),
            Change::Cleared(finding) => ('-', finding),
        };
        let letter = letter(std::slice::from_ref(finding));
        format!("{sign}{letter}{}", finding.target.as_deref().unwrap())
    }

    fn plan() -> Plan {
        Plan { targets: vec![Target::example("a")], ..Plan::default() }
    }

    fn feed(tracker: &mut Tracker, round: char) -> Vec<Change> {
        let findings = Vec::from_iter(finding(round, "a"));
        let judged = BTreeSet::from_iter((round != '-').then(|| Subject::of("a", Topic::Path)));
        tracker.update(&findings, &judged, &plan())
    }

    fn trace(rounds: &str, view: impl Fn(&Tracker) -> char) -> String {
        let mut tracker = Tracker::default();
        let step = |round| {
            feed(&mut tracker, round);
            view(&tracker)
        };
        rounds.chars().map(step).collect()
    }

    fn letter(findings: &[Rc<Finding>]) -> char {
        let is_found = |letter: &char| {
            findings.iter().any(|found| found.code() == finding(*letter, "a").unwrap().code())
        };
        "FSTCIw".chars().find(is_found).unwrap_or('.')
    }

    #[test]
    fn confirms_and_clears() {
        for (rounds, shown) in [
            ("S.....", "......"),
            ("SS...", ".SSS."),
            ("S...S", "....S"),
            ("S....S", "......"),
            ("SS..S...", ".SSSSSS."),
            ("SS...S.", ".SSS..."),
            ("SS-----...", ".SSSSSSSS."),
            ("S-----S", "......S"),
            ("IT", ".I"),
            ("ITT", ".IT"),
            ("STS", "..S"),
            ("SSTSTT", ".SSSST"),
            ("SSIIIII", ".SSSSSI"),
            ("IISS", ".IIS"),
            ("IIFF", ".IIF"),
            ("wwTww", ".wwww"),
            ("wTw", ".ww"),
            ("wwTI", ".wwI"),
            ("Tw", ".w"),
            ("ST", ".."),
            ("S.T.C", "....C"),
            ("wwSTC", ".wwww"),
            ("FFII", ".FFI"),
            ("wwII", ".wwI"),
        ] {
            assert_eq!(trace(rounds, |tracker| letter(&tracker.confirmed())), shown, "{rounds}");
        }
    }

    #[test]
    fn hurries_only_while_a_round_could_change_something() {
        let deciding =
            |rounds| trace(rounds, |tracker| if tracker.is_deciding() { '!' } else { '.' });
        assert_eq!(deciding(".SSS...."), ".!..!!..");
        assert_eq!(deciding("S....."), "!!!!..");
        assert_eq!(deciding("S--"), "!..");
        assert_eq!(deciding("SSTT"), "!.!.");
    }

    #[test]
    fn shows_what_is_in_doubt() {
        assert_eq!(trace("SST.-", |tracker| letter(&tracker.unconfirmed())), "S.T..");
        assert_eq!(trace("S-", |tracker| letter(&tracker.unconfirmed())), "S.");
    }

    #[test]
    fn tells_each_change_once() {
        let mut tracker = Tracker::default();
        let changes: Vec<_> =
            "SSSTT....".chars().flat_map(|round| feed(&mut tracker, round)).collect();
        assert_eq!(Vec::from_iter(changes.iter().map(told)), ["+Sa", "-Sa", "+Ta", "-Ta"]);
    }

    #[test]
    fn one_target_clears_while_another_keeps_the_code() {
        let plan = Plan { targets: ["a", "b"].map(Target::example).into(), ..Plan::default() };
        let judged = ["a", "b"].map(|name| Subject::of(name, Topic::Path)).into();
        let both = ["a", "b"].map(|name| finding('T', name).unwrap());
        let mut tracker = Tracker::default();
        let changes =
            [2, 2, 1, 1, 1].map(|failing| tracker.update(&both[..failing], &judged, &plan));
        assert_eq!(Vec::from_iter(changes[4].iter().map(told)), ["-Tb"]);
    }

    #[test]
    fn forgets_a_target_that_left_the_plan() {
        let mut tracker = Tracker::default();
        "SS".chars().for_each(|round| drop(feed(&mut tracker, round)));
        let changes = tracker.update(&[], &BTreeSet::new(), &Plan::default());
        assert!(matches!(changes[..], [Change::Cleared(_)]) && tracker.confirmed().is_empty());
    }
}
