//! The diagnosis of one address: the experiments that it still needs, and what they come to.

use std::{sync::Arc, time::Duration};

use super::{
    TargetHistory,
    diagnosis::{Decision, Diagnosis},
    evidence,
    matrix::{AttemptOutcome, Matrix, REPEATS, Trouble},
    proof, revalidate, segment_size,
    table::{AuxiliaryProbe, Classification, Context},
    tally::Tallies,
    timing,
};
use crate::model::{
    Attempt, BlockSign, Dial, Failure, Hello, Origin, PathCause, Purpose, Reach, Shape, Step,
    StepFailure,
};

pub struct Case<'a> {
    pub matrix: &'a Matrix<'a>,
    pub history: &'a TargetHistory,
}

impl Case<'_> {
    pub fn follow_ups(&self) -> Vec<Dial> {
        match self.matrix.trouble() {
            None => timing::follow_ups(self.matrix),
            Some(Trouble::Connecting) if self.is_login_refused() => Vec::new(),
            Some(Trouble::Connecting) => self.connections(),
            Some(Trouble::Handshaking) if self.may_speak_another_protocol() => Vec::new(),
            Some(Trouble::Handshaking) => self.hellos(),
        }
    }

    /// `None` until the baseline has ended.
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        let matrix = self.matrix;
        let symptoms = matrix.symptoms()?;
        let tallies = self.tallies().ended();
        let mut classification = Classification::default();
        let decision = match self.without_the_tree() {
            Some(decision) => decision,
            None => {
                classification = self.read(&tallies);
                match self.is_proved(&classification, &tallies) {
                    true => Decision::Found(classification.causes.clone()),
                    false if has_too_many_local_errors(&tallies) => Decision::Unmeasured,
                    false => Decision::Undecided,
                }
            }
        };
        let is_relayed = self.signs().iter().any(|(sign, _)| *sign == AuxiliaryProbe::Relay);
        let earlier = self.history.unsettled_at(matrix.address);
        let may_add_up = decision == Decision::Undecided && proof::may_add_up(&tallies);
        Some(Diagnosis {
            symptoms,
            evidence: Arc::new(evidence::of(
                matrix,
                &classification,
                &tallies,
                is_relayed,
                earlier,
            )),
            expected: revalidate::expectations(&classification, &tallies),
            unsettled: may_add_up.then_some(tallies),
            decision,
            origin: Origin::ThisRound,
        })
    }

    /// Repeats of a connection that is slow or fails; then, as loss looks the same, many quick ones.
    fn connections(&self) -> Vec<Dial> {
        let matrix = self.matrix;
        let mut wanted: Vec<_> = matrix.real.iter().flat_map(|&it| matrix.repeats(it)).collect();
        let mut ended = matrix.real.iter().flat_map(|&hello| matrix.outcomes(hello)).peekable();
        let is_silent = |outcome| matches!(outcome, AttemptOutcome::NotSent(it) if it.cause == Failure::Timeout);
        if ended.peek().is_some() && ended.all(is_silent) {
            let made = matrix.real.len() * usize::from(1 + REPEATS);
            let search = |number| Dial {
                request: false,
                timeout: Some(matrix.timeout / 5),
                ..matrix.dial(matrix.real[0], Purpose::Search, number as u8)
            };
            wanted.extend((made..proof::WITHOUT_CONTROLS).map(search));
        }
        wanted
    }

    /// What the tree asks for, and the repeats that would prove its classification. A stall is taken for a
    /// failure here, so that all the silent attempts wait out their time side by side.
    fn hellos(&self) -> Vec<Dial> {
        let matrix = self.matrix;
        let mut tallies = self.tallies();
        let ended = tallies.ended();
        let settled = self.read(&ended);
        let is_proved = self.is_proved(&settled, &ended);
        let classification = if is_proved { settled } else { self.read(&tallies) };

        let mut wanted: Vec<_> =
            classification.signs.iter().map(|sign| self.dial_for(*sign)).collect();
        if classification
            .causes
            .iter()
            .any(|it| matches!(it, PathCause::BlackHole(_, Reach::BeforeAnyRelay)))
        {
            wanted.extend(segment_size::steps(matrix, proof::is_lossy(&tallies)));
        }
        if is_proved {
            return wanted;
        }

        let made = || matrix.trials().map(|(dial, _)| *dial);
        // The attempts that refuted a cached diagnosis are counted too, so they must be waited for.
        wanted.extend(made().filter(|dial| dial.purpose == Purpose::Revalidate));
        let mut compared: Vec<_> = made().filter(|dial| dial.purpose == Purpose::Compare).collect();
        while compared.len() < BUDGET && !has_too_many_local_errors(&tallies) {
            let next = match classification.causes.is_empty() {
                true => {
                    classification.missing.iter().copied().find(|it| tallies.of(*it).running == 0)
                }
                false => proof::shortfall(&classification, &tallies),
            };
            let Some(hello) = next else { break };
            let number = 1 + compared.iter().filter(|dial| dial.hello == Some(hello)).count();
            compared.push(matrix.dial(Some(hello), Purpose::Compare, number as u8));
            tallies.of_mut(hello).running += 1;
        }
        wanted.extend(compared);
        wanted
    }

    /// The verdicts that need no comparison of hellos.
    fn without_the_tree(&self) -> Option<Decision> {
        let matrix = self.matrix;
        let found = |cause| Some(Decision::Found(vec![cause]));
        if matrix.trouble().is_none() {
            return Some(Decision::Found(Vec::from_iter(timing::cause(matrix))));
        }
        let measured_of =
            |&hello| matrix.outcomes(hello).filter(|it| *it != AttemptOutcome::LocalError);
        if matrix.real.iter().any(|hello| measured_of(hello).next().is_none()) {
            return Some(Decision::Unmeasured);
        }
        let measured: Vec<_> = matrix.real.iter().flat_map(measured_of).collect();
        match measured.as_slice() {
            all if all.iter().all(|it| *it == AttemptOutcome::Passed) => {
                Some(Decision::Found(Vec::new()))
            }
            [_] if !self.is_login_refused() => Some(Decision::Unmeasured),
            all if !all.iter().any(|outcome| matches!(outcome, AttemptOutcome::Failed(_))) => {
                let got_further = matrix.all().any(|(dial, attempt)| {
                    dial.purpose == Purpose::Search
                        && matrix.outcome(attempt) == AttemptOutcome::Passed
                });
                let steady = never_sent(all).filter(|_| !got_further);
                found(steady.map_or(PathCause::Intermittent, PathCause::NotSent))
            }
            [AttemptOutcome::Failed(Failure::NotTls(what)), ..]
                if self.may_speak_another_protocol() =>
            {
                let denial = self.gateway_denial().map(PathCause::Blocked);
                found(denial.unwrap_or_else(|| PathCause::NotServed(what.clone())))
            }
            _ if self.has_healed_with_smaller_segments() => found(PathCause::MtuSuspected),
            _ => None,
        }
    }

    /// Squid answers in plain HTTP when it denies a name that it has only peeked at.
    fn gateway_denial(&self) -> Option<BlockSign> {
        let mut handshakes = self.matrix.all().filter_map(|(_, it)| it.handshake.as_ref());
        let error = handshakes.find_map(|facts| facts.gateway_error.clone())?;
        error.is_denial.then_some(BlockSign::GatewayPage(error))
    }

    /// A proxy may lock the account after a few failed logins, so a refusal is not repeated.
    fn is_login_refused(&self) -> bool {
        let matrix = self.matrix;
        let mut ended = matrix.baseline().filter_map(|dial| matrix.attempt(&dial)).peekable();
        ended.peek().is_some()
            && ended.all(|it| it.failure_at(Step::Proxy).is_some_and(Failure::is_about_credentials))
    }

    /// Some servers ban a host for aborted connections, so another protocol gets no more of them.
    fn may_speak_another_protocol(&self) -> bool {
        let matrix = self.matrix;
        let mut ended = matrix.baseline().filter_map(|dial| matrix.attempt(&dial)).peekable();
        ended.peek().is_some()
            && ended.all(|it| matches!(it.failure_at(Step::Handshake), Some(Failure::NotTls(_))))
    }

    /// Only the first attempts were silent, and the kernel gave all later ones a smaller segment size.
    fn has_healed_with_smaller_segments(&self) -> bool {
        let matrix = self.matrix;
        let is_repeat = |dial: &Dial| {
            dial.purpose == Purpose::Compare && dial.hello.is_some_and(Hello::is_real)
        };
        let later: Option<Vec<_>> = (matrix.all().filter(|(dial, _)| is_repeat(dial)))
            .map(|(_, it)| it.mss.filter(|_| matrix.outcome(it) == AttemptOutcome::Passed))
            .collect();
        let Some(largest) = later.and_then(|sizes| sizes.into_iter().max()) else { return false };
        let is_too_large = |first: &Attempt| first.mss > Some(largest);
        let firsts = || matrix.baseline().filter_map(|dial| matrix.attempt(&dial));
        firsts().any(is_too_large)
            && firsts().all(|first| match matrix.outcome(first) {
                AttemptOutcome::Passed => true,
                AttemptOutcome::Failed(Failure::Timeout) => is_too_large(first),
                _ => false,
            })
    }

    fn tallies(&self) -> Tallies {
        self.history
            .unsettled_at(self.matrix.address)
            .cloned()
            .unwrap_or_default()
            .with(self.matrix)
    }

    fn read(&self, tallies: &Tallies) -> Classification {
        let context = Context {
            signs: &self.signs(),
            is_proxied: self.matrix.is_proxied,
            segment: self.matrix.usual_segment().min(ETHERNET_SEGMENT),
            other_name: self.history.other_name_at(self.matrix.address),
        };
        Classification::of(tallies, &context)
    }

    fn is_proved(&self, classification: &Classification, ended: &Tallies) -> bool {
        let has_ended =
            |sign: &AuxiliaryProbe| self.matrix.attempt(&self.dial_for(*sign)).is_some();
        !classification.causes.is_empty()
            && classification.signs.iter().all(has_ended)
            && proof::shortfall(classification, ended).is_none()
    }

    fn signs(&self) -> Vec<(AuxiliaryProbe, Duration)> {
        let seen = |sign| {
            let attempt = self.matrix.attempt(&self.dial_for(sign))?;
            let took = attempt.timings.handshake.unwrap_or_default();
            let is_telling =
                sign != AuxiliaryProbe::PassesWithMoreTime || took > self.matrix.timeout;
            (self.matrix.outcome(attempt) == AttemptOutcome::Passed && is_telling)
                .then_some((sign, took))
        };
        let all = [
            AuxiliaryProbe::Relay,
            AuxiliaryProbe::PassesWithMoreTime,
            AuxiliaryProbe::FragmentTolerated,
            AuxiliaryProbe::OtherProtocolAnswered,
        ];
        all.into_iter().filter_map(seen).collect()
    }

    fn dial_for(&self, sign: AuxiliaryProbe) -> Dial {
        let (matrix, timeout) = (self.matrix, self.matrix.timeout);
        let provoke = |shape| matrix.dial(Some(Hello::plain(shape)), Purpose::MalformedHello, 1);
        let (dial, time_limit) = match sign {
            AuxiliaryProbe::Relay => {
                (matrix.dial(None, Purpose::FirstHop, 1), (timeout / 5).min(A_MOMENT))
            }
            AuxiliaryProbe::PassesWithMoreTime => {
                (matrix.dial(Some(Hello::CLASSICAL), Purpose::ExtendedTimeout, 1), 2 * timeout)
            }
            AuxiliaryProbe::FragmentTolerated => (provoke(Shape::Fragment), timeout.min(A_MOMENT)),
            AuxiliaryProbe::OtherProtocolAnswered => {
                (provoke(Shape::NotTls), (timeout / 2).min(3 * A_MOMENT))
            }
        };
        Dial { request: false, timeout: Some(time_limit), ..dial }
    }
}

/// Attempts keep meeting local errors, and more of them would too.
fn has_too_many_local_errors(tallies: &Tallies) -> bool {
    tallies.iter().map(|(_, tally)| tally.local_errors).sum::<usize>() >= usize::from(REPEATS)
}

/// The most telling failure, if all attempts ended at the same step. ICMP errors are rate-limited,
/// so some attempts at a rejected address only time out.
fn never_sent(outcomes: &[AttemptOutcome]) -> Option<StepFailure> {
    let failures: Vec<_> = outcomes
        .iter()
        .map(|outcome| match outcome {
            AttemptOutcome::NotSent(failure) => Some(failure),
            _ => None,
        })
        .collect::<Option<_>>()?;
    let telling = failures.iter().max_by_key(|failure| match failure.cause {
        Failure::Timeout => 0,
        Failure::Status(_) | Failure::Unreachable(_) => 2,
        _ => 1,
    })?;
    failures.iter().all(|failure| failure.step == telling.step).then(|| (*telling).clone())
}

/// The most hellos that one round compares at one address. It names a fault under 30% loss.
pub const BUDGET: usize = 64;
/// With TCP timestamps. A relay on the node offers more, and then meets Ethernet itself.
const ETHERNET_SEGMENT: u16 = 1_448;
const A_MOMENT: Duration = Duration::from_secs(1);
