//! Every cause that nodeprobe can name. `explain` and the runbook are made from this table.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Level;

/// What the catalogue says about a code.
#[derive(Debug)]
pub struct Entry {
    pub name: &'static str,
    pub level: Level,
    pub topic: Topic,
    /// A few words, fit for an alert.
    pub title: &'static str,
    /// What was seen, and what workloads suffer.
    pub meaning: &'static str,
    pub fix: &'static str,
    pub owner: &'static str,
}

/// The question that a finding answers. Findings on one topic are confirmed and cleared together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Resolver,
    DnsTransport,
    Lookup,
    SearchList,
    Proxy,
    Path,
    Certificate,
    Request,
    Clock,
    ProviderId,
    Labels,
    Cloud,
    Api,
}

impl Topic {
    pub fn area(self) -> Area {
        match self {
            Self::Resolver | Self::DnsTransport | Self::Lookup | Self::SearchList => Area::Dns,
            Self::Proxy | Self::Path | Self::Certificate | Self::Request => Area::Endpoint,
            Self::Clock | Self::ProviderId | Self::Labels | Self::Cloud | Self::Api => Area::Node,
        }
    }
}

/// The parts of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Dns,
    Endpoint,
    #[serde(other)]
    Node,
}

impl Code {
    pub fn name(self) -> &'static str {
        self.entry().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }

    /// Whether it says that something failed without saying why.
    pub fn is_vague(self) -> bool {
        matches!(self, Self::IntermittentFailure | Self::TlsHandshakeFailed)
    }

    /// Whether its findings never have a target.
    pub fn is_node_wide(self) -> bool {
        !matches!(
            self.entry().topic,
            Topic::Lookup | Topic::Path | Topic::Certificate | Topic::Request
        )
    }

    /// The code that a misspelt one most likely means.
    pub fn closest_to(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .map(|code| (strsim::normalized_damerau_levenshtein(name, code.name()), *code))
            .filter(|(likeness, _)| *likeness > 0.6)
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .map(|(_, code)| code)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

macro_rules! catalogue {
    ($($code:ident($name:literal, $level:ident, $topic:ident, $owner:ident) {
        title: $title:literal, meaning: $meaning:literal, fix: $fix:literal,
    })*) => {
        /// A cause that nodeprobe can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($code),* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code),*];

            pub fn entry(self) -> &'static Entry {
                match self {
                    $(Self::$code => &Entry {
                        name: $name,
                        level: Level::$level,
                        topic: Topic::$topic,
                        title: $title,
                        meaning: $meaning,
                        fix: $fix,
                        owner: $owner,
                    }),*
                }
            }
        }
    };
}

const FIREWALL: &str = "the team that runs the firewall";
const NETWORK: &str = "the network team";
const PLATFORM: &str = "the cluster's platform team";
const ENDPOINT: &str = "the team that runs the endpoint";
const PROXY: &str = "the team that runs the proxy";
const ZONE: &str = "the team that runs DNS outside the cluster";

catalogue! {
    TlsSplitHelloDropped("tls_split_hello_dropped", Failure, Path, FIREWALL) {
        title: "A firewall drops TLS hellos that span two TCP segments",
        meaning: "A small ClientHello passes, and the same hello cut in two does not. A post-quantum \
            hello never fits one ordinary segment, so Go 1.23 and later, OpenSSL 3.5 and other new \
            clients get `TLS handshake timeout` or a reset, while older ones work.",
        fix: "Let the device that filters by server name see the whole hello before it decides; on \
            Suricata rules, add `ssl_state:client_hello` to the TLS drop rule. Until then, set \
            `GODEBUG=tlsmlkem=0` on Go workloads (`GODEBUG=tlskyber=0` on Go 1.23).",
    }
    PathMtuBlackHole("path_mtu_black_hole", Failure, Path, NETWORK) {
        title: "Full-size packets vanish on the path",
        meaning: "A handshake that hangs passes once its TCP segments are small. A link on the path \
            has a lower MTU than the pod, and the ICMP message that would say so is lost. \
            Post-quantum handshakes meet it first, but every large transfer is at risk.",
        fix: "Lower the CNI's MTU to what the path carries, clamp the TCP MSS at the gateway, or let \
            ICMP \"fragmentation needed\" (IPv6: \"packet too big\") through in both directions. \
            `GODEBUG=tlsmlkem=0` at best hides it until a larger packet is sent.",
    }
    PathMtuSuspected("path_mtu_suspected", Warning, Path, NETWORK) {
        title: "A handshake hung until the node learnt a lower path MTU",
        meaning: "A first handshake got no answer, and later ones passed with a smaller segment size. \
            That fits a one-way MTU black hole, which the kernel works around for about ten minutes \
            at a time. Workloads see an occasional time-out.",
        fix: "Lower the CNI's MTU to what the path carries, clamp the TCP MSS at the gateway, or let \
            ICMP \"fragmentation needed\" (IPv6: \"packet too big\") reach the server too.",
    }
    TlsLargeHelloDropped("tls_large_hello_dropped", Failure, Path, FIREWALL) {
        title: "Something drops large TLS hellos",
        meaning: "Hellos of post-quantum size fail with or without a post-quantum key share and in \
            segments of any size, while a small hello passes even when cut in two. A device or the \
            server limits the size of a ClientHello.",
        fix: "Raise the ClientHello size limit of the inspecting device or load balancer, or update \
            it. Until then, set `GODEBUG=tlsmlkem=0` on Go workloads (`GODEBUG=tlskyber=0` on Go 1.23).",
    }
    TlsPostQuantumRejected("tls_post_quantum_rejected", Failure, Path, FIREWALL) {
        title: "Something rejects the post-quantum key share",
        meaning: "Hellos that offer X25519MLKEM768 fail, while a classical hello of the same size \
            passes. An inspecting device or the server refuses a group that it should ignore.",
        fix: "Update the inspecting device or the server, or exempt this endpoint from inspection. \
            Until then, set `GODEBUG=tlsmlkem=0` on Go workloads (`GODEBUG=tlskyber=0` on Go 1.23).",
    }
    TlsHandshakeBlocked("tls_handshake_blocked", Failure, Path, FIREWALL) {
        title: "TCP connects, but no TLS hello gets an answer",
        meaning: "Every hello, of any size, meets silence or a reset. That is what a firewall does to \
            a server name that is not on its allow-list. A hung server looks the same.",
        fix: "Add the name to the egress allow-list: the firewall's, the service mesh's or a \
            name-based NetworkPolicy. If it is there already, check that the server is healthy.",
    }
    TlsClassicalRejected("tls_classical_rejected", Warning, Path, ENDPOINT) {
        title: "The server accepts only post-quantum hellos",
        meaning: "The server answers a classical hello with an alert and accepts a post-quantum one. \
            New clients work. Older ones, and any with post-quantum key exchange turned off, do not.",
        fix: "Enable a classical group such as X25519 on the server, or make sure that every client \
            offers X25519MLKEM768 and silence this finding with an override.",
    }
    TlsHandshakeFailed("tls_handshake_failed", Failure, Path, NETWORK) {
        title: "TLS handshakes fail, and the evidence fits no single cause",
        meaning: "A hello that workloads send fails every time, in a pattern that nodeprobe cannot pin \
            on one cause. The evidence shows what happened to each kind of hello.",
        fix: "Check that the port has a healthy backend and speaks TLS 1.2 or 1.3 for this name, with \
            an AEAD cipher and X25519, P-256 or P-384; nodeprobe offers nothing older. Then give the \
            evidence to whoever runs the firewalls, proxies, mesh and NetworkPolicy on the path.",
    }
    IntermittentFailure("intermittent_failure", Failure, Path, NETWORK) {
        title: "Identical attempts sometimes fail",
        meaning: "The same connection or DNS query passed at times and failed at others, so no cause \
            can be named. Workloads see occasional time-outs or resets. One lost DNS query is only a \
            warning.",
        fix: "Look for packet loss, a full conntrack table or NAT gateway, or one bad member behind a \
            load balancer, a firewall or the DNS Service.",
    }
    TcpTimeout("tcp_timeout", Failure, Path, NETWORK) {
        title: "TCP connections get no answer",
        meaning: "No SYN to the endpoint is answered, so something drops the packets or has no route \
            for them. Workloads see `i/o timeout` or `context deadline exceeded`.",
        fix: "Check the NetworkPolicy of this pod, then the security groups, network ACLs and routes \
            between the pod range and the endpoint.",
    }
    TcpRefused("tcp_refused", Failure, Path, ENDPOINT) {
        title: "TCP connections are refused",
        meaning: "The address answers, but nothing listens on the port, or a firewall rejects the \
            connection. Workloads see `connection refused`.",
        fix: "Check the port, that the service is running, and that no firewall rule rejects it.",
    }
    TcpUnreachable("tcp_unreachable", Failure, Path, NETWORK) {
        title: "There is no route to the endpoint",
        meaning: "The pod has no route to any of the endpoint's addresses, or a router reports them \
            unreachable. Workloads see `no route to host` or `network is unreachable`.",
        fix: "Check the routes of the pod, the node and the subnet, firewall rules that reject, and \
            that the endpoint has an address in a family that the pod can use.",
    }
    SomeAddressesFailing("some_addresses_failing", Failure, Path, NETWORK) {
        title: "Some of the endpoint's addresses fail",
        meaning: "The name has several addresses, and only some work. Workloads are slow or fail, \
            depending on the address they pick. Often one zone, or IPv6, has a path of its own.",
        fix: "Compare the routes, security groups, NetworkPolicy and health of the failing addresses \
            with the working ones, or take the failing ones out of DNS.",
    }
    ProxyUnreachable("proxy_unreachable", Failure, Proxy, PROXY) {
        title: "The HTTP proxy cannot be reached",
        meaning: "The proxy that this pod is told to use does not resolve or accepts no connection, so \
            nothing behind it could be checked. Workloads see `proxyconnect tcp` errors.",
        fix: "Check the address in `HTTPS_PROXY` or `HTTP_PROXY`, that the proxy is running, and that \
            NetworkPolicy and security groups let pods reach it.",
    }
    ProxyRefused("proxy_refused", Failure, Path, PROXY) {
        title: "The HTTP proxy does not let the request through",
        meaning: "The proxy accepts the connection, but opens no way to the endpoint. Status 403 is a \
            rule, 407 is about credentials, and 5xx or silence means that the proxy cannot reach it.",
        fix: "Allow the host and port on the proxy, or add the host to `NO_PROXY` if pods should reach \
            it directly.",
    }
    ProxyUnsupported("proxy_unsupported", Warning, Path, PLATFORM) {
        title: "The endpoint is behind a kind of proxy that nodeprobe cannot use",
        meaning: "nodeprobe speaks to `http://` proxies only. The target is behind an `https://` or \
            SOCKS proxy, so it was not checked.",
        fix: "Set the target's `proxy` to an `http://` address of the same proxy, or to `none`.",
    }
    TlsUntrustedCertificate("tls_untrusted_certificate", Failure, Certificate, FIREWALL) {
        title: "The certificate is not trusted",
        meaning: "The server's chain does not lead to a trusted root. Something intercepts TLS, the \
            endpoint uses a private CA, or the server leaves out an intermediate. Workloads see \
            `certificate signed by unknown authority`.",
        fix: "If the issuer is an inspecting device, exempt the endpoint from inspection. If the issuer \
            is expected, have the server send its whole chain, and trust the CA in workloads and in \
            nodeprobe (`--ca-file` or `caFile`).",
    }
    TlsNameMismatch("tls_name_mismatch", Failure, Certificate, ENDPOINT) {
        title: "The certificate is for another name",
        meaning: "The chain is trusted, but does not cover the name that was asked for. The name may \
            resolve to the wrong server.",
        fix: "Check that the address is the endpoint's own. If it is, add the name to the certificate's \
            subject alternative names.",
    }
    TlsCertificateExpired("tls_certificate_expired", Failure, Certificate, ENDPOINT) {
        title: "The certificate has expired or is not yet valid",
        meaning: "By this node's clock, a certificate in the chain is outside its period of validity.",
        fix: "If the node's time in the evidence is right, have the certificate renewed and the server \
            reloaded. If it is wrong, repair time synchronisation on the node.",
    }
    TlsCertificateExpiring("tls_certificate_expiring", Warning, Certificate, ENDPOINT) {
        title: "The certificate expires soon",
        meaning: "The server's certificate has less than 14 days left and is in the last fifth of its \
            life, by when automatic renewal has usually happened.",
        fix: "Renew the certificate, or find out why its renewal has not reached the server.",
    }
    HttpFailed("http_failed", Failure, Request, ENDPOINT) {
        title: "The HTTP request fails",
        meaning: "The connection works, but the `GET` gets no HTTP answer, or not the expected status.",
        fix: "Check the service behind the endpoint, the URL's scheme and path, and any proxy, mesh or \
            layer-7 NetworkPolicy that filters requests.",
    }
    ClockSkew("clock_skew", Failure, Clock, PLATFORM) {
        title: "The node's clock is off",
        meaning: "The node's clock is at least 30 seconds from the `Date` of every endpoint that sent \
            one. Short-lived tokens fail long before certificates do.",
        fix: "Repair time synchronisation on the node, and check that it can reach its time servers. If \
            other nodes report the same difference, suspect the endpoint's clock.",
    }
    DnsWrongNameserver("dns_wrong_nameserver", Failure, Resolver, PLATFORM) {
        title: "Pods are given the wrong nameserver",
        meaning: "The nameserver in resolv.conf is dead or does not know the cluster, while the DNS \
            Service answers at another address. This is typical of autoscaled nodes whose kubelet \
            fell back to a default address.",
        fix: "Set the kubelet's `clusterDNS` (`--cluster-dns`) to the DNS Service IP in the template of \
            this node's pool. Then recreate the node's pods, nodeprobe's too: a pod keeps its \
            resolv.conf for life.",
    }
    DnsLocalCacheDown("dns_local_cache_down", Failure, Resolver, PLATFORM) {
        title: "The node-local DNS cache does not answer",
        meaning: "resolv.conf points to a cache on the node, which fails while the DNS Service works.",
        fix: "Restart the cache on this node, or install it: its DaemonSet may not tolerate the node's \
            taints. Check that NetworkPolicy allows the cache's address. If the node should have no \
            cache, correct the kubelet's `clusterDNS` and recreate its pods.",
    }
    DnsWrongClusterDomain("dns_wrong_cluster_domain", Failure, Resolver, PLATFORM) {
        title: "DNS does not know the cluster domain that pods are given",
        meaning: "DNS answers, but not for `kubernetes.default.svc` in this pod's cluster domain, so no \
            Service name resolves.",
        fix: "Make the kubelet's `clusterDomain` equal to the zone that the cluster's DNS serves, then \
            recreate the node's pods. If `dns.clusterDomain` is set, check that too.",
    }
    DnsNameserverFailing("dns_nameserver_failing", Failure, Resolver, PLATFORM) {
        title: "One of several nameservers fails",
        meaning: "Some of the nameservers in resolv.conf work and others do not. Lookups wait for a \
            time-out or get a wrong answer, depending on the order and on the C library.",
        fix: "Repair the failing server or the path to it (NetworkPolicy, security groups), or remove it \
            from the kubelet's `clusterDNS` or the pod's `dnsConfig`.",
    }
    DnsReplicaFailing("dns_replica_failing", Failure, Resolver, PLATFORM) {
        title: "Some DNS pods do not answer this node",
        meaning: "The DNS Service works, but some of its ready pods fail when asked directly. The share \
            of lookups that lands on them is slow or fails. It is a warning when no pod can be asked \
            directly and yet the Service loses nothing.",
        fix: "If every node reports the same pod, restart it. Otherwise let DNS traffic, over UDP and \
            TCP, pass between this node and the pod's: security groups, NetworkPolicy, the CNI's routes.",
    }
    DnsServiceUnreachable("dns_service_unreachable", Failure, Resolver, PLATFORM) {
        title: "The DNS Service IP fails while its pods answer",
        meaning: "The DNS pods answer at their own addresses, so this node does not forward the Service \
            IP to them. Other Services are likely to be dead here too.",
        fix: "Check kube-proxy, or the CNI that replaces it, on this node, and any NetworkPolicy or host \
            firewall rule that matches the Service IP.",
    }
    DnsNoEndpoints("dns_no_endpoints", Failure, Resolver, PLATFORM) {
        title: "The DNS Service has no ready pod",
        meaning: "Nothing answers, and the Kubernetes API lists no ready endpoint for the DNS Service.",
        fix: "Find out why the DNS pods are not ready: scaled to zero, crashing, or unable to tolerate \
            the nodes' taints.",
    }
    DnsUnreachable("dns_unreachable", Failure, Resolver, PLATFORM) {
        title: "No DNS server works",
        meaning: "None of this pod's name servers gives a usable answer, and nothing shows why.",
        fix: "Check for a default-deny NetworkPolicy over this pod, then that port 53, over UDP and TCP, \
            can pass between nodes, and that the DNS pods are healthy.",
    }
    DnsServiceBypassed("dns_service_bypassed", Warning, Resolver, PLATFORM) {
        title: "The DNS Service fails, but this pod does not use it",
        meaning: "This pod's nameserver works and the DNS Service IP does not. Pods that ask the Service \
            fail, and a cache that forwards to it will fail as its entries expire.",
        fix: "Check kube-proxy on this node, NetworkPolicy and the DNS pods. If the cluster does not use \
            the Service, set `dns.serviceIP` to `none`.",
    }
    DnsUpstreamFailing("dns_upstream_failing", Failure, Lookup, ZONE) {
        title: "The resolver cannot look up outside names",
        meaning: "The nameserver is up, but lookups of names outside the cluster time out or end in an \
            error. With a target, only that name is affected. It is a warning when only one of a name's \
            A and AAAA queries times out.",
        fix: "Check the resolver that the cluster's DNS forwards to (`forward` in the Corefile, or the \
            node's resolv.conf), its rules for this zone, and the NetworkPolicy and security groups on \
            the way to it.",
    }
    DnsNameNotFound("dns_name_not_found", Failure, Lookup, ZONE) {
        title: "The name does not exist",
        meaning: "The resolver says that the name has no address. Workloads see `no such host`.",
        fix: "Check the spelling and the region. If the name resolves elsewhere, a private zone or a DNS \
            filter hides it here: add the record to that zone, or narrow the zone.",
    }
    DnsTcpBlocked("dns_tcp_blocked", Failure, DnsTransport, NETWORK) {
        title: "DNS works over UDP but not over TCP",
        meaning: "Short answers arrive. A long one is truncated, and the retry over TCP fails.",
        fix: "Allow TCP as well as UDP to the DNS port in NetworkPolicy and security groups, and check \
            that the DNS Service has a TCP port.",
    }
    DnsUdpBlocked("dns_udp_blocked", Failure, DnsTransport, NETWORK) {
        title: "DNS works over TCP but not over UDP",
        meaning: "Resolvers ask over UDP and do not turn to TCP after silence, so lookups fail.",
        fix: "Allow UDP as well as TCP to the DNS port in NetworkPolicy and security groups, and check \
            for stale conntrack entries on the node.",
    }
    DnsSearchHijack("dns_search_hijack", Failure, SearchList, ZONE) {
        title: "A search domain captures outside names",
        meaning: "With a search suffix appended, the name resolves to other addresses than its own, and \
            resolvers try the suffix first. A wildcard record is the usual cause. Workloads reach the \
            wrong server and report a certificate for another name.",
        fix: "Remove the wildcard record, or take the suffix out of the node's search list. For one \
            workload, lower `ndots` in its `dnsConfig` or end the name with a dot.",
    }
    DnsSearchSuffixFailing("dns_search_suffix_failing", Failure, SearchList, ZONE) {
        title: "A search domain answers with something other than NXDOMAIN",
        meaning: "A search suffix gives an error, an empty answer or silence for names that do not \
            exist. musl ends its search there, so Alpine pods cannot resolve the name; other pods go \
            on, after a delay if the suffix is silent.",
        fix: "Make the zone's server answer NXDOMAIN, or take the suffix out of the node's search list. \
            For one workload, lower `ndots` in its `dnsConfig` or end the name with a dot.",
    }
    NodeProviderIdMissing("node_provider_id_missing", Failure, ProviderId, PLATFORM) {
        title: "The Node has no providerID",
        meaning: "The Node should have been matched to a cloud instance by now, and `spec.providerID` is \
            still empty. It keeps its `uninitialized` taint, gets no region or address, and its \
            autoscaler may replace it.",
        fix: "Look for `instance not found` in the cloud controller manager's log. Passing \
            `--provider-id` to the kubelet avoids the lookup.",
    }
    NodeLabelMissing("node_label_missing", Failure, Labels, PLATFORM) {
        title: "The Node lacks a required label",
        meaning: "A label in `node.requiredLabels` is not on the Node after the grace period.",
        fix: "Add the label to the template of this node's pool, or take it out of `node.requiredLabels`.",
    }
    CloudUnknown("cloud_unknown", Warning, Cloud, PLATFORM) {
        title: "The cloud's endpoints are not being checked",
        meaning: "Neither the Node nor the pod's variables tell the cloud and its region, so no identity \
            endpoint was chosen.",
        fix: "Set `cloud.provider` and `cloud.region`. Outside a cloud, set `cloud.provider` to `none`.",
    }
    KubernetesApiForbidden("kubernetes_api_forbidden", Warning, Api, PLATFORM) {
        title: "The Kubernetes API refuses the agent",
        meaning: "The agent's ServiceAccount lacks a permission that its configuration needs. Probing \
            goes on with what the agent last knew.",
        fix: "Apply the chart's ClusterRole and its binding again, or grant the verb in the evidence.",
    }
    KubernetesApiUnreachable("kubernetes_api_unreachable", Warning, Api, PLATFORM) {
        title: "The agent cannot reach the Kubernetes API",
        meaning: "The API server does not answer from this pod. Probing goes on with what the agent last \
            knew.",
        fix: "Check the API server, NetworkPolicy, and kube-proxy on this node. Where Services are dead, \
            set `kubernetes.apiServer` to the API's own address.",
    }
}
