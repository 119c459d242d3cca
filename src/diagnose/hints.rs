//! What one round can tell the next.

use std::{collections::BTreeMap, net::SocketAddr};

use super::endpoint::Diagnosis;

/// How thorough a round is, and what it may take as known.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub coverage: Coverage,
    /// Send the follow-up hellos even on a healthy path.
    pub all_hellos: bool,
    /// DNS pods that failed last time.
    pub suspect_pods: Vec<SocketAddr>,
    /// By target name.
    pub targets: BTreeMap<String, TargetHints>,
}

impl Hints {
    pub fn of(&self, target: &str) -> &TargetHints {
        static NONE: TargetHints = TargetHints {
            suspects: Vec::new(),
            unlisted: Vec::new(),
            known: Vec::new(),
            request_known: false,
        };
        self.targets.get(target).unwrap_or(&NONE)
    }
}

/// Which of a target's addresses, and which DNS pods, are tried while nothing fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coverage {
    #[default]
    All,
    /// One, chosen by a number that grows each round.
    InTurn(usize),
}

impl Coverage {
    /// Up to `cap` of `items`, and how many of them to try at once; the others wait for trouble.
    pub(super) fn pick<T: PartialEq>(
        self,
        mut items: Vec<T>,
        suspects: &[T],
        cap: usize,
    ) -> (Vec<T>, usize) {
        let mut at_once = items.len();
        if let (Self::InTurn(turn), length @ 1..) = (self, items.len()) {
            items.rotate_left(turn % length);
            items.sort_by_key(|item| !suspects.contains(item));
            at_once = 1 + items.iter().filter(|item| suspects.contains(item)).count();
        }
        items.truncate(cap);
        let at_once = at_once.min(items.len());
        (items, at_once)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetHints {
    /// Addresses that failed, to be tried first if DNS still lists them.
    pub suspects: Vec<SocketAddr>,
    /// Addresses that DNS gives out only now and then, to be tried whether listed or not.
    pub unlisted: Vec<SocketAddr>,
    /// Verdicts that stand for as long as the symptoms are the same.
    pub known: Vec<Diagnosis>,
    /// Its request is known to fail, so one more failure needs no repeats.
    pub request_known: bool,
}

/// What a round learnt about a target.
#[derive(Clone, Debug, Default)]
pub struct TargetMemory {
    pub listed: Vec<SocketAddr>,
    pub working: Vec<SocketAddr>,
    pub failing: Vec<SocketAddr>,
    /// Those of its verdicts that would come out the same again.
    pub diagnoses: Vec<Diagnosis>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_cover_everything_and_suspects_come_first() {
        let pick =
            |turn, suspects: &[u8]| Coverage::InTurn(turn).pick(vec![1, 2, 3, 4], suspects, 3);
        assert_eq!([0, 1, 2, 3, 4].map(|turn| pick(turn, &[]).0[0]), [1, 2, 3, 4, 1]);
        assert_eq!(pick(0, &[]).1, 1);
        assert_eq!(pick(0, &[4, 9]), (vec![4, 1, 2], 2));
        assert_eq!(Coverage::All.pick(vec![1, 2, 3, 4], &[], 3), (vec![1, 2, 3], 3));
        assert_eq!(Coverage::InTurn(5).pick(Vec::<u8>::new(), &[], 3), (vec![], 0));
    }
}
