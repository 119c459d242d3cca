//! What earlier rounds teach the next: which addresses to keep under test, which verdicts to reuse.

use std::{collections::BTreeMap, net::SocketAddr};

use crate::{
    diagnose::{Conclusion, Coverage, Hints, TargetHints, TargetMemory, endpoint::Diagnosis},
    model::Code,
};

/// Pure: conclusions in, hints out.
#[derive(Debug)]
pub struct Recall {
    coverage: Coverage,
    is_first_round: bool,
    suspect_pods: Vec<SocketAddr>,
    targets: BTreeMap<String, TargetRecall>,
}

impl Recall {
    pub fn new(coverage: Coverage) -> Self {
        Self { coverage, is_first_round: true, suspect_pods: Vec::new(), targets: BTreeMap::new() }
    }

    pub fn hints(&self) -> Hints {
        Hints {
            // A new node's dead zone should not wait for its turn.
            coverage: if self.is_first_round { Coverage::All } else { self.coverage },
            all_hellos: false,
            suspect_pods: self.suspect_pods.clone(),
            targets: self
                .targets
                .iter()
                .map(|(name, recall)| (name.clone(), recall.hints()))
                .collect(),
        }
    }

    pub fn learn(&mut self, conclusion: &Conclusion) {
        self.is_first_round = false;
        if let Coverage::InTurn(turn) = &mut self.coverage {
            *turn = turn.wrapping_add(1);
        }
        self.suspect_pods.clone_from(&conclusion.failing_pods);

        let report = &conclusion.report;
        self.targets
            .retain(|name, _| report.details.targets.iter().any(|target| target.name == *name));
        for (name, memory) in &conclusion.targets {
            let mut findings = report.findings.iter().chain(&report.details.ignored);
            let request_failed = findings.any(|finding| {
                finding.is(Code::HttpFailed) && finding.target.as_ref() == Some(name)
            });
            self.targets.entry(name.clone()).or_default().learn(memory, request_failed);
        }
    }
}

#[derive(Debug, Default)]
struct TargetRecall {
    suspects: Vec<Suspect>,
    last_working: Option<SocketAddr>,
    diagnoses: Vec<Diagnosis>,
    /// Rounds in a row that ended with these diagnoses.
    diagnosis_streak: usize,
    failed_request_streak: usize,
}

#[derive(Debug)]
struct Suspect {
    address: SocketAddr,
    rounds_unlisted: usize,
    /// DNS dropped it and gave it again, so its absence does not mean that it has been retired.
    comes_and_goes: bool,
}

impl TargetRecall {
    fn hints(&self) -> TargetHints {
        let rotating = self.suspects.iter().filter(|suspect| suspect.comes_and_goes);
        let mut unlisted: Vec<_> = rotating.map(|suspect| suspect.address).collect();
        if !unlisted.is_empty() {
            // Should DNS give only the failing address, this one shows that others work.
            unlisted.extend(self.last_working);
        }
        TargetHints {
            suspects: self.suspects.iter().map(|suspect| suspect.address).collect(),
            unlisted,
            known: if may_reuse(self.diagnosis_streak) {
                self.diagnoses.clone()
            } else {
                Vec::new()
            },
            request_known: may_reuse(self.failed_request_streak),
        }
    }

    fn learn(&mut self, memory: &TargetMemory, request_failed: bool) {
        for suspect in &mut self.suspects {
            let is_listed = memory.listed.contains(&suspect.address);
            suspect.comes_and_goes |= is_listed && suspect.rounds_unlisted > 0;
            suspect.rounds_unlisted = if is_listed { 0 } else { suspect.rounds_unlisted + 1 };
        }
        self.suspects.retain(|suspect| {
            suspect.rounds_unlisted < RETIRED_AFTER && !memory.working.contains(&suspect.address)
        });
        for &address in memory.failing.iter().filter(|address| memory.listed.contains(address)) {
            if self.suspects.len() < MAX_SUSPECTS
                && !self.suspects.iter().any(|suspect| suspect.address == address)
            {
                self.suspects.push(Suspect { address, rounds_unlisted: 0, comes_and_goes: false });
            }
        }
        self.last_working = memory
            .working
            .first()
            .copied()
            .or(self.last_working)
            .filter(|address| !memory.failing.contains(address));

        let is_old = |new: &Diagnosis| self.diagnoses.iter().any(|old| old.agrees_with(new));
        self.diagnosis_streak =
            if memory.diagnoses.iter().all(is_old) && !memory.diagnoses.is_empty() {
                self.diagnosis_streak + 1
            } else {
                1
            };
        self.diagnoses.clone_from(&memory.diagnoses);
        self.failed_request_streak =
            if request_failed { self.failed_request_streak + 1 } else { 0 };
    }
}

/// A verdict stands while its symptoms do, and is put to the full test again only now and then.
fn may_reuse(streak: usize) -> bool {
    !streak.is_multiple_of(RETEST_EVERY)
}

const RETEST_EVERY: usize = 20;
/// Rounds without a mention in DNS after which an address is forgotten.
const RETIRED_AFTER: usize = 12;
/// Leaves room under the cap on addresses for one that may work.
const MAX_SUSPECTS: usize = 7;

#[cfg(test)]
mod tests {
    use super::*;

    const DEAD: SocketAddr =
        SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 1)), 443);
    const ALIVE: SocketAddr =
        SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 2)), 443);

    /// DNS gives one address a round; the round also tries what the hints add.
    fn after(answers: &[SocketAddr]) -> TargetHints {
        let mut recall = TargetRecall::default();
        for &listed in answers {
            let tried = recall.hints().unlisted.into_iter().chain([listed]);
            let (failing, working) = tried.partition(|address| *address == DEAD);
            recall.learn(
                &TargetMemory { listed: vec![listed], working, failing, diagnoses: Vec::new() },
                false,
            );
        }
        recall.hints()
    }

    #[test]
    fn an_address_that_left_dns_is_not_chased() {
        let hints = after(&[DEAD, DEAD, ALIVE]);
        assert_eq!((hints.suspects, hints.unlisted), (vec![DEAD], vec![]));
    }

    #[test]
    fn one_that_keeps_coming_back_stays_under_test_until_it_is_retired() {
        let mut answers = vec![DEAD, ALIVE, DEAD];
        answers.extend([ALIVE; RETIRED_AFTER - 1]);
        assert_eq!(after(&answers).unlisted, [DEAD, ALIVE]);
        answers.push(ALIVE);
        assert_eq!(after(&answers), TargetHints::default());
    }

    #[test]
    fn a_suspect_that_works_again_is_dropped() {
        let mut recall = TargetRecall::default();
        recall.learn(
            &TargetMemory { listed: vec![DEAD], failing: vec![DEAD], ..TargetMemory::default() },
            false,
        );
        assert_eq!(recall.hints().suspects, [DEAD]);
        recall.learn(
            &TargetMemory { listed: vec![DEAD], working: vec![DEAD], ..TargetMemory::default() },
            false,
        );
        assert_eq!(recall.hints().suspects, []);
    }

    #[test]
    fn a_standing_fault_is_retested_rarely() {
        let mut recall = TargetRecall::default();
        let mut tested_in_full = Vec::new();
        for round in 1..=45 {
            if !recall.hints().request_known {
                tested_in_full.push(round);
            }
            recall.learn(&TargetMemory::default(), true);
        }
        assert_eq!(tested_in_full, [1, 21, 41]);
    }
}
