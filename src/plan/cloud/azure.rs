//! Azure's hosts, in the public cloud and the sovereign ones.

use super::context::{Context, Location};
use crate::{
    config::{Cloud, Partition, Preset, parse_name},
    discover::Variables,
};

pub(super) fn locate(preset: Preset, context: &Context<'_>) -> Result<Location, String> {
    let by_hand = CLOUDS.iter().find(|hosts| Some(hosts.partition) == context.settings.partition);
    let variable = context.variables.first(&["AZURE_AUTHORITY_HOST"]).filter(|_| by_hand.is_none());
    let (hosts, origin) = match (by_hand, variable) {
        (Some(hosts), _) => (Some(hosts), "set by hand".to_owned()),
        (None, Some(variable)) => {
            let mut location = Location::from_variable(variable)?;
            if preset == Preset::AzureAuthority {
                location.endpoint.path_and_query = "/".to_owned();
                return Ok(location);
            }
            let host = location.endpoint.host.to_string();
            let hosts = CLOUDS.iter().find(|hosts| hosts.authorities.contains(&host.as_str()));
            (hosts, "from AZURE_AUTHORITY_HOST".to_owned())
        }
        (None, None) => match context.region(Cloud::Azure) {
            Some((region, origin)) => (Some(of_region(region)), format!("for {region} {origin}")),
            None => (Some(&CLOUDS[0]), "by default, as in the SDKs".to_owned()),
        },
    };
    let found = hosts.and_then(|hosts| match preset {
        Preset::AzureAuthority => Some((hosts.authorities[0], hosts.partition)),
        _ => Some((hosts.resource_manager?, hosts.partition)),
    });
    let (host, partition) = found.ok_or_else(|| {
        format!("This Azure cloud's Resource Manager is not known. Set `cloud.endpoints.{preset}`.")
    })?;
    Location::at(host, format!("partition {partition} {origin}"))
}

/// The first request that an SDK sends to the authority.
pub(super) fn discovery_path(variables: &Variables) -> String {
    let tenant = variables.get("AZURE_TENANT_ID").and_then(|tenant| parse_name(tenant).ok());
    format!("/{}/v2.0/.well-known/openid-configuration", tenant.as_deref().unwrap_or("common"))
}

pub(super) fn is_authority(host: &str) -> bool {
    CLOUDS.iter().any(|hosts| hosts.authorities.contains(&host))
}

fn of_region(region: &str) -> &'static Hosts {
    let has_region = |hosts: &&Hosts| hosts.prefixes.iter().any(|it| region.starts_with(it));
    CLOUDS.iter().find(has_region).unwrap_or(&CLOUDS[0])
}

struct Hosts {
    partition: Partition,
    /// How the names of its regions start, where that is known.
    prefixes: &'static [&'static str],
    /// The usual host, then its aliases.
    authorities: &'static [&'static str],
    resource_manager: Option<&'static str>,
}

/// The public cloud comes first.
const CLOUDS: &[Hosts] = &[
    Hosts {
        partition: Partition::Azure,
        prefixes: &[],
        authorities: &["login.microsoftonline.com"],
        resource_manager: Some("management.azure.com"),
    },
    Hosts {
        partition: Partition::AzureUsGov,
        prefixes: &["usgov", "usdod"],
        authorities: &["login.microsoftonline.us"],
        resource_manager: Some("management.usgovcloudapi.net"),
    },
    Hosts {
        partition: Partition::AzureChina,
        prefixes: &["china"],
        authorities: &["login.chinacloudapi.cn", "login.partner.microsoftonline.cn"],
        resource_manager: Some("management.chinacloudapi.cn"),
    },
    Hosts {
        partition: Partition::AzureBleu,
        prefixes: &[],
        authorities: &["login.sovcloud-identity.fr"],
        resource_manager: None,
    },
    Hosts {
        partition: Partition::AzureDelos,
        prefixes: &[],
        authorities: &["login.sovcloud-identity.de"],
        resource_manager: None,
    },
    Hosts {
        partition: Partition::AzureGovSg,
        prefixes: &[],
        authorities: &["login.sovcloud-identity.sg"],
        resource_manager: None,
    },
];
