//! An endpoint to a target, with the way that a workload would take to it.

use super::proxy;
use crate::{
    config::{Config, Pin, TargetConfig},
    discover::Environment,
    model::{Request, Target, Via},
};

pub(super) fn configured(own: &TargetConfig, config: &Config, around: &Environment) -> Target {
    let reason = if own.from_flag { "named on the command line" } else { "in `targets`" };
    build(own, reason.to_owned(), config, around)
}

pub(super) fn build(
    own: &TargetConfig,
    mut reason: String,
    config: &Config,
    around: &Environment,
) -> Target {
    let endpoint = &own.endpoint;
    let pinned = Pin::lookup(&config.pins, &endpoint.host, endpoint.port());
    let mut via = match &own.proxy {
        Some(choice) => choice.0.clone(),
        None if !pinned.is_empty() => Via::Direct,
        None => proxy::from_variables(endpoint, &around.variables).unwrap_or_else(|why_direct| {
            reason = format!("{reason}; {why_direct}");
            Via::Direct
        }),
    };
    if let Via::Proxy(proxy) = &mut via {
        proxy.pinned = Pin::lookup(&config.pins, &proxy.host, proxy.port);
    }
    // Only HTTPS is known to answer a hello. At another port, silence would pass for a block.
    let tls = endpoint.is_tls()
        && !(own.must_be_blocked && !endpoint.is_http() && endpoint.port() != 443);
    // A handshake is proof enough, and what must not be reached should not be asked for anything.
    let has_request = endpoint.is_http() && !(own.must_be_blocked && tls);
    Target {
        name: own.name.clone(),
        host: endpoint.host.clone(),
        port: endpoint.port(),
        tls,
        request: has_request.then(|| Request {
            path_and_query: endpoint.path_and_query.clone(),
            expected_status: own.expected_status.clone(),
            ..Request::default()
        }),
        pinned: if via == Via::Direct { pinned } else { Vec::new() },
        via,
        trust: around.trusts.with(own.ca_file.as_deref()),
        must_be_blocked: own.must_be_blocked,
        warn_only: false,
        advice: None,
        reason,
    }
}
