//! How many TCP segments a connection has received, from Linux's sock_diag(7).
//!
//! Reads cannot tell: on a busy CPU, segments that came apart are read together.

use std::{
    io::{self, Read},
    net::IpAddr,
};

use socket2::{Domain, Protocol, Socket, Type};
use tokio::net::TcpStream;

/// The segments with data in them: `tcpi_data_segs_in`.
pub fn received(stream: &TcpStream) -> io::Result<u32> {
    let mut kernel =
        Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, Some(Protocol::from(SOCK_DIAG)))?;
    // The kernel has answered by the time that `send` returns.
    kernel.set_nonblocking(true)?;
    kernel.send(&request(stream)?)?;
    let mut reply = [0; 1024];
    let length = kernel.read(&mut reply)?;
    data_segments(&reply[..length]).ok_or_else(|| io::ErrorKind::Unsupported.into())
}

/// An `nlmsghdr` and an `inet_diag_req_v2` for this one socket.
fn request(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let (local, peer) = (stream.local_addr()?, stream.peer_addr()?);
    let family = if local.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let (sequence_and_sender, any_state, any_interface, no_cookie) =
        ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    Ok([
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1), 0],
        &any_state,
        &local.port().to_be_bytes(),
        &peer.port().to_be_bytes(),
        &padded(local.ip()),
        &padded(peer.ip()),
        &any_interface,
        &no_cookie,
    ]
    .concat())
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    }
}

fn data_segments(reply: &[u8]) -> Option<u32> {
    let mut attributes = reply.get(REPLY_HEADER_BYTES..)?;
    loop {
        let (&[a, b, c, d], value) = attributes.split_first_chunk()?;
        let (length, kind) = (u16::from_ne_bytes([a, b]), u16::from_ne_bytes([c, d]));
        if kind == INET_DIAG_INFO {
            return Some(u32::from_ne_bytes(*value.get(DATA_SEGS_IN_OFFSET..)?.first_chunk()?));
        }
        attributes = attributes.get(usize::from(length).max(1).next_multiple_of(4)..)?;
    }
}

const AF_NETLINK: i32 = 16;
const SOCK_DIAG: i32 = 4;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const INET_DIAG_INFO: u16 = 2;
const REQUEST_BYTES: u32 = 72;
/// An `nlmsghdr` and an `inet_diag_msg`.
const REPLY_HEADER_BYTES: usize = 16 + 72;
/// In `struct tcp_info`, which only ever grows at its end.
const DATA_SEGS_IN_OFFSET: usize = 152;

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::{io::AsyncWriteExt, net::TcpListener};

    use super::*;
    use crate::sim::ANY_PORT;

    #[tokio::test]
    async fn counts_segments_that_one_read_would_join() {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        client.set_nodelay(true).unwrap();
        let (server, _) = listener.accept().await.unwrap();
        for sent in 1..=3 {
            client.write_all(b"x").await.unwrap();
            while server.peek(&mut [0; 3]).await.unwrap() < sent {}
            assert_eq!(received(&server).unwrap() as usize, sent);
        }
    }
}
