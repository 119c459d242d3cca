//! Finding the hop at which a packet dies: what to send, and what was seen.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use super::ClientHelloSpec;

/// An experiment: one connection, with a limit on how far one of its packets may travel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HopProbe {
    pub address: SocketAddr,
    pub packet: Packet,
    pub limit: HopLimit,
    /// Tells repeats apart.
    pub attempt: u8,
    pub time_limit: Duration,
}

/// The packet whose fate a [`HopProbe`] follows. Those before it travel as usual.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet {
    Syn,
    /// The rest of the hello is not sent, as its expiry could be taken for this segment's.
    FirstSegment(ClientHelloSpec),
    LastSegment(ClientHelloSpec),
    WholeHello(ClientHelloSpec),
}

/// A limit on the time to live, which IPv6 calls the hop limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HopLimit {
    /// The packet is sent with this one, so it expires at that hop.
    Outbound(u8),
    /// Answers that arrive with less are ignored.
    Inbound(u8),
}

/// The observation of a [`HopProbe`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HopReply {
    /// A router saw the packet expire. The kernel gives its address only for a SYN.
    Expired(Option<IpAddr>),
    /// A router said that the destination cannot be reached.
    Rejected(IpAddr),
    /// Whatever ends the TCP connection has the packet.
    Delivered,
    Reset,
    Silent,
    /// The packet was never sent, for this reason.
    Void(String),
}

/// What a trace found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub place: Result<Place, Unlocated>,
    pub reset: Option<ResetOrigin>,
}

/// Where a packet dies. One hop cannot be named: leaving one and entering the next look alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub lost: Lost,
    /// The last hop that it reached.
    pub after: Option<Hop>,
    /// The first hop that it provably did not reach, or the one that rejected it.
    pub before: Option<Hop>,
}

/// The packet that dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    Syn,
    /// A router or the endpoint turned it away, and so named itself.
    RejectedSyn,
    FirstSegment,
    LastSegment,
}

/// A router, or whatever answers for the endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    pub number: u8,
    pub address: Option<IpAddr>,
}

/// Why a trace names no hop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unlocated {
    /// The fault lies beyond the configured proxy.
    Proxy,
    /// A sidecar or a relay on the node, unless the server is on the same link.
    AnsweredAtFirstHop,
    /// The whole hello was acknowledged from this many hops away.
    Delivered(u8),
    NoRouterAnswers,
    /// The trace's own connections did not show the fault, or did not agree.
    Unsteady,
    /// Only so many traces are made at once.
    Busy,
    Impossible(String),
}

/// The time to live that was left in a reset, and in the answer to a SYN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResetOrigin {
    pub reset: u8,
    pub endpoint: u8,
}

impl ResetOrigin {
    /// How far away the sender was, if it began with 64, 128 or 255 as nearly all systems do.
    pub fn hops(left: u8) -> u8 {
        let initial = [64, 128].into_iter().find(|initial| left <= *initial).unwrap_or(u8::MAX);
        initial - left + 1
    }
}

impl From<Unlocated> for Trace {
    fn from(why: Unlocated) -> Self {
        Self { place: Err(why), reset: None }
    }
}
