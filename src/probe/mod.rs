//! One experiment to one observation. Nothing here judges or retries.

mod certificate;
mod chain;
mod deadline;
mod dial;
mod dns;
mod fetch;
mod greeting;
mod head;
mod hello;
mod hop;
mod http;
mod http2;
mod link;
mod proxy;
mod raw;

mod socket;
mod tls;
mod unusual;
mod verified;

pub use dial::{Progress, dial, dial_with};
pub use dns::{KeptSocket, ask};
pub use fetch::fetch;
pub use hello::warm_up;
pub use hop::probe_hop;

pub use socket::{SourcePort, route_to, source_for};

/// The parsers that read bytes from the network, for the fuzzers.
pub mod parse {
    pub use super::{
        chain::{Sent as Chain, describe as certificate},
        dns::parse_reply as dns_reply,
        greeting::other_protocol,
        head::parse as response_head,
        raw::parse_answer as server_answer,
    };
}
