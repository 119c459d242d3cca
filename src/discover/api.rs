//! Whether this pod can use the Kubernetes API, and at which address.

use super::Environment;
use crate::{
    cluster::watch::{Api, Resolver, Server},
    config::{Config, Endpoint, Pin, distinct, file},
    model::Host,
};

/// The API and the name of this pod's Node, or why the pod goes without.
pub(super) fn find<'a>(
    config: &'a Config,
    environment: &Environment,
) -> Result<(Api, &'a str), String> {
    let node_name =
        config.node.name.as_deref().ok_or("neither --node-name nor NODE_NAME is set")?;
    let token_dir = config.kubernetes.token_dir.clone();
    if !token_dir.join("token").is_file() {
        return Err(format!("{} holds no token", file::name(&token_dir)));
    }
    let (host, port) = match &config.kubernetes.api_server {
        Some(endpoint) => (endpoint.host.clone(), endpoint.port()),
        None => from_variables(environment).ok_or(
            "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give no address; \
             set `kubernetes.apiServer`",
        )?,
    };

    let mut fixed = Pin::lookup(&config.pins, &host, port);
    if let (true, Host::Name(name)) = (fixed.is_empty(), &host) {
        fixed = environment.hosts.addresses_of(name);
    }
    let conf = &environment.resolv_conf;
    let own = &config.dns.nameservers;
    let nameservers = if own.is_empty() { &conf.nameservers } else { own };
    let servers = distinct(&[nameservers, config.dns.service_ip.addresses()].concat());
    let resolver = Resolver::new(fixed, servers, conf);
    Ok((Api::new(Server { host, port, resolver, token_dir }), node_name))
}

fn from_variables(environment: &Environment) -> Option<(Host, u16)> {
    let variables = &environment.variables;
    let endpoint: Endpoint = variables.get("KUBERNETES_SERVICE_HOST")?.parse().ok()?;
    let port = variables.get("KUBERNETES_SERVICE_PORT").map(str::parse).transpose().ok()?;
    let port = port.unwrap_or(endpoint.port());
    Some((endpoint.host, port))
}
