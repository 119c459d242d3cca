//! Spaces out connections that a server counts against the client, so that none gets it locked out.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Area, Attempt, Check, CheckStatus, Failure, Step, Target, Via, span};

/// Something that servers count, and lock a client out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Penalty {
    FailedLogin,
    /// A connection to SSH, MySQL or the like that ends before a login.
    AbortedSession,
}

impl Penalty {
    pub fn of(target: &Target, attempt: &Attempt) -> Option<Self> {
        let logs_in = matches!(&target.via, Via::Proxy(proxy) if proxy.credentials.is_some());
        let is_http = attempt.handshake.as_ref().is_some_and(|facts| facts.answered_in_http);
        match attempt.failure.as_ref().map(|failure| (failure.step, &failure.cause)) {
            Some((_, cause)) if logs_in && cause.is_about_credentials() => Some(Self::FailedLogin),
            Some((Step::Handshake, Failure::NotTls(_))) if !is_http => Some(Self::AbortedSession),
            _ => attempt.was_asked_to_log_in.then_some(Self::AbortedSession),
        }
    }

    fn longest_pause(self) -> Duration {
        match self {
            // Directories commonly forget a failed login after about this long.
            Self::FailedLogin => Duration::from_mins(15),
            // MySQL forgets nothing until a client of the same host logs in.
            Self::AbortedSession => Duration::from_hours(24),
        }
    }
}

/// The wait after a connection that carried a penalty.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    penalty: Penalty,
    length: Duration,
    until: Timestamp,
}

impl Pause {
    /// The first has no length, as a second connection must rule out a blip. Each after it is longer.
    pub fn after(previous: Option<Self>, penalty: Penalty, now: Timestamp) -> Self {
        let grown = |it: Self| (it.length * GROWTH).clamp(SHORTEST, penalty.longest_pause());
        let length = previous.map_or(Duration::ZERO, grown);
        Self { penalty, length, until: now.saturating_add(length).unwrap_or(now) }
    }

    pub fn is_over(&self, now: Timestamp) -> bool {
        self.until <= now
    }

    /// Tells the reader why connections are being held back.
    pub fn line(&self, target: &Target, now: Timestamp) -> Check {
        let why = match self.penalty {
            Penalty::FailedLogin => "a proxy may lock an account after failed logins",
            Penalty::AbortedSession => "this server may ban a host that connects and never logs in",
        };
        let left = self.until.duration_since(now).max(SignedDuration::ZERO).unsigned_abs();
        let detail = format!("none is made for {}, because {why}", span(left));
        Check::new(Area::Endpoint, "next connection", CheckStatus::Skipped, detail)
            .about(&target.name)
    }
}

const SHORTEST: Duration = Duration::from_secs(4);
const GROWTH: u32 = 4;
