//! The request of a URL target: when to send it again, and what its outcome means.

use std::{net::SocketAddr, time::Duration};

use super::matrix::Matrix;
use crate::{
    diagnose::{
        Verdict,
        chance::{AGAINST_A_SOUND_PATH, Controls},
        clock,
        pause::Penalty,
    },
    model::{
        Area, Attempt, Cause, Check, CheckStatus, Dial, Failure, Finding, Hello, HttpReply, Level,
        Miss, Purpose, Request, RequestFault, Requests, ServiceCause, Site, State, Step, Subject,
        Target, Topic,
    },
};

pub fn follow_ups(target: &Target, matrix: &Matrix<'_>) -> Vec<Dial> {
    // Redis and its like take a request for an attack.
    let may_speak_http = target.request.is_some() || target.port % 1_000 == 443;
    let mut wanted =
        if may_speak_http { super::certificate::follow_ups(matrix) } else { Vec::new() };
    let (Some(request), Some(first)) = (&target.request, carrier(matrix)) else { return wanted };
    if first.purpose != Purpose::Baseline {
        wanted.push(first);
    }
    let Some(attempt) = matrix.attempt(&first) else { return wanted };
    let repeats = |purpose| (1..=REPEATS).map(move |number| repeat(first, purpose, number));

    if attempt.failure_at(Step::Request).is_some() && Penalty::of(target, attempt).is_none() {
        wanted.extend(repeats(Purpose::Request));
    }
    if is_lost(attempt) {
        wanted.extend(against_a_black_hole(matrix, first));
    }
    if let Some(reply) = attempt.reply.as_deref() {
        wanted.extend(clock::second_reply(reply, repeat(first, Purpose::Request, 1)));
    }
    if request.token.is_some() && attempt.reply.is_some() {
        let token = repeat(first, Purpose::Token, 0);
        wanted.push(token);
        if matrix.attempt(&token).is_some_and(|attempt| attempt.failure.is_some()) {
            wanted.extend(repeats(Purpose::Token).chain(repeats(Purpose::Request)));
        }
    }
    wanted
}

/// Returns the addresses at fault.
pub fn judge(target: &Target, matrices: &[Matrix<'_>], verdict: &mut Verdict) -> Vec<SocketAddr> {
    let mut at_fault = Vec::new();
    let Some(request) = &target.request else { return at_fault };
    let mut was_sent = false;
    for matrix in matrices {
        let plain = Series::of(request, matrix, PLAIN);
        let token = request.token.as_ref().map(|it| Series::of(it, matrix, &[Purpose::Token]));
        let token = token.map(|token| (token.hop_limit(&plain), token));
        let small = Series::of(request, matrix, &[Purpose::SmallSegments]);
        for (proven, series) in [(plain.black_hole(&small), plain)].into_iter().chain(token) {
            let Some((first, outcome)) = series.tries.first() else { continue };
            was_sent = true;
            verdict.judge(Subject::of(&target.name, Topic::Request));
            let fault = proven.or_else(|| series.fault());
            let status = if fault.is_some() { CheckStatus::Failure } else { CheckStatus::Ok };
            let detail = format!("{}, {}", matrix.address, outcome.detail(series.request));
            line(target, series.request, status, &detail, first.timings.request, verdict);
            if let Some(fault) = fault {
                verdict.name(series.diagnosed(target, matrix.address, fault));
                at_fault.push(matrix.address);
            }
        }
    }
    if !was_sent {
        let mut attempts = matrices.iter().flat_map(Matrix::all);
        let was_turned_away = attempts.any(|(dial, attempt)| {
            dial.request && PLAIN.contains(&dial.purpose) && attempt.failure.is_none()
        });
        let why = match was_turned_away {
            true => "the server asked for a client certificate, and hung up without one",
            false => "no connection could carry it",
        };
        line(target, request, CheckStatus::Skipped, why, None, verdict);
    }
    at_fault
}

/// Whether the reply that `dial` drew is one that passes.
pub fn is_served(target: &Target, dial: &Dial, attempt: &Attempt) -> bool {
    let bare = Request::default();
    let request = match dial.purpose {
        Purpose::Identify => None,
        Purpose::Token => target.request.as_ref().and_then(|request| request.token.as_deref()),
        _ => target.request.as_ref(),
    };
    matches!(RequestOutcome::of(request.unwrap_or(&bare), attempt), Some(RequestOutcome::Served(_)))
}

/// The classical connection carries the request, unless only the other one gets through.
fn carrier(matrix: &Matrix<'_>) -> Option<Dial> {
    let first = matrix.baseline().next()?;
    if first.hello.is_none() || matrix.attempt(&first).is_none_or(Attempt::got_through) {
        return Some(first);
    }
    let got_through = |dial: &Dial| matrix.attempt(dial).is_some_and(Attempt::got_through);
    Some(repeat(matrix.baseline().find(got_through)?, Purpose::Request, 0))
}

fn repeat(dial: Dial, purpose: Purpose, attempt: u8) -> Dial {
    Dial { request: true, purpose, attempt, ..dial }
}

/// One request in small segments; and for as long as only those pass, more of both kinds.
fn against_a_black_hole(matrix: &Matrix<'_>, first: Dial) -> Vec<Dial> {
    let small = |number| repeat(first, Purpose::SmallSegments, number);
    let plain = |number| repeat(first, Purpose::Request, number);
    let has_arrived = |dial| matrix.attempt(&dial).is_some_and(is_whole);
    let mut wanted = vec![small(0)];
    if has_arrived(small(0)) {
        wanted.push(plain(1));
        let hangs = match matrix.state(&plain(1)) {
            Some(State::Stalled(step)) => *step == Step::Request,
            Some(State::Done(attempt)) => is_lost(attempt),
            Some(State::Running) | None => false,
        };
        if hangs {
            wanted.extend((2..PROOF).map(plain).chain((1..PROOF).map(small)));
        }
    }
    wanted
}

fn is_lost(attempt: &Attempt) -> bool {
    attempt.failure_at(Step::Request) == Some(&Failure::Timeout)
        || attempt.reply.as_deref().is_some_and(|reply| reply.body_stalled)
}

fn is_whole(attempt: &Attempt) -> bool {
    attempt.reply.as_deref().is_some_and(|reply| !reply.body_stalled)
}

fn line(
    target: &Target,
    request: &Request,
    status: CheckStatus,
    detail: &str,
    took: Option<Duration>,
    verdict: &mut Verdict,
) {
    let check = Check::new(Area::Endpoint, request.name(), status, detail);
    verdict.line(check.about(&target.name).took(took), &[Topic::Request, Topic::Path]);
}

/// The attempts that sent one request to one address in one way, the first first.
struct Series<'a> {
    request: &'a Request,
    tries: Vec<(&'a Attempt, RequestOutcome<'a>)>,
}

impl<'a> Series<'a> {
    fn of(request: &'a Request, matrix: &Matrix<'a>, purposes: &[Purpose]) -> Self {
        let attempts = matrix.all().filter(|(dial, _)| purposes.contains(&dial.purpose));
        let tries = attempts.filter_map(|(_, it)| Some((it, RequestOutcome::of(request, it)?)));
        Self { request, tries: tries.collect() }
    }

    fn all(&self, holds: fn(&Attempt) -> bool) -> bool {
        self.tries.iter().all(|(attempt, _)| holds(attempt))
    }

    fn black_hole(&self, small: &Self) -> Option<RequestFault> {
        let (first, _) = self.tries.first()?;
        let controls = Controls { passed: small.tries.len(), lost: 0 };
        let is_enough = controls.rule_out_chance(self.tries.len(), AGAINST_A_SOUND_PATH);
        (is_enough && self.all(is_lost) && small.all(is_whole)).then(|| {
            let is_short = self.request.path_and_query.len() < (Hello::SMALL_SEGMENT / 2).into();
            RequestFault::BlackHole {
                head_arrives: first.reply.is_some(),
                is_inbound: first.reply.is_some() || is_short,
                passed_in_small_segments: small.tries.len(),
                segment_size: first.mss,
            }
        })
    }

    fn hop_limit(&self, plain: &Self) -> Option<RequestFault> {
        let is_enough = self.tries.len().min(plain.tries.len()) > REPEATS.into();
        (is_enough && self.all(is_lost) && plain.all(is_whole))
            .then_some(RequestFault::HopLimit { answered: plain.tries.len() })
    }

    /// The first attempt decides, as it would for a workload. The others tell how steady that is.
    fn fault(&self) -> Option<RequestFault> {
        let (first, outcome) = self.tries.first()?;
        match outcome {
            RequestOutcome::Served(_) => None,
            RequestOutcome::Intercepted(reply) => {
                Some(RequestFault::Intercepted { reply: (*reply).clone(), mark: self.request.mark })
            }
            RequestOutcome::Missed(miss) => {
                let asked = first.handshake.as_ref().is_some_and(|it| it.wants_client_certificate);
                let hung_up = matches!(miss, Miss::Broken(Failure::Closed | Failure::Reset));
                let may_want_certificate = asked && hung_up;
                Some(RequestFault::Fails { miss: miss.clone(), may_want_certificate })
            }
        }
    }

    fn diagnosed(&self, target: &Target, address: SocketAddr, fault: RequestFault) -> Finding {
        // Where nobody has said what the answer must be, these two may be the service's own ways.
        let is_in_doubt = self.request.expected_status.is_empty()
            && match &fault {
                RequestFault::Intercepted { mark, .. } => !mark.is_some_and(|it| it.is_confirmed),
                RequestFault::Fails { may_want_certificate, .. } => *may_want_certificate,
                RequestFault::BlackHole { .. } | RequestFault::HopLimit { .. } => false,
            };
        let has_failed = |(attempt, outcome): &&(&Attempt, RequestOutcome<'_>)| {
            is_lost(attempt) || !matches!(outcome, RequestOutcome::Served(_))
        };
        let requests = Requests {
            site: Site::new(target, address),
            name: self.request.name(),
            failed: self.tries.iter().filter(has_failed).count(),
            total: self.tries.len(),
        };
        let cause = Cause::Service(Box::new(ServiceCause::Request(requests, fault)));
        let diagnosed = Finding::new(cause).about(&target.name);
        if is_in_doubt { diagnosed.at_level(Level::Warning) } else { diagnosed }
    }
}

/// What became of one request.
enum RequestOutcome<'a> {
    Served(&'a HttpReply),
    Intercepted(&'a HttpReply),
    Missed(Miss),
}

impl<'a> RequestOutcome<'a> {
    /// `None` if no request was sent, or the attempt proves nothing.
    fn of(request: &Request, attempt: &'a Attempt) -> Option<Self> {
        let Some(reply) = attempt.reply.as_deref() else {
            let failure =
                attempt.failure_at(Step::Request).filter(|_| !attempt.is_local_error())?;
            return Some(Self::Missed(match failure {
                Failure::Timeout => Miss::Silence(attempt.timings.request.unwrap_or_default()),
                other => Miss::Broken(other.clone()),
            }));
        };
        let is_foreign = reply.sender.gateway_error.is_some()
            || request.mark.is_some_and(|mark| !mark.is_on(reply));
        Some(match request.expectation() {
            _ if request.expected_status.contains(&reply.status) => Self::Served(reply),
            _ if is_foreign => Self::Intercepted(reply),
            Some(expected) => Self::Missed(Miss::Status { status: reply.status, expected }),
            None => Self::Served(reply),
        })
    }

    fn detail(&self, request: &Request) -> String {
        match self {
            Self::Served(reply) if reply.body_stalled => {
                format!("status {}, and no body so far", reply.status)
            }
            Self::Served(reply) if request.mark.is_some() => {
                format!("status {}, from the service", reply.status)
            }
            Self::Served(reply) => format!("status {}", reply.status),
            Self::Intercepted(reply) => format!("status {}, from something else", reply.status),
            Self::Missed(miss) => miss.to_string(),
        }
    }
}

/// The purposes for which the target's own request is sent as a workload would send it.
const PLAIN: &[Purpose] = &[Purpose::Baseline, Purpose::Compare, Purpose::Request];
const REPEATS: u8 = 3;
/// Requests of each size. It is the least that rules out chance when all go as a black hole has them.
const PROOF: u8 = 6;
