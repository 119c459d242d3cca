//! A workload's pod, cut down to what shapes its view of the network.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, PodOS};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Filter, Kind, Namespace, Requirement};

/// Not `Debug`, because a variable may hold a password.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub node_name: String,
    pub node_selector: BTreeMap<String, String>,
    pub os: PodOS,
    pub host_network: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub share_process_namespace: bool,
    pub dns_policy: String,
    pub dns_config: DnsConfig,
    pub host_aliases: Vec<HostAlias>,
    pub security_context: Identity,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub ephemeral_containers: Vec<Container>,
    pub volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DnsConfig {
    pub nameservers: Vec<String>,
    pub searches: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HostAlias {
    pub hostnames: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Identity {
    pub run_as_user: Option<u32>,
    pub run_as_group: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Container {
    pub name: String,
    pub env: Vec<Variable>,
    pub env_from: Vec<Value>,
    pub volume_mounts: Vec<Mount>,
    pub security_context: Identity,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_from: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mount {
    pub name: String,
    pub mount_path: String,
    pub sub_path: String,
    pub sub_path_expr: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Volume {
    pub name: String,
    pub config_map: Option<Value>,
    pub secret: Option<Value>,
    pub projected: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub phase: String,
    pub start_time: Option<Timestamp>,
    /// `None` until the pod has a network.
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
    pub container_statuses: Vec<Value>,
    pub init_container_statuses: Vec<Value>,
}

/// A NetworkPolicy that limits egress.
pub struct NetworkPolicy {
    pub name: String,
    /// What a pod's labels must meet for it to apply.
    pub selector: Vec<Requirement>,
}

impl Namespace {
    /// The bounds of all its LimitRanges.
    pub async fn limit_ranges(&self) -> Result<Vec<LimitRangeItem>, Error> {
        let filter = Filter { namespace: Some(&self.name), ..Filter::default() };
        let bounds = |range: LimitRange| Some(range.spec?.limits);
        Ok(self.cluster.list(Kind::LIMIT_RANGE, filter, bounds).await?.items.concat())
    }

    pub async fn egress_policies(&self) -> Result<Vec<NetworkPolicy>, Error> {
        let cut_down = |policy: Value| {
            let spec = &policy["spec"];
            spec["policyTypes"].as_array()?.iter().find(|kind| *kind == "Egress")?;
            let pods = &spec["podSelector"];
            let mut selector = Vec::deserialize(&pods["matchExpressions"]).unwrap_or_default();
            for (key, value) in pods["matchLabels"].as_object().into_iter().flatten() {
                let values = Vec::from_iter(value.as_str().map(str::to_owned));
                selector.push(Requirement { key: key.clone(), operator: "In".to_owned(), values });
            }
            Some(NetworkPolicy { name: policy["metadata"]["name"].as_str()?.to_owned(), selector })
        };
        let filter = Filter { namespace: Some(&self.name), ..Filter::default() };
        Ok(self.cluster.list(Kind::NETWORK_POLICY, filter, cut_down).await?.items)
    }
}
