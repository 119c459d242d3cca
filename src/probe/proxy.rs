//! From a connection to the first hop to one that leads to the target.

use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_socks::{Error as SocksError, tcp::Socks5Stream};

use super::{certificate::RecordingVerifier, hello, http, link::Link};
use crate::model::{Failure, Proxy, ProxyKind, Shape, Target, Via, printable};

/// Shakes hands with an `https://` proxy as Go does: post-quantum, and with the target's roots.
pub async fn secure(stream: TcpStream, target: &Target) -> Result<Link, Failure> {
    let Via::Proxy(Proxy { kind: ProxyKind::Https, host, .. }) = &target.via else {
        return Ok(Link::Plain(stream));
    };
    let verifier = RecordingVerifier::new(&target.trust);
    let config = hello::config(Shape::PostQuantum, true, &verifier);
    let config = config.map_err(|error| Failure::Local(error.to_string()))?;
    let handshake = TlsConnector::from(Arc::new(config)).connect(hello::server_name(host)?, stream);
    match Box::pin(handshake).await {
        Ok(stream) => Ok(Link::Wrapped(Box::new(stream))),
        Err(error) if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => {
            let seen = verifier.certificate().filter(|seen| seen.problem.is_some());
            let issuer =
                seen.map(|seen| format!(", issued by {}", seen.issuer)).unwrap_or_default();
            Err(Failure::Protocol(printable(&format!("{error}{issuer}"))))
        }
        Err(error) => Err(error.into()),
    }
}

/// A failure of [`secure`] is the proxy's own, whatever the target.
pub fn cut_off(cause: Failure) -> Failure {
    match cause {
        Failure::Local(_) => cause,
        _ => Failure::Unreachable(format!("TLS with the proxy: {cause}")),
    }
}

/// Asks the target's proxy, if it has one, for a way to it. Returns what the target has sent so far.
pub async fn tunnel(link: &mut Link, target: &Target) -> Result<Vec<u8>, Failure> {
    match &target.via {
        Via::Proxy(proxy) if proxy.kind == ProxyKind::Socks5 => {
            Box::pin(socks(link, proxy, target)).await.map(|()| Vec::new()).map_err(refusal)
        }
        Via::Proxy(proxy) if target.forwarder().is_none() => {
            http::tunnel(link, proxy, target).await
        }
        _ => Ok(Vec::new()),
    }
}

async fn socks(link: &mut Link, proxy: &Proxy, target: &Target) -> Result<(), SocksError> {
    let to = target.authority();
    // The library cannot send an empty password, and a proxy that wants no login should still work.
    let credentials = proxy.credentials.as_ref().filter(|[_, password]| !password.is_empty());
    match credentials.map(|pair| pair.each_ref().map(|part| String::from_utf8_lossy(part))) {
        Some([user, password]) => {
            Socks5Stream::connect_with_password_and_socket(link, to, &user, &password).await
        }
        None => Socks5Stream::connect_with_socket(link, to).await,
    }
    .map(drop)
}

fn refusal(error: SocksError) -> Failure {
    match error {
        SocksError::Io(error) => error.into(),
        SocksError::NoAcceptableAuthMethods
        | SocksError::AuthorizationRequired
        | SocksError::InvalidAuthValues(_)
        | SocksError::PasswordAuthFailure(_) => Failure::SocksLogin,
        SocksError::ConnectionNotAllowedByRuleset => Failure::SocksRule,
        SocksError::InvalidResponseVersion => {
            Failure::Unreachable("an answer that is not SOCKS5".to_owned())
        }
        reply => Failure::Protocol(format!("SOCKS5: {}", reply.to_string().to_lowercase())),
    }
}
