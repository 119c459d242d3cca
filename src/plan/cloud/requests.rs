//! The one harmless request of each preset, and how its service's own answer is recognised.

use http::Method;

use super::azure;
use crate::{
    config::Preset,
    discover::Variables,
    model::{Request, ServiceSignature},
};

/// A request that needs no credentials and changes nothing.
pub(super) fn path_and_query(preset: Preset, variables: &Variables) -> String {
    let fixed = match preset {
        Preset::AzureAuthority => return azure::discovery_path(variables),
        Preset::AwsSts | Preset::AwsStsGlobal => "/?Action=GetCallerIdentity&Version=2011-06-15",
        Preset::AwsEc2 => "/?Action=DescribeRegions&Version=2016-11-15",
        Preset::AwsImds => "/latest/meta-data/",
        Preset::AzureResourceManager => "/subscriptions?api-version=2022-12-01",
        Preset::GcpSts | Preset::GcpIamCredentials => "/$discovery/rest?version=v1",
        Preset::AwsEksAuth | Preset::AwsEcr | Preset::AwsPodIdentity | Preset::GcpMetadata => "/",
    };
    fixed.to_owned()
}

/// Adds what the preset sends besides its path. Nothing is expected of one that has been moved.
pub(super) fn complete(request: &mut Request, preset: Preset, is_moved: bool) {
    request.mark = (!is_moved).then(|| mark(preset));
    match preset {
        Preset::GcpMetadata => request.headers.push(("Metadata-Flavor", "Google")),
        // The whole discovery document would cost more than all the rest of a round.
        Preset::GcpSts | Preset::GcpIamCredentials => {
            request.headers.push(("X-Goog-FieldMask", "name"));
        }
        Preset::AwsImds => request.token = Some(Box::new(token_request(is_moved))),
        _ => {}
    }
}

/// The token lasts one second, and is never read.
fn token_request(is_moved: bool) -> Request {
    Request {
        method: Method::PUT,
        path_and_query: "/latest/api/token".to_owned(),
        headers: vec![("X-aws-ec2-metadata-token-ttl-seconds", "1"), ("Content-Length", "0")],
        expected_status: if is_moved { Vec::new() } else { vec![200] },
        ..Request::default()
    }
}

fn mark(preset: Preset) -> &'static ServiceSignature {
    match preset {
        Preset::AwsSts | Preset::AwsStsGlobal | Preset::AwsEksAuth | Preset::AwsEcr => {
            &ServiceSignature {
                headers: &[("x-amzn-RequestId", "")],
                statuses: &[],
                is_confirmed: false,
            }
        }
        Preset::AwsEc2 => &ServiceSignature {
            headers: &[("Server", "AmazonEC2"), ("x-amzn-RequestId", "")],
            statuses: &[],
            is_confirmed: false,
        },
        Preset::AwsImds => &ServiceSignature {
            headers: &[("Server", "EC2ws")],
            statuses: &[],
            is_confirmed: false,
        },
        // The agent's own health check expects exactly this.
        Preset::AwsPodIdentity => {
            &ServiceSignature { headers: &[], statuses: &[404], is_confirmed: true }
        }
        Preset::AzureAuthority => &ServiceSignature {
            headers: &[("x-ms-ests-server", ""), ("x-ms-request-id", "")],
            statuses: &[],
            is_confirmed: true,
        },
        Preset::AzureResourceManager => &ServiceSignature {
            headers: &[("x-ms-request-id", "")],
            statuses: &[],
            is_confirmed: false,
        },
        Preset::GcpMetadata => &ServiceSignature {
            headers: &[("Metadata-Flavor", "Google")],
            statuses: &[],
            is_confirmed: true,
        },
        // Google's own errors are JSON too: a refused field mask, a quota or an outage.
        Preset::GcpSts | Preset::GcpIamCredentials => &ServiceSignature {
            headers: &[("Content-Type", "application/json")],
            statuses: &[200, 400, 429, 500, 503],
            is_confirmed: false,
        },
    }
}
