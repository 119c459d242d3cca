//! A connection to the API server that a faulty path is least likely to break.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::{
    ClientConfig, RootCertStore,
    client::Resumption,
    crypto::aws_lc_rs::{default_provider, kx_group},
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use socket2::SockRef;
use tokio::{
    net::{TcpSocket, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::{client::Failure, lookup::Resolver};
use crate::{config::file, model::Host};

/// Where the API server is, and where the credentials for it are.
pub struct Server {
    pub host: Host,
    pub port: u16,
    /// For a host that is a name.
    pub resolver: Resolver,
    /// Holds `token` and `ca.crt`.
    pub token_dir: PathBuf,
}

/// Closed when dropped.
pub(super) struct Connection {
    pub sender: http1::SendRequest<Full<Bytes>>,
    _driver: JoinSet<hyper::Result<()>>,
}

impl Server {
    pub(super) fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(super) async fn connect(&self) -> Result<Connection, Failure> {
        let connector = self.tls()?;
        let (name, addresses) = match &self.host {
            Host::Address(address) => (ServerName::from(*address), vec![*address]),
            Host::Name(name) => {
                let invalid = |_| Failure::Transport(format!("{name} is not a server name"));
                let server_name = ServerName::try_from(self.host.to_string()).map_err(invalid)?;
                (server_name, self.resolver.addresses_of(name).await?)
            }
        };
        let stream = connector.connect(name, self.dial_any(addresses).await?).await;
        let stream = stream.map_err(|error| Failure::io("the TLS handshake failed", &error))?;
        let http = http1::Builder::new().max_buf_size(READ_BUFFER).handshake(TokioIo::new(stream));
        let (sender, io) = http.await.map_err(|error| Failure::Transport(error.to_string()))?;
        let mut driver = JoinSet::new();
        driver.spawn(io);
        Ok(Connection { sender, _driver: driver })
    }

    async fn dial_any(&self, mut addresses: Vec<IpAddr>) -> Result<TcpStream, Failure> {
        // A dead address must not always come first.
        fastrand::shuffle(&mut addresses);
        let mut last_error = io::ErrorKind::AddrNotAvailable.into();
        for address in addresses {
            match timeout(CONNECT_DEADLINE, dial(SocketAddr::new(address, self.port))).await {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => last_error = error,
                Err(_) => last_error = io::ErrorKind::TimedOut.into(),
            }
        }
        Err(Failure::io("the TCP connection failed", &last_error))
    }

    /// The CA is read for every connection, because a cluster's CA can be rotated.
    fn tls(&self) -> Result<TlsConnector, Failure> {
        let path = self.token_dir.join("ca.crt");
        let pem = file::read(&path, MAX_CA_BYTES).map_err(Failure::file)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
        if roots.is_empty() {
            return Err(Failure::Transport(format!("{} holds no certificate", file::name(&path))));
        }
        // No post-quantum share and no session ticket, so the hello fits one small segment.
        let mut provider = default_provider();
        provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
        let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| Failure::Transport(error.to_string()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config).into())
    }
}

async fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Small segments cross an MTU black hole in both directions, and the traffic is light.
    // A sandbox that refuses the option is no reason to go without the API.
    let _ = SockRef::from(&socket).set_tcp_mss(SEGMENT_BYTES);
    let stream = socket.connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Long enough for two lost SYNs.
const CONNECT_DEADLINE: Duration = Duration::from_secs(4);
const SEGMENT_BYTES: u32 = 536;
const READ_BUFFER: usize = 32 * 1024;
const MAX_CA_BYTES: u64 = 1024 * 1024;
