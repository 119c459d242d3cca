//! The proxy variables, by the rules of Go's `net/http`, which most cluster software follows.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::{
    config::{Endpoint, ProxyChoice, parse_name},
    discover::Variables,
    model::{Host, Proxy, Via},
};

/// The way to an endpoint. The error says why it is direct although a proxy variable is set.
pub(super) fn from_variables(endpoint: &Endpoint, variables: &Variables) -> Result<Via, String> {
    let names = match endpoint.is_tls() {
        true => ["HTTPS_PROXY", "https_proxy"],
        false => ["HTTP_PROXY", "http_proxy"],
    };
    let Some((source, value)) = variables.first(&names) else { return Ok(Via::Direct) };
    if is_loopback(&endpoint.host) {
        return Err(format!("{source} never applies to the local host"));
    }
    if let Some((name, list)) = variables.first(&["NO_PROXY", "no_proxy"])
        && list.split(',').any(|entry| exempts(entry, &endpoint.host, endpoint.port()))
    {
        return Err(format!("{name} exempts it from the proxy"));
    }
    match value.parse() {
        Ok(ProxyChoice(Via::Proxy(proxy))) => Ok(Via::Proxy(Proxy { source, ..proxy })),
        Ok(ProxyChoice(via)) => Ok(via),
        Err(_) => Err(format!("{source} is not a proxy's URL and is ignored, as Go ignores it")),
    }
}

fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Name(name) => name == "localhost",
        Host::Address(address) => address.to_canonical().is_loopback(),
    }
}

/// Whether one entry of `NO_PROXY` matches. Names are never resolved for this.
fn exempts(entry: &str, host: &Host, port: u16) -> bool {
    match (entry.trim(), host) {
        ("*", _) => true,
        (entry, Host::Address(address)) => exempts_address(entry, address.to_canonical(), port),
        (entry, Host::Name(name)) => exempts_name(entry, name, port),
    }
}

fn exempts_address(entry: &str, address: IpAddr, port: u16) -> bool {
    entry.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
        || entry.parse::<IpAddr>().is_ok_and(|own| own.to_canonical() == address)
        || (entry.parse::<SocketAddr>())
            .is_ok_and(|own| own.ip().to_canonical() == address && own.port() == port)
}

fn exempts_name(entry: &str, name: &str, port: u16) -> bool {
    let (domain, own_port) = entry.split_once(':').unwrap_or((entry, ""));
    let subdomains_of = domain.strip_prefix("*.").or_else(|| domain.strip_prefix('.'));
    let Ok(domain) = parse_name(subdomains_of.unwrap_or(domain)) else { return false };
    let matches = match name.strip_suffix(&domain) {
        Some("") => subdomains_of.is_none(),
        Some(rest) => rest.ends_with('.'),
        None => false,
    };
    matches && (own_port.is_empty() || own_port == port.to_string())
}
