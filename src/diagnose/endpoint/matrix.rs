//! Sorts the attempts at one address by hello, and says what each shows about the path.

use std::{net::SocketAddr, time::Duration};

use crate::diagnose::{clock, sidecar};
use crate::model::{Attempt, Dial, Failure, Hello, Log, Purpose, State, Step, StepFailure, Target};

pub type DialLog = Log<Dial, Attempt>;

pub struct Matrix<'a> {
    pub target: &'a Target,
    pub address: SocketAddr,
    /// What every round sends: both real hellos, or for plain HTTP none.
    pub real: &'static [Option<Hello>],
    pub timeout: Duration,
    /// Some hellos always draw a good certificate, and the others always a bad one or none.
    pub certificate_follows_hello: bool,
    pub is_behind_a_sidecar: bool,
    /// Another of the target's addresses has passed, so an outage here would single this one out.
    pub has_working_sibling: bool,
    entries: Vec<(&'a Dial, &'a State<Attempt>)>,
}

/// What one attempt says about the path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttemptOutcome {
    /// The server's flight arrived, whatever its certificate was like.
    Passed,
    Failed(Failure),
    /// It ended before the hello was sent, at the connect or proxy step.
    NotSent(StepFailure),
    /// The probe ran out of something or was paused, so it says nothing about the path.
    LocalError,
}

impl<'a> Matrix<'a> {
    pub fn new(
        target: &'a Target,
        timeout: Duration,
        address: SocketAddr,
        log: &'a DialLog,
    ) -> Self {
        let entries: Vec<_> = log.iter().filter(|(dial, _)| dial.address == address).collect();
        let drawn = |is_good| {
            let draws = move |state: &State<Attempt>| {
                state
                    .observation()
                    .and_then(Attempt::certificate)
                    .is_some_and(|seen| seen.problem.is_none() == is_good)
            };
            entries.iter().filter(move |(_, state)| draws(state)).map(|(dial, _)| dial.hello)
        };
        let is_by_chance = drawn(false).any(|hello| drawn(true).any(|other| other == hello));
        let certificate_follows_hello = drawn(true).next().is_some() && !is_by_chance;
        let mut elsewhere = log.observations().filter(|(dial, _)| dial.address != address);
        Self {
            address,
            has_working_sibling: !target.is_localhost()
                && elsewhere.any(|(dial, it)| dial.purpose.is_counted() && it.got_through()),
            real: if target.tls {
                &[Some(Hello::CLASSICAL), Some(Hello::POST_QUANTUM)]
            } else {
                &[None]
            },
            timeout,
            target,
            is_behind_a_sidecar: sidecar::was_found(log, address),
            certificate_follows_hello,
            entries,
        }
    }

    pub fn dial(&self, hello: Option<Hello>, purpose: Purpose, attempt: u8) -> Dial {
        let is_first = purpose == Purpose::Baseline && hello == self.real[0];
        let request = self.target.request.is_some() && (hello.is_none() || is_first);
        Dial { request, attempt, ..Dial::new(self.address, hello, purpose) }
    }

    /// An experiment that is not repeated, and has a time limit of its own.
    pub fn once(&self, hello: Option<Hello>, purpose: Purpose, time_limit: Duration) -> Dial {
        Dial { attempt: 1, timeout: Some(time_limit), ..Dial::new(self.address, hello, purpose) }
    }

    /// The experiment that passes if a relay on the node answers for this address.
    pub fn first_hop(&self) -> Dial {
        self.once(None, Purpose::FirstHop, (self.timeout / 5).min(Duration::from_secs(1)))
    }

    /// Up to `count` more of the usual connections. Each waits for the last with its hello to pass,
    /// so that they make no queue at a slow server.
    pub fn samples(&self, count: u8) -> Vec<Dial> {
        let mut wanted: Vec<Dial> = Vec::new();
        for (number, &hello) in (1..=count).zip(self.real.iter().cycle()) {
            let last = wanted.iter().rfind(|dial| dial.hello == hello);
            if last.is_none_or(|dial| self.attempt(dial).is_some_and(|it| it.failure.is_none())) {
                wanted.push(self.dial(hello, Purpose::Sample, number));
            }
        }
        wanted
    }

    pub fn baseline(&self) -> impl Iterator<Item = Dial> {
        self.real.iter().map(|&hello| self.dial(hello, Purpose::Baseline, 0))
    }

    /// Those of the baseline that have ended.
    pub fn first_attempts(&self) -> impl Iterator<Item = &'a Attempt> {
        self.baseline().filter_map(|dial| self.attempt(&dial))
    }

    pub fn repeats(&self, hello: Option<Hello>) -> impl Iterator<Item = Dial> {
        (1..=REPEATS).map(move |attempt| self.dial(hello, Purpose::Compare, attempt))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a Dial, &'a State<Attempt>)> {
        self.entries.iter().copied()
    }

    pub fn state(&self, dial: &Dial) -> Option<&'a State<Attempt>> {
        self.entries.iter().find(|(known, _)| *known == dial).map(|(_, state)| *state)
    }

    pub fn attempt(&self, dial: &Dial) -> Option<&'a Attempt> {
        self.state(dial)?.observation()
    }

    /// Every attempt that has ended, also those made for a request or a segment size.
    pub fn all(&self) -> impl Iterator<Item = (&'a Dial, &'a Attempt)> {
        self.entries.iter().filter_map(|(dial, state)| Some((*dial, state.observation()?)))
    }

    pub fn made_for(&self, purpose: Purpose) -> impl Iterator<Item = &'a Attempt> {
        self.all().filter(move |(dial, _)| dial.purpose == purpose).map(|(_, attempt)| attempt)
    }

    /// The ended attempts with one hello that can be compared with each other.
    pub fn row(&self, hello: Option<Hello>) -> impl Iterator<Item = &'a Attempt> {
        self.states(hello).filter_map(State::observation)
    }

    pub fn outcomes(&self, hello: Option<Hello>) -> impl Iterator<Item = AttemptOutcome> {
        self.row(hello).map(|attempt| self.outcome(attempt))
    }

    pub fn outcome(&self, attempt: &Attempt) -> AttemptOutcome {
        let Some(failure) = &attempt.failure else { return AttemptOutcome::Passed };
        match failure.step {
            Step::Request => AttemptOutcome::Passed,
            _ if attempt.is_local_error() => AttemptOutcome::LocalError,
            Step::Resolve | Step::Connect | Step::Proxy => AttemptOutcome::NotSent(failure.clone()),
            // Unless it depends on the hello, a bad certificate is not the path's fault.
            Step::Certificate if !self.certificate_follows_hello => AttemptOutcome::Passed,
            Step::Handshake | Step::Certificate => AttemptOutcome::Failed(failure.cause.clone()),
        }
    }

    pub fn has_passed(&self, attempt: &Attempt) -> bool {
        self.outcome(attempt) == AttemptOutcome::Passed
    }

    /// The outcomes of the baseline, once it has ended.
    pub fn symptoms(&self) -> Option<Vec<AttemptOutcome>> {
        self.baseline()
            .map(|dial| self.attempt(&dial).map(|attempt| self.outcome(attempt)))
            .collect()
    }

    /// The furthest step at which the real hellos are late or fail: `Connect` or `Handshake`.
    /// A baseline that passes in the end has none, however late it was.
    pub fn failing_step(&self) -> Option<Step> {
        let samples = self.entries().filter(|(dial, _)| dial.purpose == Purpose::Sample);
        let baseline = self.baseline().filter_map(|dial| self.state(&dial));
        let usual = baseline.chain(samples.map(|(_, state)| state));
        let in_baseline = usual.filter_map(|state| self.failing_step_of(state)).max()?;
        let repeats = self.real.iter().flat_map(|&hello| self.states(hello));
        repeats.filter_map(|state| self.failing_step_of(state)).max().max(Some(in_baseline))
    }

    /// What a full segment held on the usual connections, or the most that any could.
    pub fn usual_segment(&self) -> u16 {
        self.row(self.real[0]).find_map(|attempt| attempt.mss).unwrap_or(u16::MAX)
    }

    /// Whether a certificate, a request or a `Date` is amiss, on a path that may be sound.
    pub fn has_bad_news(&self) -> bool {
        self.first_attempts().any(|attempt| {
            attempt.failure.is_some() || attempt.reply.as_deref().is_some_and(clock::is_off)
        })
    }

    fn states(&self, hello: Option<Hello>) -> impl Iterator<Item = &'a State<Attempt>> {
        let in_row = move |dial: &Dial| dial.hello == hello && dial.purpose.is_counted();
        self.entries.iter().filter(move |(dial, _)| in_row(dial)).map(|(_, state)| *state)
    }

    fn failing_step_of(&self, state: &State<Attempt>) -> Option<Step> {
        match state {
            State::Running | State::Stalled(Step::Request) => None,
            State::Stalled(Step::Handshake) => Some(Step::Handshake),
            State::Stalled(_) => Some(Step::Connect),
            State::Done(attempt) => match self.outcome(attempt) {
                AttemptOutcome::Passed => None,
                AttemptOutcome::Failed(_) => Some(Step::Handshake),
                AttemptOutcome::NotSent(_) | AttemptOutcome::LocalError => Some(Step::Connect),
            },
        }
    }
}

/// How often an attempt is made again where no odds are weighed.
pub const REPEATS: u8 = 3;
