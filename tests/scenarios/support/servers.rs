//! The servers that most scenarios need.
//!
//! Only 127.0.0.1 hands out ports for websites. A site's other addresses reuse that port, so that
//! tests which run at the same time never collide.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use nodeprobe::sim::{
    ANY_PORT, Action, Authority, ClientHello, DnsAnswer, DnsQuestion, DnsServer, Fault,
    HttpResponse, Identity, Middlebox, Tls, Validity, Website, Zone,
};
use socket2::{Domain, Socket, Type};

pub const HOST: &str = "sts.example.test";
pub const OTHER_HOST: &str = "vault.example.test";
pub const THIRD_HOST: &str = "registry.example.test";
pub const CLUSTER_NAME: &str = "kubernetes.default.svc.cluster.local";

/// The CA that every pod trusts.
pub static CA: LazyLock<Authority> = LazyLock::new(|| Authority::root("Test CA").unwrap());

/// A healthy HTTPS server for every name under `example.test`.
pub fn origin() -> SocketAddr {
    static ORIGIN: LazyLock<Website> = LazyLock::new(|| website(Tls::new(identity())));
    ORIGIN.address()
}

pub fn identity() -> Identity {
    CA.issue(&[HOST, "*.example.test"], Validity::current()).unwrap()
}

pub fn website(tls: Tls) -> Website {
    Website::start(ANY_PORT, Some(tls), |_| HttpResponse::new(200)).unwrap()
}

/// In front of [`origin`].
pub fn middlebox(policy: impl Fn(&ClientHello) -> Action + Send + Sync + 'static) -> Middlebox {
    Middlebox::start(ANY_PORT, origin(), policy).unwrap()
}

pub fn faulty(fault: Fault) -> Middlebox {
    middlebox(move |hello| fault.judge(hello))
}

/// A middlebox that has its fault only while the switch is on.
pub fn switchable(fault: Fault, switch: &Switch) -> Middlebox {
    let switch = switch.clone();
    middlebox(move |hello| if switch.is_on() { fault.judge(hello) } else { Action::Pass })
}

pub fn loopback(host: u8) -> IpAddr {
    Ipv4Addr::new(127, 0, 0, host).into()
}

/// The port of `first`, at 127.0.0.`host`.
pub fn beside(first: SocketAddr, host: u8) -> SocketAddr {
    SocketAddr::new(loopback(host), first.port())
}

/// The cluster's own name, and the three hosts at 127.0.0.1.
pub fn zone() -> Zone {
    let names = [CLUSTER_NAME, HOST, OTHER_HOST, THIRD_HOST];
    names.iter().fold(Zone::default(), |zone, name| zone.with(name, &[loopback(1)]))
}

/// At 127.0.0.`host`. `policy` gets the answer of [`zone`], and may give another.
pub fn dns(
    host: u8,
    policy: impl Fn(&DnsQuestion, DnsAnswer) -> DnsAnswer + Send + Sync + 'static,
) -> DnsServer {
    let zone = zone();
    DnsServer::start(loopback(host), move |question| policy(question, zone.answer(question)))
        .unwrap()
}

pub fn healthy_dns(host: u8) -> DnsServer {
    dns(host, |_, answer| answer)
}

pub fn silent_dns(host: u8) -> DnsServer {
    dns(host, |_, _| DnsAnswer::Silence)
}

/// A port that is held, and at which no connection can be made.
pub struct DeadPort {
    socket: Socket,
    _queued: Option<TcpStream>,
}

impl DeadPort {
    pub fn refusing(address: SocketAddr) -> Self {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None).unwrap();
        socket.bind(&address.into()).unwrap();
        Self { socket, _queued: None }
    }

    /// Linux drops every SYN to a listener whose queue is full.
    pub fn silent(address: SocketAddr) -> Self {
        let port = Self::refusing(address);
        port.socket.listen(0).unwrap();
        Self { _queued: Some(TcpStream::connect(port.address()).unwrap()), ..port }
    }

    pub fn address(&self) -> SocketAddr {
        self.socket.local_addr().unwrap().as_socket().unwrap()
    }
}

/// Turns a fault on and off under a running probe.
#[derive(Clone)]
pub struct Switch(Arc<AtomicBool>);

impl Switch {
    pub fn new(on: bool) -> Self {
        Self(Arc::new(on.into()))
    }

    pub fn set(&self, on: bool) {
        self.0.store(on, Ordering::SeqCst);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// Whether it was on. It is off afterwards.
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}
