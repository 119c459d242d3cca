//! AWS's hosts, as its SDKs form them.

use super::context::{Context, Location};
use crate::config::{Cloud, Partition, Preset, Scheme};

pub(super) fn locate(preset: Preset, context: &Context<'_>) -> Result<Location, String> {
    if let Some(variable) = context.variables.first(variables_of(preset, context)) {
        let mut location = Location::from_variable(variable)?;
        // Only the host is taken: the path of the Pod Identity agent's URL hands out credentials.
        location.endpoint.path_and_query = "/".to_owned();
        location.endpoint.scheme.take_if(|scheme| *scheme == Scheme::Https);
        return Ok(location);
    }
    if let [usual, ..] = node_local_hosts(preset) {
        return Location::at(usual, "the node's own agent");
    }
    let region = context.region(Cloud::Aws);
    let by_hand = context.settings.partition.filter(|partition| partition.cloud() == Cloud::Aws);
    let names = match by_hand {
        Some(partition) => PARTITIONS.iter().find(|names| names.partition == partition),
        None => region.as_ref().and_then(|(region, _)| names_of(region)),
    };
    if preset == Preset::AwsStsGlobal {
        return match names.map_or(Partition::Aws, |names| names.partition) {
            Partition::Aws => Location::at("sts.amazonaws.com", "one host for all regions"),
            other => {
                Err(format!("{other} has no global STS. Take {preset} out of `cloud.enable`."))
            }
        };
    }

    let (region, origin) = region.ok_or(
        "The cloud is AWS, but neither the Node nor AWS_REGION tells the region. Set \
         `cloud.region` (--region).",
    )?;
    let names = names.ok_or_else(|| {
        format!(
            "The region {region} ({origin}) is in no known AWS partition. Set `cloud.region` \
             (--region), or `cloud.partition` (--partition) if the region is right."
        )
    })?;
    let setting = |own: Option<bool>, name| own.unwrap_or_else(|| context.variables.is_true(name));
    let fips = setting(context.settings.fips, "AWS_USE_FIPS_ENDPOINT");
    let dual_stack = setting(context.settings.dual_stack, "AWS_USE_DUALSTACK_ENDPOINT");
    let variants = [(fips, ", FIPS"), (dual_stack, ", dual-stack")];
    let variants: String = variants.iter().filter(|(on, _)| *on).map(|(_, text)| *text).collect();
    let host = regional_host(preset, region, names, fips, dual_stack);
    Location::at(&host, format!("region {region} {origin}{variants}"))
}

/// The IPv4 and IPv6 address of a service that every node has for itself.
pub(super) fn node_local_hosts(preset: Preset) -> &'static [&'static str] {
    match preset {
        Preset::AwsPodIdentity => &["169.254.170.23", "[fd00:ec2::23]"],
        Preset::AwsImds => &["169.254.169.254", "[fd00:ec2::254]"],
        _ => &[],
    }
}

fn regional_host(preset: Preset, region: &str, names: &Names, fips: bool, dual: bool) -> String {
    // GovCloud's plain STS and EC2 hosts are its FIPS hosts.
    let plain_is_fips = names.partition == Partition::AwsUsGov
        && !dual
        && matches!(preset, Preset::AwsSts | Preset::AwsEc2);
    let fips = if fips && !plain_is_fips { "-fips" } else { "" };
    let suffix = if dual { names.dual_stack_suffix } else { names.suffix };
    let (service, suffix) = match preset {
        Preset::AwsEksAuth => ("eks-auth", names.dual_stack_suffix),
        Preset::AwsEc2 => ("ec2", suffix),
        Preset::AwsEcr if dual => ("ecr", suffix),
        Preset::AwsEcr => ("api.ecr", suffix),
        _ => ("sts", suffix),
    };
    format!("{service}{fips}.{region}.{suffix}")
}

/// The variables that move a preset, the strongest first.
fn variables_of(preset: Preset, context: &Context<'_>) -> &'static [&'static str] {
    match preset {
        Preset::AwsPodIdentity => &["AWS_CONTAINER_CREDENTIALS_FULL_URI"],
        Preset::AwsImds => &["AWS_EC2_METADATA_SERVICE_ENDPOINT"],
        _ if context.variables.is_true("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS") => &[],
        Preset::AwsSts => &["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"],
        Preset::AwsEksAuth => &["AWS_ENDPOINT_URL_EKS_AUTH", "AWS_ENDPOINT_URL"],
        Preset::AwsEc2 => &["AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL"],
        Preset::AwsEcr => &["AWS_ENDPOINT_URL_ECR", "AWS_ENDPOINT_URL"],
        _ => &[],
    }
}

/// The partition of a region that reads `PREFIX-NAME-NUMBER`.
fn names_of(region: &str) -> Option<&'static Names> {
    let (rest, number) = region.rsplit_once('-')?;
    let (prefix, _name) = rest.rsplit_once('-')?;
    number.parse::<u8>().ok()?;
    PARTITIONS.iter().find(|names| names.prefixes.contains(&prefix))
}

struct Names {
    partition: Partition,
    prefixes: &'static [&'static str],
    suffix: &'static str,
    dual_stack_suffix: &'static str,
}

const fn names(
    partition: Partition,
    prefixes: &'static [&'static str],
    suffix: &'static str,
    dual_stack_suffix: &'static str,
) -> Names {
    Names { partition, prefixes, suffix, dual_stack_suffix }
}

/// From botocore's `partitions.json`.
const PARTITIONS: &[Names] = &[
    names(Partition::Aws, COMMERCIAL, "amazonaws.com", "api.aws"),
    names(Partition::AwsChina, &["cn"], "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    names(Partition::AwsUsGov, &["us-gov"], "amazonaws.com", "api.aws"),
    names(Partition::AwsEusc, &["eusc-de"], "amazonaws.eu", "api.amazonwebservices.eu"),
    names(Partition::AwsIso, &["us-iso"], "c2s.ic.gov", "api.aws.ic.gov"),
    names(Partition::AwsIsoB, &["us-isob"], "sc2s.sgov.gov", "api.aws.scloud"),
    names(Partition::AwsIsoE, &["eu-isoe"], "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
    names(Partition::AwsIsoF, &["us-isof"], "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
];
const COMMERCIAL: &[&str] = &["us", "eu", "ap", "sa", "ca", "me", "af", "il", "mx"];
