//! Tells the cloud and its region from the config, the Node and the SDKs' variables.

use crate::{
    config::{Cloud, CloudConfig, Endpoint, distinct, parse_region},
    discover::Variables,
    model::NodeInfo,
};

/// All that can tell a cloud and its hosts.
pub struct Context<'a> {
    pub settings: &'a CloudConfig,
    pub variables: &'a Variables,
    pub node: &'a NodeInfo,
    pub reads_node: bool,
    /// `None` until the Node has been read.
    pub is_gke: Option<bool>,
}

/// Where a preset is, and how that is known.
pub struct Location {
    pub endpoint: Endpoint,
    pub origin: String,
    /// The user named the host, so anything may stand in for the service there.
    pub is_moved: bool,
}

impl Location {
    /// At a host that was put together from a table.
    pub fn at(host: &str, origin: impl Into<String>) -> Result<Self, String> {
        let endpoint = host.parse().map_err(|_| format!("`{host}` is not a host name."))?;
        Ok(Self { endpoint, origin: origin.into(), is_moved: false })
    }

    /// From an SDK's variable. Its value stays out of the error, as it may hold a secret.
    pub fn from_variable((name, value): (&str, &str)) -> Result<Self, String> {
        let invalid =
            |_| format!("{name} is not a host or URL. Correct it, or set `cloud.endpoints`.");
        let endpoint = value.parse().map_err(invalid)?;
        Ok(Self { endpoint, origin: format!("host from {name}"), is_moved: true })
    }
}

impl Context<'_> {
    /// The cloud, and what told it.
    pub fn cloud(&self) -> Option<(Cloud, String)> {
        let by_hand = || Some((self.settings.provider.cloud()?, "set by hand".to_owned()));
        let by_node =
            || Some((self.node.cloud.as_ref()?.parse().ok()?, "from the Node".to_owned()));
        let by_variable = || {
            let (name, cloud) =
                VARIABLES.iter().find(|(name, _)| self.variables.get(name).is_some())?;
            Some((*cloud, format!("from {name}")))
        };
        let by_partition =
            || Some((self.settings.partition?.cloud(), "from its partition".to_owned()));
        // One config may serve clusters in several clouds, so `enable` alone cannot speak for a Node.
        let by_presets = || {
            let presets = self.settings.enable.iter().chain(self.settings.endpoints.keys());
            let clouds: Vec<_> = presets.map(|preset| preset.cloud()).collect();
            let [only] = distinct(&clouds)[..] else { return None };
            let is_for_one_cloud =
                self.settings.region.is_some() || !self.settings.endpoints.is_empty();
            (is_for_one_cloud || !self.reads_node)
                .then(|| (only, "from the presets named".to_owned()))
        };
        by_hand().or_else(by_node).or_else(by_partition).or_else(by_variable).or_else(by_presets)
    }

    /// The region, and what told it. A variable outranks the Node, because the SDKs obey it.
    pub fn region(&self, cloud: Cloud) -> Option<(&str, String)> {
        let by_hand = || Some((self.settings.region.as_deref()?, "set by hand".to_owned()));
        let by_variable = || {
            let (name, region) = self.variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"])?;
            let is_usable =
                cloud == Cloud::Aws && parse_region(region).is_ok_and(|it| it == region);
            is_usable.then(|| (region, format!("from {name}")))
        };
        let by_node = || {
            let is_elsewhere = self.node.cloud.as_ref().is_some_and(|own| own != cloud.name());
            let region = self.node.region.as_deref().filter(|_| !is_elsewhere)?;
            Some((region, "from the Node".to_owned()))
        };
        by_hand().or_else(by_variable).or_else(by_node)
    }
}

/// What an identity webhook injects comes first: a region alone may be there for a bucket.
const VARIABLES: &[(&str, Cloud)] = &[
    ("AWS_ROLE_ARN", Cloud::Aws),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", Cloud::Aws),
    ("AZURE_FEDERATED_TOKEN_FILE", Cloud::Azure),
    ("AZURE_AUTHORITY_HOST", Cloud::Azure),
    ("GCE_METADATA_HOST", Cloud::Gcp),
    ("GCE_METADATA_IP", Cloud::Gcp),
    ("AWS_ENDPOINT_URL_STS", Cloud::Aws),
    ("AWS_REGION", Cloud::Aws),
    ("AWS_DEFAULT_REGION", Cloud::Aws),
    ("AZURE_TENANT_ID", Cloud::Azure),
];
