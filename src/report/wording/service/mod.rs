//! Findings about an endpoint's certificate, its reply and its `Date`.

mod certificate;
mod request;

use jiff::SignedDuration;

use crate::model::{Code, HttpReply, ReportedFinding, ServiceCause, span};

pub fn finding(cause: &ServiceCause) -> ReportedFinding {
    match cause {
        ServiceCause::Certificate(seen, fault) => certificate::finding(cause.code(), seen, fault),
        ServiceCause::Request(sent, fault) => request::finding(cause.code(), sent, fault),
        ServiceCause::ClockSkew { ahead, replies } => clock_skew(*ahead, replies),
    }
}

fn clock_skew(ahead: SignedDuration, replies: &[(String, HttpReply)]) -> ReportedFinding {
    let direction = if ahead.is_positive() { "ahead" } else { "behind" };
    let summary = format!("This node's clock is {} {direction}", span(ahead.unsigned_abs()));
    let readings = replies.iter().filter_map(|(target, reply)| {
        let (date, own) = (reply.date?, reply.received);
        Some(format!("{target} sent the Date {date} when the node's clock read {own:.0}"))
    });
    let caveat = "no other server was heard, so the wrong clock may also be this server's";
    ReportedFinding::new(Code::ClockSkew, summary)
        .with_evidence(readings)
        .with_evidence((replies.len() == 1).then_some(caveat))
}
