//! The ways to write a target and a proxy.

use std::{fmt, str::FromStr};

use percent_encoding::percent_decode_str;

use super::{
    address::{parse_address, parse_name, parse_port},
    error::Invalid,
};
use crate::model::{Host, Proxy, ProxyKind, Via};

/// `host`, `host:port` or a URL.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// `None` unless it was written as a URL.
    pub scheme: Option<Scheme>,
    pub host: Host,
    /// `None` unless it was written.
    pub explicit_port: Option<u16>,
    /// Percent-encoded. Both may hold a secret.
    pub path_and_query: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Http,
    Https,
    /// Connects, and sends nothing.
    Tcp,
}

impl Endpoint {
    pub fn is_tls(&self) -> bool {
        matches!(self.scheme, None | Some(Scheme::Https))
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme, Some(Scheme::Http | Scheme::Https))
    }

    pub fn port(&self) -> u16 {
        self.explicit_port.unwrap_or(self.default_port())
    }

    fn default_port(&self) -> u16 {
        if self.is_tls() { 443 } else { 80 }
    }
}

/// `host[:port]`, which is the name of a target that was given none.
impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port() {
            port if port == self.default_port() && self.scheme != Some(Scheme::Tcp) => {
                write!(formatter, "{}", self.host)
            }
            port => write!(formatter, "{}:{port}", self.host),
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Endpoint({self})")
    }
}

impl FromStr for Endpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let refuse = |expected| Err(Invalid::expected(expected, text));
        let (scheme, authority, rest) = split_url(text);
        let scheme = match scheme.as_deref() {
            None => None,
            Some("https") => Some(Scheme::Https),
            Some("http") => Some(Scheme::Http),
            Some("tcp") => Some(Scheme::Tcp),
            Some(_) => return refuse("a URL that starts with https://, http:// or tcp://"),
        };
        if authority.contains('@') {
            return refuse("a target without a user name or password, as none is ever sent");
        }
        if text.contains(|character: char| character.is_whitespace() || character.is_control()) {
            return refuse("one target, without spaces");
        }
        let (host, explicit_port) = match parse_authority(authority, scheme.is_some()) {
            Ok(parts) => parts,
            Err(expected) => return refuse(expected),
        };
        if scheme == Some(Scheme::Tcp) && (explicit_port.is_none() || !matches!(rest, "" | "/")) {
            return refuse("tcp://HOST:PORT, with a port and without a path");
        }
        if scheme.is_none() && !rest.is_empty() {
            return refuse("https:// or http:// before a target that has a path");
        }
        let Ok(url) = url::Url::parse(&format!("http://host{rest}")) else {
            return refuse(ENDPOINT);
        };
        let path_and_query = url[url::Position::BeforePath..url::Position::AfterQuery].to_owned();
        if path_and_query.len() > MAX_PATH_BYTES {
            return refuse("a path and query of at most 2048 bytes");
        }
        Ok(Self { scheme, host, explicit_port, path_and_query })
    }
}

/// A target's `proxy`, or the value of a proxy variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProxyChoice(pub Via);

impl FromStr for ProxyChoice {
    type Err = Invalid;

    /// An error never shows the value: a malformed one may hide its password anywhere.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid =
            || Invalid::new(format!("expected {PROXY}, with special characters percent-encoded"));
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(Via::Direct));
        }
        let (scheme, authority, rest) = split_url(text.trim());
        // A raw `/`, `?` or `#` in a password would make its first half pass for the host and port.
        if rest.contains('@') {
            return Err(invalid());
        }
        let (credentials, authority) = match authority.rsplit_once('@') {
            Some((credentials, authority)) => (Some(credentials), authority),
            None => (None, authority),
        };
        let (host, port) = parse_authority(authority, true).map_err(|_| invalid())?;
        let (kind, usual_port) = match scheme.as_deref() {
            None | Some("http") => (ProxyKind::Http, 80),
            Some("https") => (ProxyKind::Https, 443),
            // Go leaves the lookup to the proxy under both names.
            Some("socks5" | "socks5h") => (ProxyKind::Socks5, 1080),
            Some(scheme @ ("socks4" | "socks4a")) => {
                return Ok(Self(Via::UnsupportedProxy { scheme: scheme.to_owned() }));
            }
            Some(_) => return Err(invalid()),
        };
        Ok(Self(Via::Proxy(Proxy {
            kind,
            host,
            port: port.unwrap_or(usual_port),
            pinned: Vec::new(),
            credentials: credentials.map(decode_credentials),
            source: "the target's `proxy`",
        })))
    }
}

/// The lower-case scheme, the authority, and the rest.
fn split_url(text: &str) -> (Option<String>, &str, &str) {
    let (scheme, rest) = match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains(['/', '?']) => {
            (Some(scheme.to_ascii_lowercase()), rest)
        }
        _ => (None, text),
    };
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    (scheme, authority, rest)
}

/// The error says what was expected.
fn parse_authority(text: &str, in_url: bool) -> Result<(Host, Option<u16>), &'static str> {
    let bare_ipv6 = |host: &str| host.contains(':') && !host.starts_with('[');
    if let Ok(address) = parse_address(text) {
        return match in_url && bare_ipv6(text) {
            true => Err("brackets around an IPv6 address in a URL"),
            false => Ok((Host::Address(address), None)),
        };
    }
    let (host, port) =
        text.rsplit_once(':').map_or((text, None), |(host, port)| (host, Some(port)));
    let host = match parse_address(host) {
        Ok(address) if !bare_ipv6(host) => Host::Address(address),
        _ => Host::Name(parse_name(host).map_err(|_| ENDPOINT)?),
    };
    let port = port.map(parse_port).transpose().map_err(|_| "a port from 1 to 65535 after `:`")?;
    Ok((host, port))
}

fn decode_credentials(credentials: &str) -> [Vec<u8>; 2] {
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    [user, password].map(|part| percent_decode_str(part).collect())
}

pub(super) const ENDPOINT: &str = "a host, host:port or URL, such as example.com:8443";
pub(super) const PROXY: &str = "`none` or a URL such as http://proxy.example.com:3128";
const MAX_PATH_BYTES: usize = 2048;
