//! Google's hosts.

use super::{Clues, Site};
use crate::config::{Preset, parse_name};

pub(super) fn site(preset: Preset, clues: &Clues<'_>) -> Result<Site, String> {
    let service = match preset {
        Preset::GcpSts => "sts",
        Preset::GcpIamCredentials => "iamcredentials",
        _ => {
            return match clues.variables.first(&["GCE_METADATA_HOST", "GCE_METADATA_IP"]) {
                Some(variable) => Site::from_variable(variable),
                None => Site::at("metadata.google.internal", "the node's own server"),
            };
        }
    };
    match clues.variables.get(UNIVERSE).map(parse_name) {
        None => Site::at(&format!("{service}.googleapis.com"), "one host for all regions"),
        Some(Ok(domain)) => {
            Site::at(&format!("{service}.{domain}"), format!("host from {UNIVERSE}"))
        }
        Some(Err(_)) => {
            Err(format!("{UNIVERSE} is not a domain. Correct it, or set `cloud.endpoints`."))
        }
    }
}

const UNIVERSE: &str = "GOOGLE_CLOUD_UNIVERSE_DOMAIN";
