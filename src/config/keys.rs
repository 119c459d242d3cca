//! Every key of the config file. A key's comment is also its description in the JSON Schema.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use super::{
    Endpoint, MAX_TARGETS, Partition, Pin, Preset, Provider, ProxyChoice, ServiceIp, ServiceName,
    format::{Boolean, Format, Key, List, OneOrMore, Section, section},
    values::{
        ADDRESS, API_SERVER, CODE, DOMAIN, DURATION, ENDPOINT, INTERVAL, LABEL_KEY, LEVEL, NAME,
        OverrideFormat, PARTITION, PATH, PIN, PRESET, PROVIDER, PROXY, PresetEndpoints, REGION,
        SERVER, SERVICE_NAME, STATUS, ServiceIpFormat, TARGET_NAME, TIMEOUT, TargetFormat,
    },
};
use crate::model::{Code, Level, Override};

section! {
    /// What the operator asked for, by file and by flag.
    #[derive(Clone, Debug)]
    pub struct Config in CONFIG {
        /// The time between the agent's rounds.
        "interval" as INTERVAL => interval: Duration,
        /// The deadline of each step of a check.
        "timeout" as TIMEOUT => timeout: Duration,
        /// Certificates to trust for every target, besides the system's.
        "caFile" as OneOrMore(List(PATH, 16)) => ca_files: Vec<PathBuf>,
        /// Addresses to use in place of a lookup, as curl's `--resolve`.
        "resolve" as List(PIN, 1_000) => pins: Vec<Pin>,
        /// Which cloud's endpoints to check.
        "cloud" as CLOUD => cloud: CloudConfig,
        /// Endpoints to check besides the cloud's own.
        "targets" as List(TargetFormat, MAX_TARGETS) => targets: Vec<TargetConfig>,
        /// The cluster's DNS.
        "dns" as DNS => dns: DnsConfig,
        /// What is expected of the Node.
        "node" as NODE => node: NodeConfig,
        /// How the agent reaches the Kubernetes API.
        "kubernetes" as KUBERNETES => kubernetes: KubernetesConfig,
        /// Other levels for faults that are known and accepted.
        "overrides" as List(OverrideFormat, 1_000) => overrides: Vec<Override>,
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(60),
            timeout: Duration::from_secs(5),
            ca_files: Vec::new(),
            pins: Vec::new(),
            cloud: CloudConfig::default(),
            targets: Vec::new(),
            dns: DnsConfig::default(),
            node: NodeConfig::default(),
            kubernetes: KubernetesConfig::default(),
            overrides: Vec::new(),
        }
    }
}

section! {
    /// The `cloud` section.
    #[derive(Clone, Debug, Default)]
    pub struct CloudConfig in CLOUD {
        /// The cloud. `auto` picks it from the Node and from the SDKs' variables.
        "provider" as PROVIDER => provider: Provider,
        /// The region, in place of the Node's and the variables'.
        "region" as REGION => region: Option<String>,
        /// The AWS partition or Azure cloud, in place of the region's.
        "partition" as PARTITION => partition: Option<Partition>,
        /// Whether to use AWS's FIPS endpoints.
        "fips" as Boolean => fips: Option<bool>,
        /// Whether to use AWS's dual-stack endpoints.
        "dualStack" as Boolean => dual_stack: Option<bool>,
        /// Presets to check besides the cloud's default ones.
        "enable" as List(PRESET, 32) => enable: Vec<Preset>,
        /// Presets not to check.
        "disable" as List(PRESET, 32) => disable: Vec<Preset>,
        /// Another host or URL for a preset.
        "endpoints" as PresetEndpoints => endpoints: BTreeMap<Preset, Endpoint>,
        ..
        /// `--cloud` was given, be it only as `auto`.
        provider_flag: bool,
    }
}

/// One item of `targets`, or one target on the command line.
#[derive(Clone, Debug)]
pub struct TargetConfig {
    pub name: String,
    pub endpoint: Endpoint,
    pub ca_file: Option<PathBuf>,
    /// `None` leaves the choice to the proxy variables.
    pub proxy: Option<ProxyChoice>,
    pub expected_status: Option<u16>,
    pub from_flag: bool,
}

impl From<Endpoint> for TargetConfig {
    fn from(endpoint: Endpoint) -> Self {
        Self {
            name: endpoint.to_string(),
            endpoint,
            ca_file: None,
            proxy: None,
            expected_status: None,
            from_flag: false,
        }
    }
}

section! {
    #[derive(Default)]
    pub(super) struct TargetKeys in TARGET {
        /// Its name in findings and metrics. By default, the host and any unusual port.
        "name" as TARGET_NAME => name: Option<String>,
        /// A host, host:port or URL. A URL adds one GET.
        "endpoint" as ENDPOINT => endpoint: Option<Endpoint>,
        /// Certificates to trust for this target alone.
        "caFile" as PATH => ca_file: Option<PathBuf>,
        /// `none` or a proxy's URL, in place of the proxy variables.
        "proxy" as PROXY => proxy: Option<ProxyChoice>,
        /// The HTTP status that a URL must answer with. By default, any.
        "expectedStatus" as STATUS => expected_status: Option<u16>,
    }
}

section! {
    /// The `dns` section.
    #[derive(Clone, Debug, Default)]
    pub struct DnsConfig in DNS {
        /// The address of the DNS Service: `auto`, `none`, an address or a list.
        "serviceIP" as ServiceIpFormat => service_ip: ServiceIp,
        /// The DNS Service as NAMESPACE/NAME, where it has none of the usual names.
        "service" as SERVICE_NAME => service: Option<ServiceName>,
        /// The cluster domain. `auto` takes it from the search list.
        "clusterDomain" as DOMAIN => cluster_domain: Option<String>,
        /// Name servers to use in place of those in resolv.conf.
        "nameservers" as List(SERVER, MAX_SERVERS) => nameservers: Vec<SocketAddr>,
        /// Addresses of DNS pods, until the API tells them.
        "pods" as List(SERVER, MAX_PODS) => pods: Vec<SocketAddr>,
        /// Extra names that must resolve.
        "names" as List(NAME, MAX_NAMES) => names: Vec<String>,
        /// Addresses of node-local DNS caches that are not link-local.
        "localCaches" as List(ADDRESS, MAX_SERVERS) => local_caches: Vec<IpAddr>,
        ..
        /// `--resolv-conf`.
        resolv_conf: Option<PathBuf>,
    }
}

section! {
    /// The `node` section.
    #[derive(Clone, Debug)]
    pub struct NodeConfig in NODE {
        /// Keys of labels that the Node must have.
        "requiredLabels" as List(LABEL_KEY, 64) => required_labels: Vec<String>,
        /// How long a new Node may lack its providerID and labels.
        "grace" as DURATION => grace: Duration,
        /// The label that names the Node's pool, in place of the provisioner's.
        "poolLabel" as LABEL_KEY => pool_label: Option<String>,
        ..
        /// `--node-name`.
        name: Option<String>,
        /// `--host-network`.
        host_network: bool,
    }
}

impl Default for NodeConfig {
    fn default() -> Self {
        Self {
            required_labels: Vec::new(),
            grace: Duration::from_mins(5),
            pool_label: None,
            name: None,
            host_network: false,
        }
    }
}

section! {
    /// The `kubernetes` section.
    #[derive(Clone, Debug)]
    pub struct KubernetesConfig in KUBERNETES {
        /// The API server's own address, in place of the `kubernetes` Service.
        "apiServer" as API_SERVER => api_server: Option<Endpoint>,
        /// The directory with the service account's `token` and `ca.crt`.
        "tokenDir" as PATH => token_dir: PathBuf,
        ..
        /// `--no-kubernetes`.
        disabled: bool,
    }
}

impl Default for KubernetesConfig {
    fn default() -> Self {
        let token_dir = "/var/run/secrets/kubernetes.io/serviceaccount".into();
        Self { api_server: None, token_dir, disabled: false }
    }
}

section! {
    #[derive(Default)]
    pub(super) struct OverrideKeys in OVERRIDE {
        /// The code of the finding.
        "code" as CODE => code: Option<Code>,
        /// The name of one target. By default, all of them and the node itself.
        "target" as TARGET_NAME => target: Option<String>,
        /// `ignore`, `warning` or `failure`.
        "level" as LEVEL => level: Option<Option<Level>>,
    }
}

pub(super) const MAX_SERVERS: usize = 8;
pub(super) const MAX_PODS: usize = 64;
pub(super) const MAX_NAMES: usize = 100;
