//! What a diagnosis found, with its evidence as data. `report::wording` puts it into words.

mod clients;
mod dns;
mod node;
mod path;
mod reached;
mod service;

pub use self::dns::*;
pub use self::{
    clients::ClientsBlocked,
    node::NodeCause,
    path::*,
    reached::Reached,
    service::{CertificateFault, Miss, Presented, RequestFault, Requests, ServiceCause, Site},
};
use super::Code;

#[derive(Clone, Debug)]
pub enum Cause {
    Dns(Box<DnsCause>),
    Clients(ClientsBlocked),
    Node(NodeCause),
    Reached(Box<Reached>),
    Path(Box<PathFault>),
    Service(Box<ServiceCause>),
}

impl Cause {
    pub fn code(&self) -> Code {
        match self {
            Self::Clients(_) => Code::TlsClientBlocked,
            Self::Dns(cause) => cause.code(),
            Self::Node(cause) => cause.code(),
            Self::Reached(_) => Code::UnexpectedlyReachable,
            Self::Path(fault) => fault.cause.code(),
            Self::Service(cause) => cause.code(),
        }
    }
}
