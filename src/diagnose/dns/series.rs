//! One question, asked again if the first attempt is slow or fails.

use super::DnsLog;
use crate::model::{Answer, Failure, Query, Question, Rcode, Reply, State, span};

pub struct Series<'a> {
    pub question: Question,
    /// By attempt.
    states: Vec<Option<&'a State<Answer>>>,
}

impl<'a> Series<'a> {
    pub fn new(question: Question, log: &'a DnsLog) -> Self {
        let mut states = vec![None; ATTEMPTS.into()];
        for (query, state) in log.iter().filter(|(query, _)| query.question == question) {
            if let Some(slot) = states.get_mut(usize::from(query.attempt)) {
                *slot = Some(state);
            }
        }
        let mut series = Self { question, states };
        // Repeats that only a stall set off prove nothing once the first attempt is answered.
        if series.first().and_then(usable).is_some() {
            series.states.truncate(1);
        }
        series
    }

    /// The first attempt, and the repeats if it is in trouble.
    pub fn wanted(&self) -> impl Iterator<Item = Query> {
        self.queries(0..if self.is_troubled() { ATTEMPTS } else { 1 })
    }

    /// The repeats alone, for a question that is itself a follow-up.
    pub fn repeats(&self) -> impl Iterator<Item = Query> {
        self.queries(1..ATTEMPTS)
    }

    pub fn is_troubled(&self) -> bool {
        match self.states[0] {
            Some(State::Stalled(_)) => true,
            Some(State::Done(answer)) => usable(answer).is_none(),
            Some(State::Running) | None => false,
        }
    }

    /// Whether the first attempt has ended or stalled.
    pub fn is_settled(&self) -> bool {
        !matches!(self.states[0], Some(State::Running) | None)
    }

    pub fn is_over(&self) -> bool {
        self.answers().count() == self.states.len()
    }

    pub fn tries(&self) -> usize {
        self.answers().count()
    }

    pub fn first(&self) -> Option<&'a Answer> {
        self.states[0]?.observation()
    }

    /// A reply that says what the name is, or that it is not.
    pub fn reply(&self) -> Option<&'a Reply> {
        self.answers().find_map(usable)
    }

    /// Whether anything came back, if only an error code.
    pub fn got_any_reply(&self) -> bool {
        self.answers().any(|answer| answer.outcome.is_ok())
    }

    /// Whether the probe's own limits left too few attempts to believe a failure.
    pub fn is_void(&self) -> bool {
        self.reply().is_none() && self.measured().count() < 2
    }

    /// Attempts that failed although another was answered.
    pub fn losses(&self) -> usize {
        match self.reply() {
            Some(_) => self.measured().filter(|answer| usable(answer).is_none()).count(),
            None => 0,
        }
    }

    /// What happened, such as `NXDOMAIN` or `no answer in 5.0 s (4 tries)`.
    pub fn describe(&self) -> String {
        let tries = self.tries();
        let telling = self.answers().max_by_key(|answer| match &answer.outcome {
            Ok(_) if usable(answer).is_some() => 4,
            Ok(_) => 3,
            Err(Failure::Local(_)) => 0,
            Err(Failure::Timeout) => 1,
            Err(_) => 2,
        });
        let outcome = match telling.map(|answer| (&answer.outcome, answer.duration)) {
            None => return "not asked".to_owned(),
            Some((Ok(reply), _)) if reply.truncated => "truncated".to_owned(),
            Some((Ok(reply), _)) if !reply.addresses.is_empty() => "answered".to_owned(),
            Some((Ok(reply), _)) if reply.rcode == Rcode::NoError => "empty NOERROR".to_owned(),
            Some((Ok(reply), _)) => reply.rcode.to_string(),
            Some((Err(Failure::Timeout), waited)) => format!("no answer in {}", span(waited)),
            Some((Err(Failure::Refused), _)) => "port closed".to_owned(),
            Some((Err(failure), _)) => failure.to_string(),
        };
        match (self.losses(), self.reply()) {
            (0, Some(_)) => outcome,
            (0, None) => format!("{outcome} ({tries} tries)"),
            (lost, _) => format!("{outcome} ({lost} of {tries} tries failed)"),
        }
    }

    fn queries(&self, attempts: std::ops::Range<u8>) -> impl Iterator<Item = Query> {
        attempts.map(|attempt| Query { question: self.question.clone(), attempt })
    }

    fn answers(&self) -> impl Iterator<Item = &'a Answer> {
        self.states.iter().filter_map(|state| (*state)?.observation())
    }

    fn measured(&self) -> impl Iterator<Item = &'a Answer> {
        self.answers().filter(|answer| !answer.is_void())
    }
}

pub fn usable(answer: &Answer) -> Option<&Reply> {
    answer
        .outcome
        .as_ref()
        .ok()
        .filter(|reply| matches!(reply.rcode, Rcode::NoError | Rcode::NxDomain))
}

/// With a third of all queries lost, about one question in a hundred loses them all.
const ATTEMPTS: u8 = 4;
