//! A cause on the path, in words fit for a ticket.

use std::net::{IpAddr, SocketAddr};

use super::{
    matrix::{Matrix, Outcome},
    path::Case,
    table::{Cause, Direction},
};
use crate::model::{
    Attempt, Code, Failure, Finding, Hello, HelloTally, Proxy, Step, StepFailure, Target, Via,
    list, span,
};

/// The finding for a cause that `cases`, out of `tried` addresses, have in common.
pub fn finding(target: &Target, cause: &Cause, cases: &[&Case], tried: usize) -> Finding {
    let mut finding =
        headline(target, cause, cases).about(&target.name).with_evidence(evidence_of(cases));
    if cases.len() < tried {
        finding = finding.with_evidence([format!(
            "this holds for {} of the {tried} addresses tried",
            cases.len()
        )]);
    }
    finding
}

pub fn some_addresses(target: &Target, dead: &[&Case], all: &[Case]) -> Finding {
    let is_dead = |case: &&Case| dead.iter().any(|other| other.address == case.address);
    let reached: Vec<_> =
        all.iter().filter(|case| !is_dead(case)).map(|case| case.address).collect();
    let family_is_dead = |is_v4: bool| {
        dead.iter().all(|case| case.address.is_ipv4() == is_v4)
            && reached.iter().all(|address| address.is_ipv4() != is_v4)
    };
    let endpoint = target.authority();
    let summary = match (family_is_dead(true), family_is_dead(false)) {
        (true, _) => format!("{endpoint} can be reached over IPv6, but not over IPv4"),
        (_, true) => format!("{endpoint} can be reached over IPv4, but not over IPv6"),
        _ => format!(
            "{endpoint} fails at {} of its {} addresses: {}",
            dead.len(),
            all.len(),
            ips(dead)
        ),
    };
    Finding::new(Code::SomeAddressesFailing, summary)
        .about(&target.name)
        .with_evidence([format!("reached: {}", list(reached))])
        .with_evidence(evidence_of(dead))
}

pub fn proxy_unreachable(proxy: &Proxy, cases: &[&Case], tried: usize) -> Finding {
    let extent = if cases.len() < tried { format!(" at {}", ips(cases)) } else { String::new() };
    Finding::new(Code::ProxyUnreachable, format!("The proxy {proxy} accepts no connection{extent}"))
        .with_evidence(evidence_of(cases))
}

pub fn proxy_credentials(proxy: &Proxy, cases: &[&Case]) -> Finding {
    let fault = if proxy.authorization.is_some() {
        "does not accept this pod's credentials"
    } else {
        "wants credentials"
    };
    Finding::new(Code::ProxyRefused, format!("The proxy {proxy} {fault} (status 407)"))
        .with_evidence(evidence_of(cases))
        .with_first_step(format!(
            "Put a valid, percent-encoded user and password in the URL in {}.",
            proxy.source
        ))
}

/// Where the attempts went, the step that failed, and a line for each hello.
pub fn evidence(target: &Target, matrix: &Matrix<'_>) -> Vec<String> {
    let real = || matrix.real.iter().flat_map(|&hello| matrix.row(hello));
    let failures = real().filter(|attempt| matrix.outcome(attempt) != Outcome::Passed);
    let step = failures
        .filter_map(|attempt| Some(attempt.failure.as_ref()?.step))
        .max()
        .unwrap_or(Step::Connect);
    let place = match &target.via {
        Via::Proxy(proxy) => format!("proxy {} (from {})", matrix.address, proxy.source),
        _ => format!("address {}", matrix.address),
    };
    let mut lines = vec![format!("{place}: fails at the {} step", step.name())];
    if step < Step::Handshake {
        lines.push(format!("connections: {}", tally(matrix, real())));
        return lines;
    }

    let in_small_segments =
        [Hello::CLASSICAL, Hello::PADDED, Hello::SPLIT].map(Hello::in_small_segments);
    lines.extend(
        Hello::WAVE
            .into_iter()
            .chain(in_small_segments)
            .filter_map(|hello| Some(format!("{hello}{}", row(matrix, hello)?))),
    );
    let mut sizes: Vec<_> = real().filter_map(|attempt| attempt.mss).collect();
    sizes.dedup();
    lines.push(match (sizes.first(), sizes.iter().min()) {
        (Some(first), Some(least)) if least < first => {
            format!("a full TCP segment held {first} bytes at first, and {least} later")
        }
        (Some(size), _) => format!("a full TCP segment holds {size} bytes"),
        (None, _) => return lines,
    });
    lines
}

pub fn hello_tallies(matrix: &Matrix<'_>) -> Vec<HelloTally> {
    let tally = |hello| {
        let mut failed =
            matrix.row(Some(hello)).filter(|attempt| matrix.outcome(attempt) != Outcome::Passed);
        let failure = failed.find_map(|attempt| Some(failure(attempt, attempt.failure.as_ref()?)));
        HelloTally {
            hello,
            passed: matrix.passes(hello),
            total: matrix.row(Some(hello)).count(),
            failure,
        }
    };
    Hello::WAVE.into_iter().map(tally).filter(|tally| tally.total > 0).collect()
}

/// Such as ` (279 bytes): 4 of 4 passed`. `None` if the hello was not tried.
pub fn row(matrix: &Matrix<'_>, hello: Hello) -> Option<String> {
    let first = matrix.row(Some(hello)).find_map(|attempt| attempt.handshake.as_ref());
    let size = first.map(|facts| format!(" ({} bytes)", facts.hello_bytes)).unwrap_or_default();
    let outcomes = tally(matrix, matrix.row(Some(hello)));
    (!outcomes.is_empty()).then(|| format!("{size}: {outcomes}"))
}

/// How an attempt failed, such as `no answer in 5.0 s`.
pub fn failure(attempt: &Attempt, failure: &StepFailure) -> String {
    let received = attempt.handshake.as_ref().map_or(0, |facts| facts.received_bytes);
    let waited = span(attempt.timings.of(failure.step).unwrap_or_default());
    match (&failure.cause, attempt.certificate()) {
        (Failure::Timeout, _) if failure.step == Step::Handshake && received > 0 => {
            format!("an unfinished answer after {waited}")
        }
        (Failure::Timeout, _) => format!("no answer in {waited}"),
        (Failure::BadCertificate, Some(seen)) => {
            format!("a bad certificate for {} from {}", seen.names, seen.issuer)
        }
        (cause, _) => cause.to_string(),
    }
}

fn tally<'a>(matrix: &Matrix<'_>, attempts: impl Iterator<Item = &'a Attempt>) -> String {
    let mut groups: Vec<(Outcome, &Attempt, usize)> = Vec::new();
    for attempt in attempts {
        let outcome = matrix.outcome(attempt);
        match groups.iter_mut().find(|(known, ..)| *known == outcome) {
            Some((.., times)) => *times += 1,
            None => groups.push((outcome, attempt, 1)),
        }
    }
    groups.sort_by_key(|(outcome, ..)| *outcome != Outcome::Passed);
    let total: usize = groups.iter().map(|(.., times)| times).sum();
    let describe = |(outcome, attempt, times): &(Outcome, &Attempt, usize)| match (
        outcome,
        &attempt.failure,
    ) {
        (Outcome::Passed, _) | (_, None) => format!("{times} of {total} passed"),
        (Outcome::Void, Some(cause)) => format!("{times} of {total} {}", cause.cause),
        (Outcome::NotSent(_), Some(cause)) => format!(
            "{times} of {total} failed at {} ({})",
            cause.step.name(),
            failure(attempt, cause)
        ),
        (_, Some(cause)) => format!("{times} of {total} failed ({})", failure(attempt, cause)),
    };
    groups.iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn evidence_of(cases: &[&Case]) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        if cases[..index].iter().any(|earlier| earlier.diagnosis == case.diagnosis) {
            continue;
        }
        lines.extend(case.diagnosis.evidence.iter().cloned());
        let sharing = cases.iter().filter(|other| other.diagnosis == case.diagnosis);
        let others: Vec<_> = sharing
            .map(|other| other.address)
            .filter(|address| *address != case.diagnosis.address)
            .collect();
        if !others.is_empty() {
            lines.push(format!("the same symptoms at {}", list(others)));
        }
        if case.is_from_earlier_round {
            lines.push(
                "these counts are from an earlier round; the last one showed the same symptoms"
                    .to_owned(),
            );
        }
    }
    lines
}

fn headline(target: &Target, cause: &Cause, cases: &[&Case]) -> Finding {
    let endpoint = target.authority();
    let (code, summary) = match cause {
        Cause::NotSent(failure) => return not_sent(target, failure, cases),
        Cause::BlackHole(direction) => return black_hole(&endpoint, *direction, cases),
        Cause::BlackHoleOr(other) => return behind_proxy(&endpoint, other),
        Cause::SplitDropped => (
            Code::TlsSplitHelloDropped,
            format!(
                "TLS hellos to {endpoint} fail when they span two TCP segments, as every post-quantum hello does"
            ),
        ),
        Cause::LargeDropped => (
            Code::TlsLargeHelloDropped,
            format!("TLS hellos to {endpoint} fail when they are as large as a post-quantum one"),
        ),
        Cause::PostQuantumRejected => (
            Code::TlsPostQuantumRejected,
            format!("TLS hellos to {endpoint} fail when they offer a post-quantum key share"),
        ),
        Cause::Blocked => (
            Code::TlsHandshakeBlocked,
            format!("{endpoint} accepts connections, but no TLS hello gets an answer"),
        ),
        Cause::ClassicalRejected => (
            Code::TlsClassicalRejected,
            format!("{endpoint} refuses hellos without a post-quantum key share"),
        ),
        Cause::MtuSuspected => (
            Code::PathMtuSuspected,
            format!(
                "A handshake with {endpoint} hung, and later ones passed with smaller TCP segments"
            ),
        ),
        Cause::Intermittent => (
            Code::IntermittentFailure,
            format!("Identical connections to {endpoint} sometimes pass and sometimes fail"),
        ),
        Cause::Unexplained | Cause::Unmeasured => (
            Code::TlsHandshakeFailed,
            format!("TLS handshakes with {endpoint} fail, and the pattern fits no known cause"),
        ),
    };
    Finding::new(code, summary)
}

fn not_sent(target: &Target, failure: &StepFailure, cases: &[&Case]) -> Finding {
    let endpoint = target.authority();
    let (code, summary) = match (failure.step, &failure.cause) {
        (Step::Proxy, cause) => (
            Code::ProxyRefused,
            format!("The proxy refuses or fails to connect to {endpoint} ({cause})"),
        ),
        (_, Failure::Timeout) => {
            (Code::TcpTimeout, format!("Connections to {endpoint} get no answer"))
        }
        (_, Failure::Refused) => {
            (Code::TcpRefused, format!("Connections to {endpoint} are refused"))
        }
        (_, cause) => (Code::TcpUnreachable, format!("{endpoint} cannot be reached: {cause}")),
    };
    let finding = Finding::new(code, summary);
    let advice = match (code, cases.first().map(|case| scope(case.address))) {
        (Code::TcpTimeout | Code::TcpRefused, Some(Scope::Node)) => {
            "The address is served on the node itself: check that its agent is running here, and the host firewall."
        }
        (Code::TcpTimeout, Some(Scope::Private)) => {
            "The address is private: if it is a private endpoint, its security group must admit the pod range."
        }
        (Code::TcpTimeout, Some(Scope::Public)) => {
            "The address is public: the subnet needs a NAT gateway or a proxy, or the service a private endpoint."
        }
        _ => return finding,
    };
    finding.with_first_step(advice)
}

fn black_hole(endpoint: &str, direction: Direction, cases: &[&Case]) -> Finding {
    let (way, name) = match direction {
        Direction::Outbound => ("to", "outbound, from this node to the server"),
        Direction::Inbound => ("from", "inbound, from the server to this node"),
    };
    let finding = Finding::new(
        Code::PathMtuBlackHole,
        format!("Full-size packets {way} {endpoint} are lost, and smaller ones pass"),
    )
    .with_evidence([format!("direction: {name}")]);
    let Some(narrowest) =
        cases.iter().map(|case| &case.diagnosis).min_by_key(|diagnosis| diagnosis.largest_segment)
    else {
        return finding;
    };
    let mss = narrowest.largest_segment;
    let mtu = mss + if narrowest.address.is_ipv4() { 40 } else { 60 };
    finding
        .with_evidence([format!(
            "largest segment size that passed: MSS {mss}, which makes packets of {mtu} bytes"
        )])
        .with_first_step(format!("The path carries an MTU of {mtu} (MSS {mss})."))
}

fn behind_proxy(endpoint: &str, other: &Cause) -> Finding {
    let candidate = match other {
        Cause::LargeDropped => "a device that drops large or split hellos",
        Cause::PostQuantumRejected => "a device that drops post-quantum key shares",
        _ => "a firewall that does not allow the name",
    };
    let summary = format!("TLS handshakes with {endpoint} through the proxy get no answer");
    Finding::new(Code::TlsHandshakeFailed, summary)
        .with_evidence([format!("candidates: an MTU black hole beyond the proxy, or {candidate}")])
        .with_first_step("Segment sizes can be set only as far as the proxy, so run `nodeprobe check` on the proxy's host to tell which.")
}

enum Scope {
    Node,
    Private,
    Public,
}

fn scope(address: SocketAddr) -> Scope {
    match address.ip() {
        ip if ip.is_loopback() => Scope::Private,
        IpAddr::V4(ip) if ip.is_link_local() => Scope::Node,
        IpAddr::V4(ip) => match ip.octets() {
            // Shared address space and the benchmarking range, both used for pods and endpoints.
            [100, 64..128, ..] | [198, 18 | 19, ..] => Scope::Private,
            _ if ip.is_private() => Scope::Private,
            _ => Scope::Public,
        },
        // EC2's node-local services.
        IpAddr::V6(ip) if matches!(ip.segments(), [0xfd00, 0xec2, ..]) => Scope::Node,
        IpAddr::V6(ip) if ip.is_unique_local() => Scope::Private,
        IpAddr::V6(_) => Scope::Public,
    }
}

fn ips(cases: &[&Case]) -> String {
    list(cases.iter().map(|case| case.address.ip()))
}
