//! A TLS session whose first flight is sent by hand, and whose state outlives a failure.

use std::{
    io::{ErrorKind, Read, Write},
    sync::Arc,
    time::Duration,
};

use rustls::{ClientConnection, Error, HandshakeKind, ProtocolVersion};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};

use super::{
    certificate::RecordingVerifier, greeting, head, hello::Opening, http::Channel, link::Link,
    renegotiation,
};
use crate::model::{Failure, GatewayError, Handshake, Shape, Target, printable};

pub struct Session {
    stream: Link,
    connection: ClientConnection,
    verifier: Arc<RecordingVerifier>,
    /// Empty once it has been sent.
    hello: Vec<u8>,
    hello_bytes: usize,
    split_point: Option<usize>,
    received_bytes: usize,
    offers_secure_renegotiation: Option<bool>,
    answered_in_http: bool,
    gateway_error: Option<GatewayError>,
}

impl Session {
    pub fn new(stream: Link, shape: Shape, target: &Target) -> Result<Self, Failure> {
        let verifier = RecordingVerifier::new(&target.trust);
        let opening = Opening::new(shape, &target.host, target.request.is_some(), &verifier)?;
        let split_point = (shape == Shape::Split).then(|| opening.split_point());
        let Opening { connection, hello } = opening;
        Ok(Self {
            stream,
            connection,
            verifier,
            hello_bytes: hello.len(),
            hello,
            split_point,
            received_bytes: 0,
            offers_secure_renegotiation: None,
            answered_in_http: false,
            gateway_error: None,
        })
    }

    /// See [`RecordingVerifier::overlook_problems`].
    pub fn overlook_certificate(&self) {
        self.verifier.overlook_problems();
    }

    pub async fn handshake(&mut self) -> Result<(), Failure> {
        self.send_hello().await?;
        while self.connection.is_handshaking() {
            self.take_in().await?;
            self.flush().await?;
        }
        Ok(())
    }

    pub fn stream(&self) -> &TcpStream {
        self.stream.socket()
    }

    pub fn facts(&self) -> Handshake {
        let group = self.connection.negotiated_key_exchange_group();
        Handshake {
            hello_bytes: self.hello_bytes,
            received_bytes: self.received_bytes,
            version: self.connection.protocol_version().and_then(|version| match version {
                ProtocolVersion::TLSv1_2 => Some("TLS 1.2"),
                ProtocolVersion::TLSv1_3 => Some("TLS 1.3"),
                _ => None,
            }),
            group: group.and_then(|group| group.name().as_str()),
            retried: self.connection.handshake_kind()
                == Some(HandshakeKind::FullWithHelloRetryRequest),
            wants_client_certificate: self.verifier.was_asked_for_a_client_certificate(),
            answered_in_http: self.answered_in_http,
            gateway_error: self.gateway_error.clone(),
            lacks_secure_renegotiation: self.offers_secure_renegotiation == Some(false)
                && self.connection.protocol_version() == Some(ProtocolVersion::TLSv1_2),
            certificate: self.verifier.certificate().cloned(),
        }
    }

    /// Says goodbye, or why the handshake was given up, if that can be done without waiting.
    pub fn close(mut self) {
        self.connection.send_close_notify();
        // The observation is complete; a lost goodbye only costs the server a log line.
        let _ = self.outgoing().map(|bytes| self.stream.try_write(&bytes));
    }

    async fn send_hello(&mut self) -> Result<(), Failure> {
        let hello = std::mem::take(&mut self.hello);
        let mut rest = hello.as_slice();
        if let Some(point) = self.split_point {
            rest = &rest[self.stream.send_own_segment(&rest[..point]).await?..];
            sleep(SPLIT_GAP).await;
        }
        Ok(self.stream.write_all(rest).await?)
    }

    async fn take_in(&mut self) -> Result<(), Failure> {
        let buffer = self.stream.next_bytes().await?;
        if buffer.is_empty() {
            return Err(Failure::Closed);
        }
        let is_first = self.received_bytes == 0;
        if is_first {
            self.offers_secure_renegotiation = renegotiation::is_offered(&buffer);
        }
        self.received_bytes += buffer.len();
        if let Some(what) = is_first.then(|| greeting::other_protocol(&buffer)).flatten() {
            self.answered_in_http = buffer.starts_with(b"HTTP/");
            let page = head::parse(&buffer, None).ok().flatten();
            self.gateway_error = page.and_then(|head| head.sender.gateway_error);
            return Err(Failure::NotTls(what));
        }
        if self.received_bytes > MAX_RECEIVED {
            return Err(Failure::Protocol("the server never stops sending".to_owned()));
        }
        let mut unread = buffer.as_slice();
        while !unread.is_empty() {
            let taken = self.connection.read_tls(&mut unread).map_err(protocol)?;
            match self.connection.process_new_packets() {
                Err(error) => return Err(self.classify(&error)),
                Ok(_) if taken == 0 => break,
                Ok(_) => {}
            }
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        let bytes = self.outgoing()?;
        Ok(self.stream.write_all(&bytes).await?)
    }

    fn outgoing(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while self.connection.wants_write() {
            self.connection.write_tls(&mut bytes)?;
        }
        Ok(bytes)
    }

    fn classify(&self, error: &Error) -> Failure {
        match error {
            _ if self.verifier.certificate().is_some_and(|seen| seen.problem.is_some()) => {
                Failure::BadCertificate
            }
            Error::AlertReceived(alert) => Failure::Alert(format!("{alert:?}")),
            Error::InvalidMessage(cause) => {
                protocol(format!("an answer that is not TLS ({cause:?})"))
            }
            other => protocol(other),
        }
    }
}

impl Channel for Session {
    async fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.connection.writer().write_all(bytes).map_err(protocol)?;
        self.flush().await
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        loop {
            match self.connection.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.take_in().await?,
                read => return Ok(read?),
            }
        }
    }
}

fn protocol(cause: impl ToString) -> Failure {
    Failure::Protocol(printable(&cause.to_string()))
}

/// Keeps a receiver's offloads, and a proxy's reads, from joining the two halves.
const SPLIT_GAP: Duration = Duration::from_millis(100);
/// Room for the largest chain that rustls accepts and the largest response head.
const MAX_RECEIVED: usize = 256 * 1_024;
