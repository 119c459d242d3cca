//! Google's hosts.

use super::context::{Context, Location};
use crate::{
    config::{Preset, parse_name},
    model::NodeObject,
};

pub(super) fn locate(preset: Preset, context: &Context<'_>) -> Result<Location, String> {
    let service = match preset {
        Preset::GcpSts => "sts",
        Preset::GcpIamCredentials => "iamcredentials",
        _ => {
            return match context.variables.first(METADATA_VARIABLES) {
                Some(variable) => Location::from_variable(variable),
                None => Location::at(METADATA_HOSTS[0], "the node's own server"),
            };
        }
    };
    match context.variables.get(UNIVERSE).map(parse_name) {
        None => Location::at(&format!("{service}.googleapis.com"), "one host for all regions"),
        Some(Ok(domain)) => {
            Location::at(&format!("{service}.{domain}"), format!("host from {UNIVERSE}"))
        }
        Some(Err(_)) => {
            Err(format!("{UNIVERSE} is not a domain. Correct it, or set `cloud.endpoints`."))
        }
    }
}

/// Whether the metadata server is checked without being asked for.
///
/// OpenShift and other self-managed clusters keep pods away from it, so a Node has to be GKE's.
pub(super) fn has_metadata_for_pods(context: &Context<'_>) -> bool {
    context.is_gke != Some(false)
        || context.variables.first(METADATA_VARIABLES).is_some()
        || context.settings.endpoints.contains_key(&Preset::GcpMetadata)
}

pub(super) fn is_gke(node: &NodeObject) -> bool {
    node.labels.contains_key("cloud.google.com/gke-nodepool")
}

pub(super) const METADATA_HOSTS: &[&str] = &["metadata.google.internal", "169.254.169.254"];
const METADATA_VARIABLES: &[&str] = &["GCE_METADATA_HOST", "GCE_METADATA_IP"];
const UNIVERSE: &str = "GOOGLE_CLOUD_UNIVERSE_DOMAIN";
