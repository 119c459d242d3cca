//! Causes that show once an endpoint has answered: in its certificate, its reply or its `Date`.

use std::{fmt, net::SocketAddr, time::Duration};

use jiff::{SignedDuration, Timestamp};

use crate::model::{
    Certificate, CertificateProblem, Code, Failure, GatewayError, Host, HttpReply,
    ServiceSignature, StrictnessViolation, Target, span,
};

#[derive(Clone, Debug)]
pub enum ServiceCause {
    Certificate(Presented, CertificateFault),
    Request(Requests, RequestFault),
    ClockSkew {
        /// Negative if the node is behind.
        ahead: SignedDuration,
        /// Each with the name of its target.
        replies: Vec<(String, HttpReply)>,
    },
}

impl ServiceCause {
    pub fn code(&self) -> Code {
        match self {
            Self::Certificate(_, fault) => match fault {
                CertificateFault::Refused { problem, .. } => match problem {
                    CertificateProblem::Untrusted { .. } => Code::TlsUntrustedCertificate,
                    CertificateProblem::WrongName => Code::TlsNameMismatch,
                    CertificateProblem::Expired(_) | CertificateProblem::NotYetValid(_) => {
                        Code::TlsCertificateExpired
                    }
                },
                CertificateFault::OfGateway { .. } => Code::HttpIntercepted,
                CertificateFault::Expiring { .. } => Code::TlsCertificateExpiring,
                CertificateFault::Lax(_) => Code::TlsStrictClientsRefuse,
            },
            Self::Request(requests, fault) => match fault {
                RequestFault::Fails { .. } if requests.failed < requests.total => {
                    Code::IntermittentFailure
                }
                RequestFault::Fails { .. } => Code::HttpFailed,
                RequestFault::Intercepted { .. } => Code::HttpIntercepted,
                RequestFault::BlackHole { .. } => Code::PathMtuBlackHole,
                RequestFault::HopLimit { .. } => Code::ImdsHopLimit,
            },
            Self::ClockSkew { .. } => Code::ClockSkew,
        }
    }
}

/// An endpoint, and the address at which it was tried.
#[derive(Clone, Debug)]
pub struct Site {
    pub host: Host,
    pub port: u16,
    pub address: SocketAddr,
}

impl Site {
    pub fn new(target: &Target, address: SocketAddr) -> Self {
        Self { host: target.host.clone(), port: target.port, address }
    }
}

/// `host:port`.
impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// A certificate, and where it was seen.
#[derive(Clone, Debug)]
pub struct Presented {
    pub site: Site,
    pub certificate: Certificate,
    /// The handshakes that drew a certificate, and how many of them a bad one.
    pub handshakes: usize,
    pub bad: usize,
}

#[derive(Clone, Debug)]
pub enum CertificateFault {
    Refused {
        problem: CertificateProblem,
        now: Timestamp,
        /// Where the trusted roots came from.
        roots: String,
        /// What the server says to a bare `HEAD /`.
        status: Option<u16>,
    },
    /// It was refused, and all that is behind it is a gateway's error page.
    OfGateway {
        status: u16,
        error: GatewayError,
    },
    Expiring {
        left: Duration,
    },
    Lax(Vec<StrictnessViolation>),
}

/// The attempts at one request.
#[derive(Clone, Debug)]
pub struct Requests {
    pub site: Site,
    /// The method and the path, without the query.
    pub name: String,
    pub failed: usize,
    pub total: usize,
}

#[derive(Clone, Debug)]
pub enum RequestFault {
    Fails {
        miss: Miss,
        /// The server hung up after it had asked for a client certificate.
        may_want_certificate: bool,
    },
    Intercepted {
        reply: HttpReply,
        mark: Option<&'static ServiceSignature>,
    },
    /// The answer is lost in full-size segments, and arrives in small ones.
    BlackHole {
        head_arrives: bool,
        /// The request itself fits a small segment, so it is not what was lost.
        is_inbound: bool,
        passed_in_small_segments: usize,
        segment_size: Option<u16>,
    },
    /// The token request meets silence, while this many plain ones were answered.
    HopLimit {
        answered: usize,
    },
}

/// What a request got in place of the answer that it wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    Silence(Duration),
    Broken(Failure),
    Status { status: u16, expected: String },
}

impl fmt::Display for Miss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silence(waited) => write!(formatter, "no answer in {}", span(*waited)),
            Self::Broken(failure) => failure.fmt(formatter),
            Self::Status { status, expected } => {
                write!(formatter, "status {status} instead of {expected}")
            }
        }
    }
}
