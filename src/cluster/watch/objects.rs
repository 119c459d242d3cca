//! The API's objects, cut down to what is kept of them.

use std::net::{IpAddr, SocketAddr};

use k8s_openapi::api::core::v1::Node;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    cluster::node::node_object,
    model::{DnsPods, NodeObject},
};

/// A kind of object that can be watched.
pub(super) trait Object: DeserializeOwned {
    type Kept: Clone;

    /// `None` when the object is as good as absent.
    fn keep(self) -> Option<Self::Kept>;
}

impl Object for Node {
    type Kept = NodeObject;

    fn keep(self) -> Option<NodeObject> {
        Some(node_object(self))
    }
}

/// A Service that has an address and serves DNS.
#[derive(Clone)]
pub(super) struct DnsService {
    /// Never empty. The first is of the Service's primary family.
    pub addresses: Vec<SocketAddr>,
    port_name: Option<String>,
}

impl DnsService {
    /// The ready pods, each once although a dual-stack Service has slices of both families.
    pub fn pods_in(&self, slices: &[ReadyPods]) -> DnsPods {
        let mut pods = Vec::new();
        for slice in slices.iter().filter(|slice| !slice.addresses.is_empty()) {
            let port = slice.ports.iter().find(|port| port.name() == self.port_name.as_deref());
            // Pods whose port is not told must not read as no pods.
            let Some(port) = port.and_then(|port| port.port) else { return DnsPods::Unknown };
            pods.extend(slice.addresses.iter().map(|address| SocketAddr::new(*address, port)));
        }
        let is_primary = |pod: &SocketAddr| pod.is_ipv4() == self.addresses[0].is_ipv4();
        if pods.iter().any(is_primary) {
            pods.retain(is_primary);
        }
        pods.sort_unstable();
        pods.dedup();
        pods.truncate(MAX_PODS);
        DnsPods::Ready(pods)
    }
}

#[derive(Deserialize)]
pub(super) struct Service {
    spec: Option<ServiceSpec>,
}

#[derive(Deserialize)]
struct ServiceSpec {
    #[serde(rename = "clusterIP")]
    cluster_ip: Option<String>,
    #[serde(rename = "clusterIPs")]
    cluster_ips: Option<Vec<String>>,
    ports: Option<Vec<Port>>,
}

impl Object for Service {
    type Kept = DnsService;

    fn keep(self) -> Option<DnsService> {
        let spec = self.spec?;
        let ports = spec.ports?;
        let is_udp = |port: &&Port| port.protocol.as_deref() == Some("UDP");
        let is_usual = |port: &&Port| port.port == Some(53);
        let port = (ports.iter().filter(is_udp).find(is_usual))
            .or_else(|| ports.iter().find(is_usual))
            .or_else(|| ports.iter().find(is_udp))?;
        let texts = spec.cluster_ips.unwrap_or_else(|| spec.cluster_ip.into_iter().collect());
        // A headless Service has `None` for its address.
        let address = |text: &String| Some(SocketAddr::new(text.parse().ok()?, port.port?));
        let addresses: Vec<_> = texts.iter().filter_map(address).take(2).collect();
        let port_name = port.name().map(str::to_owned);
        (!addresses.is_empty()).then_some(DnsService { addresses, port_name })
    }
}

/// The ready endpoints of one slice.
#[derive(Clone)]
pub(super) struct ReadyPods {
    addresses: Vec<IpAddr>,
    ports: Vec<Port>,
}

/// Both lists are null when the Service has no pods.
#[derive(Deserialize)]
pub(super) struct EndpointSlice {
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<Port>>,
}

#[derive(Deserialize)]
struct Endpoint {
    addresses: Option<Vec<String>>,
    conditions: Option<Conditions>,
}

#[derive(Deserialize)]
struct Conditions {
    /// Unknown counts as ready, as it does for kube-proxy.
    ready: Option<bool>,
    terminating: Option<bool>,
}

impl Object for EndpointSlice {
    type Kept = ReadyPods;

    fn keep(self) -> Option<ReadyPods> {
        let ready_address = |endpoint: Endpoint| {
            let is_out = |it: Conditions| it.ready == Some(false) || it.terminating == Some(true);
            if endpoint.conditions.is_some_and(is_out) {
                return None;
            }
            endpoint.addresses?.first()?.parse().ok()
        };
        let endpoints = self.endpoints.into_iter().flatten();
        let addresses = endpoints.filter_map(ready_address).take(MAX_PODS).collect();
        Some(ReadyPods { addresses, ports: self.ports.unwrap_or_default() })
    }
}

#[derive(Clone, Deserialize)]
struct Port {
    name: Option<String>,
    port: Option<u16>,
    protocol: Option<String>,
}

impl Port {
    /// A Service leaves out the name of its only port, and a slice leaves it empty.
    fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }
}

const MAX_PODS: usize = 256;
