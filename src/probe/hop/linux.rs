//! A connection whose time to live changes between packets.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use socket2::{Domain, Socket, Type};
use tokio::time::sleep;

use super::errors;
use crate::{
    model::{Failure, HopLimit, HopProbe, HopReply, Host, Packet},
    probe::{deadline::Deadline, raw::RawHello, socket},
};

pub async fn follow(host: &Host, probe: &HopProbe) -> Result<HopReply, Failure> {
    let connection = Connection::new(probe)?;
    let (Packet::FirstSegment(hello) | Packet::LastSegment(hello) | Packet::WholeHello(hello)) =
        &probe.packet
    else {
        connection.limit(probe.limit)?;
        socket::keep_half_open(&connection.socket);
        return connection.connect().await;
    };

    let hello = RawHello::new(hello, host)?.record();
    if connection.connect().await? != HopReply::Delivered {
        return Ok(HopReply::Void("no connection".to_owned()));
    }
    let segment = (connection.socket.tcp_mss()? as usize).clamp(1, hello.len());
    let (before, followed) = match probe.packet {
        Packet::FirstSegment(_) => (&[][..], &hello[..segment]),
        Packet::LastSegment(_) => hello.split_at((hello.len() - 1) / segment * segment),
        _ => (&[][..], &hello[..]),
    };
    // With an inbound limit the question is who resets, and an acknowledgement may come first.
    if matches!(probe.limit, HopLimit::Outbound(_)) {
        errors::report_acknowledgements(&connection.socket)?;
    }
    if !before.is_empty() && connection.send(before).await? != HopReply::Delivered {
        return Ok(HopReply::Void("an earlier segment was lost".to_owned()));
    }
    connection.limit(probe.limit)?;
    connection.send(followed).await
}

struct Connection<'a> {
    probe: &'a HopProbe,
    socket: Socket,
}

impl<'a> Connection<'a> {
    fn new(probe: &'a HopProbe) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(probe.address), Type::STREAM, None)?;
        socket::SourcePort::Spare.choose(&socket, probe.address);
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        errors::report_icmp(&socket, probe.address.is_ipv4())?;
        Ok(Self { probe, socket })
    }

    fn limit(&self, limit: HopLimit) -> io::Result<()> {
        match (limit, self.probe.address.is_ipv4()) {
            (HopLimit::Outbound(hops), true) => self.socket.set_ttl_v4(hops.into()),
            (HopLimit::Outbound(hops), false) => self.socket.set_unicast_hops_v6(hops.into()),
            (HopLimit::Inbound(hops), true) => self.socket.set_min_ttl_v4(hops.into()),
            (HopLimit::Inbound(hops), false) => self.socket.set_min_hopcount_v6(hops.into()),
        }
    }

    async fn connect(&self) -> Result<HopReply, Failure> {
        match self.socket.connect(&self.probe.address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error.into()),
            _ => self.wait(|| self.socket.peer_addr().is_ok()).await,
        }
    }

    async fn send(&self, bytes: &[u8]) -> Result<HopReply, Failure> {
        // A new socket's buffer takes a whole hello.
        self.socket.send_with_flags(bytes, libc::MSG_EOR | libc::MSG_NOSIGNAL)?;
        self.wait(|| false).await
    }

    /// Polls, because an ICMP message that arrives during a send wakes nobody.
    async fn wait(&self, is_delivered: impl Fn() -> bool) -> Result<HopReply, Failure> {
        let watch = async {
            loop {
                match self.news()? {
                    Some(reply) => return Ok(reply),
                    None if is_delivered() => return Ok(HopReply::Delivered),
                    None => sleep(POLL_INTERVAL).await,
                }
            }
        };
        match Deadline::new(self.probe.time_limit).run(watch).await {
            Err(Failure::Timeout) => Ok(HopReply::Silent),
            outcome => outcome,
        }
    }

    fn news(&self) -> io::Result<Option<HopReply>> {
        // Reading the queue can clear the socket's error, so that comes first.
        let error = self.socket.take_error()?;
        match (errors::next(&self.socket)?, error) {
            (Some(reply), _) => Ok(Some(reply)),
            (None, None) => Ok(None),
            (None, Some(error)) => match error.kind() {
                ErrorKind::HostUnreachable => Ok(Some(HopReply::Expired(None))),
                ErrorKind::ConnectionRefused
                | ErrorKind::ConnectionReset
                | ErrorKind::BrokenPipe => Ok(Some(HopReply::Reset)),
                _ => Err(error),
            },
        }
    }
}

/// With the limits left on, the close would never reach the server.
impl Drop for Connection<'_> {
    fn drop(&mut self) {
        let _ = self.limit(HopLimit::Outbound(USUAL_TIME_TO_LIVE));
        let _ = self.limit(HopLimit::Inbound(0));
    }
}

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const USUAL_TIME_TO_LIVE: u8 = 64;
