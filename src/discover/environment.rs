//! Holds what a pod was given, as a plan needs it.

use std::sync::Arc;

use jiff::civil::Date;

use super::{Hosts, Trusts, Variables};
use crate::{cluster::watch::View, model::ResolvConf};

/// Everything outside the config that a plan depends on, at one moment.
#[derive(Clone)]
pub struct Environment {
    pub resolv_conf: ResolvConf,
    pub hosts: Arc<Hosts>,
    pub variables: Arc<Variables>,
    pub trusts: Arc<Trusts>,
    /// `None` when the API is not in use.
    pub cluster: Option<View>,
    pub today: Date,
}

impl Environment {
    /// Whether this is a pod. The kubelet sets the variable in every one.
    pub fn is_in_cluster(&self) -> bool {
        self.cluster.is_some() || self.variables.get("KUBERNETES_SERVICE_HOST").is_some()
    }
}
