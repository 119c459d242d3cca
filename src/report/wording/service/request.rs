//! Findings about the fate of a request.

use crate::model::{
    Code, GatewayError, Hello, HttpReply, Miss, ReportedFinding, RequestFault, Requests,
    ServiceSignature,
};

pub fn finding(code: Code, requests: &Requests, fault: &RequestFault) -> ReportedFinding {
    let Requests { site, name, failed, total } = requests;
    let place = format!("address {}: fails at the request step", site.address);
    match fault {
        RequestFault::Fails { miss, may_want_certificate } => {
            let is_steady = failed == total;
            let summary = match is_steady {
                true => format!("{name} at {site} fails: {miss}"),
                false => format!("{name} at {site} sometimes fails"),
            };
            ReportedFinding::new(code, summary)
                .with_evidence([place, format!("requests: {failed} of {total} failed ({miss})")])
                .with_evidence(candidates(miss, *may_want_certificate).filter(|_| is_steady))
        }
        RequestFault::Intercepted { reply, mark } => intercepted(code, requests, reply, *mark),
        RequestFault::BlackHole {
            head_arrives,
            is_inbound,
            passed_in_small_segments: passed,
            segment_size,
        } => {
            let (way, direction) = match is_inbound {
                true => ("from", "direction: inbound, from the server to this node"),
                false => ("to or from", "direction: open, as the request is large too"),
            };
            let summary = format!("Full-size packets {way} {site} are lost, and smaller ones pass");
            let fate = if *head_arrives { "got a head, and then no body" } else { "got no answer" };
            let small = Hello::SMALL_SEGMENT;
            ReportedFinding::new(code, summary)
                .with_evidence([
                    direction.to_owned(),
                    place,
                    format!("{name}: {failed} of {total} {fate}"),
                    format!("{name} in {small}-byte segments: {passed} of {passed} passed"),
                ])
                .with_evidence(
                    segment_size.map(|it| format!("a full TCP segment holds {it} bytes")),
                )
        }
        RequestFault::HopLimit { answered } => {
            let summary =
                format!("The metadata service at {site} answers, but its token never arrives");
            ReportedFinding::new(code, summary).with_evidence([
                place,
                format!("GET without a token: {answered} of {answered} answered"),
                format!("{name}: {failed} of {total} got no answer"),
                "a filter that silently drops PUT requests would look the same".to_owned(),
            ])
        }
    }
}

fn candidates(miss: &Miss, may_want_certificate: bool) -> Option<&'static str> {
    match miss {
        _ if may_want_certificate => Some(
            "the server asked for a client certificate and sent no alert when it got none: it may \
             serve only clients that have one, or be broken for all",
        ),
        Miss::Silence(_) => Some(
            "small segments do not help. Candidates: a hung service, a layer-7 filter, or an MTU \
             black hole beyond a proxy or sidecar",
        ),
        Miss::Status { status: 502..=504, .. } => {
            Some("a gateway or sidecar that cannot reach the service gives this status too")
        }
        Miss::Status { .. } | Miss::Broken(_) => None,
    }
}

fn intercepted(
    code: Code,
    requests: &Requests,
    reply: &HttpReply,
    mark: Option<&ServiceSignature>,
) -> ReportedFinding {
    let (Requests { site, name, .. }, status, sender) = (requests, reply.status, &reply.sender);
    let is_certain = sender.gateway_error.is_some() || mark.is_some_and(|mark| mark.is_confirmed);
    let verb = if is_certain { "answers" } else { "seems to answer" };
    let summary = format!("Something other than the service {verb} {name} at {site}");
    let server = sender.server.as_ref().map(|server| format!(", Server: {server}"));
    let answer = format!("address {}: status {status}{}", site.address, server.unwrap_or_default());
    let kind = match (&sender.gateway_error, status) {
        (Some(error), _) => Some(signature(error)),
        (None, 500..) => Some("that fits a sidecar or gateway with no way to the service".into()),
        (None, 300..400 | 403 | 451) => Some("that fits a block page or a portal".into()),
        (None, _) => None,
    };
    ReportedFinding::new(code, summary)
        .with_evidence([answer])
        .with_evidence(sender.redirects_to.as_ref().map(|host| format!("it redirects to {host}")))
        .with_evidence(mark.map(|mark| format!("the service's own answer has {}", words(mark))))
        .with_evidence(kind)
}

fn words(mark: &ServiceSignature) -> String {
    let header = |(name, value): &(&str, &str)| match value.is_empty() {
        true => format!("the header {name}"),
        false => format!("{name}: {value}"),
    };
    let headers: Vec<_> = mark.headers.iter().map(header).collect();
    let status = mark.statuses.first().map(|usual| format!("status {usual}"));
    let parts = status.into_iter().chain((!headers.is_empty()).then(|| headers.join(" or ")));
    parts.collect::<Vec<_>>().join(" and ")
}

/// The evidence that an answer is a proxy's own.
pub(super) fn signature(error: &GatewayError) -> String {
    format!("a proxy wrote the answer itself, and signed it with {}: {}", error.header, error.word)
}
