//! Finds the last credential error in a container's log, and tells whether it has stopped.
//!
//! A log is text from a stranger. It is only ever matched, and of it one line is kept, masked.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Container, ContainerStateTerminated};

use super::{
    mask::excerpt,
    mechanism::Mechanism,
    signatures::{self, Sign},
    wiring::Subject,
    workload::{ContainerState, status_of},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogError {
    pub sign: Sign,
    /// Any mechanism of the cloud that it is about.
    pub cloud: Option<Mechanism>,
    /// Without what may be secret.
    pub line: String,
    pub age: Duration,
    pub timing: Timing,
    /// It appeared only in the first seconds of the container's run.
    pub is_at_start: bool,
    pub names_global_sts: bool,
    /// It is a refusal that is about none of the container's identities.
    pub is_foreign: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It goes on, or was the last thing that a failed container met.
    Current,
    Stopped,
}

impl LogError {
    /// Each log is as the API gives it with `timestamps`. `previous` is that of the run before.
    pub fn find(
        subject: &Subject<'_>,
        container: &Container,
        current: &str,
        previous: &str,
    ) -> Option<Self> {
        let status = status_of(subject.pod, &container.name)?;
        let state = status.state.clone().unwrap_or_default();
        let last = status.last_state.clone().unwrap_or_default().terminated;
        let run_of = |end: ContainerStateTerminated| Run {
            started: end.started_at.map(|time| time.0),
            ended: end.finished_at.map(|time| time.0),
        };
        // While a container waits for its restart, both logs are those of its last run.
        let this_run = match state.running {
            Some(running) => Run { started: running.started_at.map(|time| time.0), ended: None },
            None => run_of(state.terminated.or(last.clone())?),
        };
        let is_well = ContainerState::of(subject.pod, container, subject.now).is_none();
        let search = |log, run| search(subject, container, log, run, is_well);
        // A run that has ended may be the previous one by the time its log is read.
        let written = lines_of(previous).next_back().map(|(time, _)| time);
        let is_of_this_run = this_run.ended.is_some() && this_run.started <= written;
        let before = || search(previous, if is_of_this_run { this_run } else { run_of(last?) });
        match search(current, this_run) {
            Some(error) if error.timing == Timing::Stopped && !is_well => {
                before().filter(|it| it.timing == Timing::Current).or(Some(error))
            }
            found => found.or_else(before),
        }
    }
}

#[derive(Clone, Copy)]
struct Run {
    started: Option<Timestamp>,
    ended: Option<Timestamp>,
}

fn lines_of(log: &str) -> impl DoubleEndedIterator<Item = (Timestamp, &str)> + Clone {
    log.lines().filter_map(|line| {
        let (time, text) = line.split_once(' ')?;
        Some((time.parse().ok()?, &text[..text.floor_char_boundary(MAX_SEARCHED)]))
    })
}

fn search(
    subject: &Subject<'_>,
    container: &Container,
    log: &str,
    run: Run,
    is_well: bool,
) -> Option<LogError> {
    let mechanisms = subject.mechanisms(container);
    let token_path = mechanisms.iter().find_map(|it| Subject::token_path(*it, container));
    let lines = lines_of(log);
    let last_output = lines.clone().next_back()?.0;
    let matching = |mechanisms: &[Mechanism]| {
        let find =
            |(time, text)| Some((time, text, signatures::find(text, mechanisms, token_path)?));
        Vec::from_iter(lines.clone().filter_map(find))
    };
    let mut matches = matching(&mechanisms);
    // Libraries try several clouds in turn, so of another cloud's errors only a refusal matters.
    let is_foreign = matches.is_empty() && !mechanisms.is_empty();
    if is_foreign {
        matches = matching(&[]);
        matches.retain(|(.., found)| found.signature.sign.is_refusal());
    }
    // Another server's certificate error must not hide one that is surely about the identity.
    if matches.iter().any(|(.., found)| found.signature.sign != Sign::Untrusted) {
        matches.retain(|(.., found)| found.signature.sign != Sign::Untrusted);
    }

    let latest = matches.last()?.0;
    let together = matches.iter().filter(|(time, ..)| latest.duration_since(*time) <= ONE_ERROR);
    let (_, text, found) = together.clone().rev().min_by_key(|(.., found)| found.rank)?;
    let pauses = matches.windows(2).map(|pair| pair[1].0.duration_since(pair[0].0));
    // Errors come in bursts of retries, so the last pause may be one within a burst.
    let pauses = pauses.rev().filter(|pause| *pause > SignedDuration::from_millis(500));
    let pause = pauses.take(RECENT_PAUSES).max();
    let quiet = run.ended.unwrap_or(subject.now).duration_since(latest);
    let has_gone_on = last_output.duration_since(latest) > SignedDuration::from_millis(500);
    let enough = match (is_well, run.ended, has_gone_on) {
        (true, Some(_), _) => SignedDuration::MIN,
        (true, None, true) => QUIET_WHILE_WELL.max(pause.unwrap_or_default() * 3),
        (true, None, false) => QUIET_WHILE_SILENT.max(pause.unwrap_or_default() * 3),
        (false, _, true) => QUIET_WHILE_FAILING.max(pause.unwrap_or_default() * 3),
        (false, _, false) => SignedDuration::MAX,
    };
    Some(LogError {
        sign: found.signature.sign,
        cloud: found.signature.cloud.filter(|_| !is_foreign),
        line: excerpt(text, found.offset),
        age: subject.now.duration_since(latest).try_into().unwrap_or_default(),
        timing: if quiet > enough { Timing::Stopped } else { Timing::Current },
        is_at_start: run.started.is_some_and(|it| latest.duration_since(it) <= FIRST_SECONDS),
        names_global_sts: { together }.any(|(_, text, _)| text.contains("sts.amazonaws.com")),
        is_foreign,
    })
}

/// The lines of one traceback, or of one SDK's tries, come within this time.
const ONE_ERROR: SignedDuration = SignedDuration::from_secs(2);
/// An error has stopped after this long without it, or after three of its longest recent pauses.
const QUIET_WHILE_WELL: SignedDuration = SignedDuration::from_secs(5);
const QUIET_WHILE_FAILING: SignedDuration = SignedDuration::from_mins(1);
/// An application may log only its errors, so its silence takes long to mean success.
const QUIET_WHILE_SILENT: SignedDuration = SignedDuration::from_mins(10);
const FIRST_SECONDS: SignedDuration = SignedDuration::from_secs(30);
const RECENT_PAUSES: usize = 20;
const MAX_SEARCHED: usize = 8_192;
