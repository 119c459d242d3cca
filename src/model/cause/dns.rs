//! Lists the faults of name servers, names and resolv.conf, each with its evidence.

mod evidence;

use std::{net::SocketAddr, time::Duration};

pub use self::evidence::{
    Effect, ExistenceCounts, Impact, LossStats, QueryTally, ResponseKind, ServerResults,
    StepResult, Walk,
};
use crate::model::{Code, Flaw, Library, ResolvConf, Server, Transport};

#[derive(Clone, Debug)]
pub enum DnsCause {
    /// Found by comparing the servers, whose results are the evidence.
    Servers {
        fault: ServerFault,
        results: Vec<ServerResults>,
    },
    FlawedFile(Flaw),
    /// Only the Service knows a cluster name, and this pod does not use it.
    NameNeedsClusterDns {
        name: String,
        counts: Vec<ExistenceCounts>,
    },
    NameNotFound {
        walk: Walk,
        counts: Vec<ExistenceCounts>,
    },
    /// `proxy` is its address as configured.
    ProxyNotFound {
        proxy: String,
        walk: Walk,
    },
    /// A name with enough dots is found only through the search list, which musl then skips.
    NotSearchedByMusl {
        walk: Walk,
        conf: ResolvConf,
    },
    AnswersDisagree {
        name: String,
        counts: Vec<ExistenceCounts>,
        impacts: Vec<Impact>,
    },
    /// These names draw errors or silence from a resolver that is up.
    NamesFailing {
        walks: Vec<Walk>,
        others_resolve: bool,
    },
    /// Replies carry another name than was asked for.
    Renamed {
        walk: Walk,
        to: String,
    },
    /// Names that no cache holds fail at these servers. Those in `working` resolve them.
    UncachedNamesFailing {
        under: String,
        failing: Vec<(Server, QueryTally)>,
        working: Vec<Server>,
    },
    AaaaFailing {
        walks: Vec<Walk>,
        impacts: Vec<Impact>,
    },
    /// The name has IPv6 addresses, and its A query fails.
    OnlyAaaaAnswered {
        walk: Walk,
        impacts: Vec<Impact>,
    },
    EdnsFailing {
        server: Server,
        names: Vec<(String, QueryTally)>,
        libraries: Vec<Library>,
    },
    SearchHijack {
        suffix: String,
        captured: StepResult,
        own: StepResult,
        conf: ResolvConf,
    },
    SuffixFailing {
        suffix: String,
        server: Server,
        result: StepResult,
        impacts: Vec<Impact>,
        conf: ResolvConf,
    },
    /// `walk` is the slowest of `names` slow lookups.
    Slow {
        walk: Walk,
        names: usize,
        impacts: Vec<Impact>,
        timeout: Duration,
    },
}

/// `own` are resolv.conf's servers, and `service` the DNS Service's addresses.
#[derive(Clone, Debug)]
pub enum ServerFault {
    NoNameserver,
    SomeNameservers {
        failing: Vec<SocketAddr>,
        of: usize,
    },
    /// `routed` are the pods that the Service sends this node's queries to, if not all of them.
    Replicas {
        failing: Vec<SocketAddr>,
        of: usize,
        routed: Option<Vec<SocketAddr>>,
    },
    ServiceBypassed {
        service: Vec<SocketAddr>,
        own: Vec<SocketAddr>,
    },
    LocalCacheDown {
        own: Vec<SocketAddr>,
        service: Vec<SocketAddr>,
    },
    WrongNameserver {
        own: Vec<SocketAddr>,
        service: Vec<SocketAddr>,
        is_non_cluster: bool,
        searches_cluster: bool,
    },
    /// `own` work, but neither they nor the search list are the cluster's.
    NotClusterDns {
        own: Vec<SocketAddr>,
        service: Vec<SocketAddr>,
    },
    ServiceUnreachable {
        service: Vec<SocketAddr>,
    },
    NoEndpoints,
    /// Without `right`, nothing has shown that the domain is what is wrong.
    WrongDomain {
        asked: String,
        right: Option<String>,
        search: Vec<String>,
        knows_service: bool,
    },
    /// Outside names are answered, and cluster names meet silence.
    ClusterNamesUnanswered {
        servers: Vec<SocketAddr>,
    },
    /// On the host's network, while the Service works.
    HostResolverDown {
        own: Vec<SocketAddr>,
        service: Vec<SocketAddr>,
    },
    Unreachable {
        servers: Vec<SocketAddr>,
        knows_service: bool,
    },
    TransportBlocked {
        transport: Transport,
        servers: Vec<SocketAddr>,
    },
    /// `own` cannot look up outside names, though `other` can.
    NoUpstream {
        own: Server,
        other: Server,
    },
    /// Outside names fail at times, while the cluster's own never do.
    UpstreamUnsteady {
        failed: usize,
        knows_pods: bool,
    },
    /// `lost` counts the queries of the sample too.
    Loss {
        servers: Vec<SocketAddr>,
        lost: usize,
        sample: LossStats,
    },
    /// A socket that has been open for long gets no answer, while new ones do.
    StaleFlow {
        server: Server,
    },
}

impl DnsCause {
    pub fn code(&self) -> Code {
        match self {
            Self::Servers { fault, .. } => fault.code(),
            Self::FlawedFile(_) => Code::DnsResolvConfInvalid,
            Self::NameNeedsClusterDns { .. } => Code::DnsNotClusterDns,
            Self::NameNotFound { .. } | Self::NotSearchedByMusl { .. } => Code::DnsNameNotFound,
            Self::ProxyNotFound { .. } => Code::ProxyUnreachable,
            Self::AnswersDisagree { .. } => Code::DnsAnswersDisagree,
            Self::UncachedNamesFailing { working, .. } if !working.is_empty() => {
                Code::DnsReplicaFailing
            }
            Self::NamesFailing { .. }
            | Self::Renamed { .. }
            | Self::UncachedNamesFailing { .. }
            | Self::OnlyAaaaAnswered { .. } => Code::DnsUpstreamFailing,
            Self::AaaaFailing { .. } => Code::DnsAaaaFailing,
            Self::EdnsFailing { .. } => Code::DnsEdnsFailing,
            Self::SearchHijack { .. } => Code::DnsSearchHijack,
            Self::SuffixFailing { .. } => Code::DnsSearchSuffixFailing,
            Self::Slow { .. } => Code::DnsSlow,
        }
    }
}

impl ServerFault {
    pub fn code(&self) -> Code {
        match self {
            Self::NoNameserver => Code::DnsResolvConfInvalid,
            Self::SomeNameservers { .. } => Code::DnsNameserverFailing,
            Self::Replicas { .. } => Code::DnsReplicaFailing,
            Self::ServiceBypassed { .. } => Code::DnsServiceBypassed,
            Self::LocalCacheDown { .. } => Code::DnsLocalCacheDown,
            Self::WrongNameserver { .. } => Code::DnsWrongNameserver,
            Self::NotClusterDns { .. } => Code::DnsNotClusterDns,
            Self::ServiceUnreachable { .. } => Code::DnsServiceUnreachable,
            Self::NoEndpoints => Code::DnsNoEndpoints,
            Self::WrongDomain { .. } => Code::DnsWrongClusterDomain,
            Self::ClusterNamesUnanswered { .. }
            | Self::HostResolverDown { .. }
            | Self::Unreachable { .. } => Code::DnsUnreachable,
            Self::TransportBlocked { transport: Transport::Tcp, .. } => Code::DnsTcpBlocked,
            Self::TransportBlocked { transport: Transport::Udp, .. } => Code::DnsUdpBlocked,
            Self::NoUpstream { .. } | Self::UpstreamUnsteady { .. } => Code::DnsUpstreamFailing,
            Self::Loss { .. } | Self::StaleFlow { .. } => Code::IntermittentFailure,
        }
    }
}
