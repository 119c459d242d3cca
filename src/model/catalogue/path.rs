//! Faults on the way to an endpoint, up to the answer to a hello.

macro_rules! entries { ($next:path $(, $later:path)*; $($earlier:tt)*) => { $next! { $($later),*; $($earlier)*
    TlsSplitHelloDropped("tls_split_hello_dropped", Failure, Path, FIREWALL) {
        title: "A firewall drops TLS hellos that span two TCP segments",
        meaning: "A small ClientHello passes, and the same hello cut in two does not. A post-quantum \
            hello never fits one ordinary segment, so Go 1.23 and later, OpenSSL 3.5 and other new \
            clients get `TLS handshake timeout` or a reset, while older ones work.",
        fix: "Let the device that filters by server name see the whole hello before it decides; on \
            Suricata rules, add `ssl_state:client_hello` to the TLS drop rule. On AWS Network Firewall, \
            use strict rule order with the default action `aws:drop_established_app_layer_to_server` \
            in place of `aws:drop_established`, and no catch-all drop rule of your own. Until then, \
            turn post-quantum key exchange off in the workloads.",
    }
    PathMtuBlackHole("path_mtu_black_hole", Failure, Path, NETWORK) {
        title: "Full-size packets vanish on the path",
        meaning: "A handshake hangs, and passes once its packets are small. A link on the path \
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
            it. Until then, turn post-quantum key exchange off in the workloads.",
    }
    TlsPostQuantumRejected("tls_post_quantum_rejected", Failure, Path, FIREWALL) {
        title: "Something rejects the post-quantum key share",
        meaning: "Hellos that offer X25519MLKEM768 fail, while a classical hello of the same size \
            passes. An inspecting device or the server refuses a group that it should ignore.",
        fix: "Update the inspecting device or the server, or exempt this endpoint from inspection. \
            Until then, turn post-quantum key exchange off in the workloads.",
    }
    TlsClientBlocked("tls_client_blocked", Warning, Clients, FIREWALL) {
        title: "Some runtimes' TLS hellos do not get through",
        meaning: "The usual classical and post-quantum hellos pass, while a hello like that of a \
            named runtime never does. Workloads on that runtime get a time-out or a reset, and others \
            will when they move to it. It is a failure for a profile that `clients` names.",
        fix: "Update the device that inspects TLS, or exempt this endpoint from inspection. It must \
            read the whole hello before it decides, and ignore extensions and values that it does \
            not know. The evidence names the feature that matters.",
    }
    TlsHandshakeBlocked("tls_handshake_blocked", Failure, Path, FIREWALL) {
        title: "TCP connects, but something stops every TLS hello",
        meaning: "Every hello, of any size, meets silence, a reset or a close, and the evidence has a \
            sign that the server itself is not the reason. That is what a firewall or a gateway does \
            to a server name that is not on its allow-list.",
        fix: "Add the name to the egress allow-list: the firewall's, the gateway's, the service mesh's \
            or a name-based NetworkPolicy. If it is there already, read that device's log.",
    }
    TlsClassicalRejected("tls_classical_rejected", Warning, Path, ENDPOINT) {
        title: "The server accepts only post-quantum hellos",
        meaning: "The server answers a classical hello with an alert and accepts a post-quantum one. \
            New clients work. Older ones, and any with post-quantum key exchange turned off, do not.",
        fix: "Enable a classical group such as X25519 on the server, or make sure that every client \
            offers X25519MLKEM768 and silence this finding with an override.",
    }
    TlsHandshakeFailed("tls_handshake_failed", Failure, Path, NETWORK) {
        title: "TLS handshakes fail, and the cause is open",
        meaning: "A hello that workloads send fails every time, and no experiment singles out one \
            cause. The evidence lists the candidates, and what happened to each kind of hello. It is \
            a warning when the server merely lacks nodeprobe's ciphers and answers older clients.",
        fix: "Check that the port has a healthy backend that speaks TLS 1.2 or 1.3 for this name, and \
            try a longer `--timeout`. Then give the evidence to whoever runs the firewalls, proxies, \
            mesh and NetworkPolicy on the path.",
    }
    TlsNotServed("tls_not_served", Failure, Path, ENDPOINT) {
        title: "The port answers in another protocol than TLS",
        meaning: "The first bytes from the port are not TLS, so nodeprobe sends it few further hellos: \
            SSH and MySQL servers ban a host for them. \
            Workloads that expect TLS see `first record does not look like a TLS handshake`.",
        fix: "Check the port. For plain HTTP use an `http://` target, and for a database or another \
            protocol `tcp://`, which sends it nothing. If the port should speak TLS, a device on the way answers in its place.",
    }
    EndpointSlow("endpoint_slow", Warning, Path, ENDPOINT) {
        title: "The endpoint answers, but slowly",
        meaning: "A step keeps taking more than half the time-out, so workloads with short deadlines \
            fail. It is a failure when a handshake passes only if it is given more than the time-out.",
        fix: "Look at the load of the server and of any proxy or inspecting device before it. If the \
            path is meant to be this slow, raise `timeout`.",
    }
    TcpConnectsDelayed("tcp_connects_delayed", Warning, Path, NETWORK) {
        title: "Connections open only after their SYN is sent again",
        meaning: "The first SYN of a connection is often lost and nothing else is, so connections take \
            a second or more to open. Under more load they will time out.",
        fix: "Look for a NAT gateway that is short of SNAT ports, a full conntrack table or failed \
            inserts on the node (`conntrack -S`), and a full accept queue at the server.",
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
    UnexpectedlyReachable("unexpectedly_reachable", Failure, Path, NETWORK) {
        title: "A target that should be blocked answers",
        meaning: "The target has `expect: blocked`, and this pod got an answer from it. So could any \
            workload under the same rules. A sidecar or gateway that accepts every connection, or \
            shows a page of its own, looks the same.",
        fix: "Check that the NetworkPolicy, security group or firewall rule covers this node and this \
            pod's namespace, and that the node's CNI enforces policies.",
    }
    ProxyUnreachable("proxy_unreachable", Failure, Proxy, PROXY) {
        title: "The proxy cannot be reached",
        meaning: "The proxy that this pod is told to use does not resolve, accepts no connection or \
            fails its own TLS handshake, so nothing behind it could be checked. Workloads see `proxyconnect tcp` errors.",
        fix: "Check the address in `HTTPS_PROXY` or `HTTP_PROXY`, that the proxy is running, and that \
            NetworkPolicy and security groups let pods reach it.",
    }
    ProxyRefused("proxy_refused", Failure, Path, PROXY) {
        title: "The proxy does not let the request through",
        meaning: "The proxy accepts the connection, but opens no way to the endpoint. Status 403 is a \
            rule, 407 is about credentials, and 5xx or silence means that the proxy cannot reach it.",
        fix: "Allow the host and port on the proxy, or add the host to `NO_PROXY` if pods should reach \
            it directly.",
    }
    ProxyUnsupported("proxy_unsupported", Warning, Path, PLATFORM) {
        title: "The endpoint is behind a kind of proxy that nodeprobe cannot use",
        meaning: "nodeprobe speaks to `http://`, `https://` and SOCKS5 proxies. The target is behind a \
            SOCKS4 proxy, so it was not checked.",
        fix: "Set the target's `proxy` to a `socks5://` or `http://` address of the same proxy, or to `none`.",
    }
}}}
pub(super) use entries;
