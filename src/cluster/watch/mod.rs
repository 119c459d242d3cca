//! The agent's view of its own Node and of the cluster's DNS Service.

use std::net::SocketAddr;

use crate::model::{ApiProblem, DnsPods, NodeObject};

/// What the API has told so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub node: Option<NodeObject>,
    /// The first request for the Node has been neither answered nor given up.
    pub node_pending: bool,
    pub service_ips: Vec<SocketAddr>,
    pub pods: DnsPods,
    /// `None` until the API has been tried.
    pub problems: Option<Vec<ApiProblem>>,
}
