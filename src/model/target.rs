//! An endpoint to check, and the way to it.

use std::{fmt, net::IpAddr, sync::Arc};

use rustls::{RootCertStore, pki_types::CertificateDer};

use super::{Exemption, HttpClient, InvalidProxy, ServiceSignature, list, redact_path};

/// One endpoint to check.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Unique in a plan. It labels findings and metrics, so it holds no secret.
    pub name: String,
    pub host: Host,
    pub port: u16,
    /// Without TLS or a request, as for `tcp://`, a connection is opened and nothing is sent.
    pub tls: bool,
    pub request: Option<Request>,
    /// Addresses that take the place of a lookup, as from `--resolve`.
    pub pinned: Vec<IpAddr>,
    pub via: Via,
    /// Each route that some client would take, beginning with `via`. Empty if that is the only one.
    pub routes: Vec<ClientRoute>,
    pub trust: Arc<Trust>,
    /// `expect: blocked`: it is a fault if the target can be reached.
    pub must_be_blocked: bool,
    /// Its findings are warnings unless an override says otherwise.
    pub warn_only: bool,
    /// A sentence that ends the fix of each of its findings, such as how to turn a preset off.
    pub advice: Option<String>,
    /// Why it is in the plan, for a dry run.
    pub reason: String,
}

impl Target {
    /// `host:port`, as in a URL.
    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The same without the scheme's usual port, as a request names it.
    pub fn host_header(&self) -> String {
        match (self.tls, self.port) {
            (true, 443) | (false, 80) => self.host.to_string(),
            _ => self.authority(),
        }
    }

    /// What makes two targets the same, whatever their names. `None` unless it must answer TLS.
    pub fn tls_endpoint(&self) -> Option<String> {
        (self.tls && !self.must_be_blocked).then(|| self.host_header())
    }

    /// The host and port that this pod itself connects to, unless it cannot use the proxy.
    pub fn first_hop(&self) -> Option<(&Host, u16)> {
        match &self.via {
            Via::Direct => Some((&self.host, self.port)),
            Via::Proxy(proxy) => Some((&proxy.host, proxy.port)),
            Via::UnsupportedProxy { .. } => None,
        }
    }

    /// The routes besides `via` that can be tried.
    pub fn other_routes(&self) -> impl Iterator<Item = (&ClientRoute, &Via)> {
        self.routes.iter().skip(1).filter_map(|route| Some((route, route.via.as_ref().ok()?)))
    }

    /// The proxy that is handed a plain request whole, with no tunnel.
    pub fn forwarder(&self) -> Option<&Proxy> {
        let Via::Proxy(proxy) = &self.via else { return None };
        (!self.tls && self.request.is_some() && proxy.kind != ProxyKind::Socks5).then_some(proxy)
    }

    /// The fixed addresses of the first hop. Empty when it needs a lookup.
    pub fn fixed_addresses(&self) -> Vec<IpAddr> {
        match (self.first_hop(), &self.via) {
            (Some((Host::Address(address), _)), _) => vec![*address],
            (_, Via::Direct) => self.pinned.clone(),
            (_, Via::Proxy(proxy)) => proxy.pinned.clone(),
            (_, Via::UnsupportedProxy { .. }) => Vec::new(),
        }
    }

    /// The name that this pod has to resolve to reach the target.
    pub fn name_to_resolve(&self) -> Option<&str> {
        match self.first_hop()? {
            (Host::Name(name), _) if self.fixed_addresses().is_empty() => Some(name),
            _ => None,
        }
    }

    pub fn is_localhost(&self) -> bool {
        matches!(self.first_hop(), Some((Host::Name(name), _)) if name == "localhost")
    }
}

/// The host part of an endpoint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// A valid DNS name in lower-case ASCII. A trailing dot is kept: it skips the search list.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.to_canonical().is_loopback(),
        }
    }
}

/// As in a URL: an IPv6 address has brackets, and a name has no trailing dot.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => formatter.write_str(name.trim_end_matches('.')),
            Self::Address(IpAddr::V4(address)) => write!(formatter, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
        }
    }
}

/// The request of a URL target. The default is a `GET`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub method: http::Method,
    /// Percent-encoded path and query. Both may hold a secret: show [`Request::path`].
    pub path_and_query: String,
    pub headers: Vec<(&'static str, &'static str)>,
    /// The statuses that pass. Without one, any does.
    pub expected_status: Vec<u16>,
    /// What tells the service's own answer, for a preset at its usual host.
    pub mark: Option<&'static ServiceSignature>,
    /// A request for a token, which follows once this one has been answered.
    pub token: Option<Box<Self>>,
}

impl Request {
    /// The expected statuses in words, as `200 or 429`.
    pub fn expectation(&self) -> Option<String> {
        let statuses: Vec<_> = self.expected_status.iter().map(u16::to_string).collect();
        (!statuses.is_empty()).then(|| statuses.join(" or "))
    }

    /// Such as `GET /health`. It leaves out what may be secret.
    pub fn name(&self) -> String {
        format!("{} {}", self.method, self.path())
    }

    /// The path as it may be shown. Only a preset's own path is known to hold no secret.
    pub fn path(&self) -> String {
        let path = self.path_and_query.split('?').next().unwrap_or_default();
        if self.mark.is_some() { path.to_owned() } else { redact_path(path) }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name())
    }
}

/// How a workload would reach a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Via {
    Direct,
    Proxy(Proxy),
    /// A SOCKS4 proxy.
    UnsupportedProxy {
        scheme: String,
    },
}

/// The way that some clients would take to a target, as they read the proxy variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientRoute {
    pub clients: Vec<HttpClient>,
    pub via: Result<Via, InvalidProxy>,
    pub exemption: Option<Exemption>,
}

impl ClientRoute {
    pub fn direct(clients: &[HttpClient]) -> Self {
        Self { clients: clients.to_vec(), via: Ok(Via::Direct), exemption: None }
    }
}

/// Such as ``direct, for Go (NO_PROXY has `*.example.com`)``.
impl fmt::Display for ClientRoute {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.via {
            Ok(Via::Direct) => formatter.write_str("direct"),
            Ok(Via::Proxy(proxy)) => write!(formatter, "via proxy {proxy} from {}", proxy.source),
            Ok(Via::UnsupportedProxy { scheme }) => write!(formatter, "via a {scheme} proxy"),
            Err(invalid) => write!(formatter, "none, as {} is malformed", invalid.variable),
        }?;
        if !self.clients.is_empty() {
            write!(formatter, ", for {}", list(&self.clients))?;
        }
        let mut exemption = self.exemption.iter();
        exemption.try_for_each(|it| write!(formatter, " ({} has `{}`)", it.variable, it.entry))
    }
}

/// A proxy, which resolves the target's name and relays the connection.
#[derive(Clone, PartialEq, Eq)]
pub struct Proxy {
    pub kind: ProxyKind,
    pub host: Host,
    pub port: u16,
    /// Addresses that take the place of a lookup of the proxy's own name.
    pub pinned: Vec<IpAddr>,
    /// The user and the password, decoded. A secret.
    pub credentials: Option<[Vec<u8>; 2]>,
    /// The variable or key that chose it, such as `HTTPS_PROXY`.
    pub source: &'static str,
}

/// What a proxy speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProxyKind {
    Http,
    /// HTTP inside a TLS connection of its own.
    Https,
    Socks5,
}

impl ProxyKind {
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            // To curl, the `h` says that the proxy resolves the name.
            Self::Socks5 => "socks5h",
        }
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Proxy({self})")
    }
}

/// The certificates that a target's chain may end in. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Trust {
    /// The system's or the bundled roots, shared by all targets.
    pub base: Arc<RootCertStore>,
    /// One item for each CA file, shared by all the targets that trust it, and one for the system's
    /// flawed roots.
    pub extra: Vec<Arc<[CertificateDer<'static>]>>,
    /// Where they came from, such as `the system store and /etc/ca.pem`.
    pub description: String,
    pub unusable_files: Vec<UnusableCaFile>,
    /// A variable whose file Python requests trusts in place of all these, and that file's roots.
    pub python_bundle: Option<(&'static str, Arc<Self>)>,
}

/// A file that a CA variable names, and that gives no certificates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnusableCaFile {
    pub variable: &'static str,
    /// Such as `SSL_CERT_FILE names /ca.pem, which does not exist`.
    pub problem: String,
}

/// The same store, not an equal one: comparing hundreds of roots for each target would be slow.
impl PartialEq for Trust {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Trust {
    /// The certificates of the CA files. Each is a root, and is also trusted as a server's own.
    pub fn listed(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        self.extra.iter().flat_map(|file| file.iter())
    }

    /// Why a CA that the workload was meant to trust may be missing.
    pub fn problem(&self) -> Option<&str> {
        self.unusable_files.first().map(|file| file.problem.as_str())
    }

    pub fn nothing() -> Self {
        Self {
            base: Arc::new(RootCertStore::empty()),
            extra: Vec::new(),
            description: "no roots".into(),
            unusable_files: Vec::new(),
            python_bundle: None,
        }
    }
}

#[cfg(test)]
impl Target {
    /// Port 443 of `host`, reached directly.
    pub fn example(host: &str) -> Self {
        Self {
            name: host.to_owned(),
            host: host.parse().map_or_else(|_| Host::Name(host.to_owned()), Host::Address),
            port: 443,
            tls: true,
            request: None,
            pinned: Vec::new(),
            via: Via::Direct,
            routes: Vec::new(),
            trust: Arc::new(Trust::nothing()),
            must_be_blocked: false,
            warn_only: false,
            advice: None,
            reason: String::new(),
        }
    }
}
