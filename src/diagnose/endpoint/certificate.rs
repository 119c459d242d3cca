//! Findings about the certificates that a target presents.

use std::net::SocketAddr;

use jiff::{SignedDuration, Timestamp};

use super::{Time, matrix::Matrix};
use crate::{
    diagnose::verdict::Verdict,
    model::{
        Area, Attempt, Certificate, CertificateProblem, Check, CheckStatus, Code, Finding, Subject,
        Target, Topic, span,
    },
};

/// Returns the addresses at fault.
pub fn judge(
    target: &Target,
    matrices: &[Matrix<'_>],
    time: Time,
    verdict: &mut Verdict,
) -> Vec<SocketAddr> {
    let mut at_fault = Vec::new();
    let mut shown: Vec<&Certificate> = Vec::new();
    for matrix in matrices {
        let real = matrix.real.iter().flat_map(|&hello| matrix.row(hello));
        let seen: Vec<_> = real.filter_map(Attempt::certificate).collect();
        // A bad certificate that depends on the hello counts against the path instead.
        let is_bad = |certificate: &&&Certificate| certificate.problem.is_some();
        let telling =
            seen.iter().find(|certificate| is_bad(certificate) != matrix.certificate_follows_hello);
        let Some(&certificate) = telling.or(seen.first()) else { continue };
        verdict.judge(Subject::of(&target.name, Topic::Certificate));

        let finding = fault(target, certificate, time);
        if !shown.contains(&certificate) {
            shown.push(certificate);
            let is_good = finding.is_none() && certificate.problem.is_none();
            let status = if is_good { CheckStatus::Ok } else { CheckStatus::Failure };
            let check = Check::new(Area::Endpoint, "certificate", status, detail(certificate))
                .about(&target.name);
            let by_clock = finding.is_none();
            verdict.line(check, if by_clock { &[Topic::Clock] } else { &[Topic::Certificate] });
        }
        if let Some(finding) = finding {
            let share = match seen.iter().filter(is_bad).count() {
                bad if bad > 0 && bad < seen.len() && certificate.problem.is_some() => {
                    format!(", in {bad} of {} handshakes", seen.len())
                }
                _ => String::new(),
            };
            let place = format!("presented by {}, at the certificate step{share}", matrix.address);
            verdict.find(
                finding
                    .about(&target.name)
                    .with_evidence([place])
                    .with_evidence(facts(certificate)),
            );
            at_fault.push(matrix.address);
        }
    }
    at_fault
}

/// Whether renewal is overdue. Short-lived certificates spend their whole life within two weeks of the end.
fn is_expiring(certificate: &Certificate, now: Timestamp) -> bool {
    let (Some(start), Some(end)) = (certificate.not_before, certificate.not_after) else {
        return false;
    };
    end.duration_since(now) < NOTICE.min(end.duration_since(start) / 5)
}

fn fault(target: &Target, certificate: &Certificate, time: Time) -> Option<Finding> {
    let endpoint = target.authority();
    let Time { now, skew } = time;
    let true_time = skew.and_then(|skew| now.checked_sub(skew).ok()).unwrap_or(now);
    let by = |date: Timestamp| span(now.duration_since(date).unsigned_abs());
    let out_of_date = |summary: String| {
        Finding::new(Code::TlsCertificateExpired, summary)
            .with_evidence([format!("this node's clock reads {now:.0}")])
    };
    Some(match &certificate.problem {
        None if is_expiring(certificate, true_time) => {
            let summary =
                format!("The certificate of {endpoint} expires in {}", by(certificate.not_after?));
            Finding::new(Code::TlsCertificateExpiring, summary)
        }
        None => return None,
        // The clock's own finding covers a certificate that is valid by the true time.
        Some(CertificateProblem::Expired(Some(end))) if skew.is_some() && true_time <= *end => {
            return None;
        }
        Some(CertificateProblem::NotYetValid(Some(start)))
            if skew.is_some() && true_time >= *start =>
        {
            return None;
        }
        Some(CertificateProblem::Expired(end)) => {
            let whose = if *end == certificate.not_after {
                "The certificate of"
            } else {
                "A certificate in the chain of"
            };
            let when = end.map(|end| format!(" {} ago, at {end}", by(end))).unwrap_or_default();
            out_of_date(format!("{whose} {endpoint} expired{when}"))
        }
        Some(CertificateProblem::NotYetValid(start)) => {
            let when = start
                .map(|start| format!(": it starts in {}, at {start}", by(start)))
                .unwrap_or_default();
            out_of_date(format!("The certificate of {endpoint} is not yet valid{when}"))
        }
        Some(CertificateProblem::WrongName) => Finding::new(
            Code::TlsNameMismatch,
            format!("The certificate at {endpoint} is not valid for {}", target.host),
        ),
        Some(CertificateProblem::Untrusted { reason, public_roots_accept }) => {
            let summary = format!("The certificate of {endpoint} is not trusted: {reason}");
            let finding = Finding::new(Code::TlsUntrustedCertificate, summary)
                .with_evidence([format!("checked against {}", target.trust.description)]);
            match public_roots_accept {
                true => finding
                    .with_evidence(["the public roots accept it"])
                    .with_first_step("The chain is a public one, so this pod's CA bundle is incomplete or out of date."),
                false => finding.with_evidence(["the public roots do not accept it either"]),
            }
        }
    })
}

fn detail(certificate: &Certificate) -> String {
    let state = match &certificate.problem {
        None => "",
        Some(CertificateProblem::Untrusted { .. }) => "not trusted; ",
        Some(CertificateProblem::WrongName) => "for another name; ",
        Some(CertificateProblem::Expired(_)) => "expired; ",
        Some(CertificateProblem::NotYetValid(_)) => "not yet valid; ",
    };
    let end = certificate.not_after.map(|end| format!(", end date {end}")).unwrap_or_default();
    format!("{state}issued by {}{end}", or_none(&certificate.issuer))
}

fn facts(certificate: &Certificate) -> Vec<String> {
    let mut lines = vec![
        format!("subject: {}", or_none(&certificate.subject)),
        format!("names: {}", or_none(&certificate.names)),
        format!("issuer: {}", or_none(&certificate.issuer)),
    ];
    lines.extend(
        certificate.chain_issuer.as_ref().map(|issuer| format!("the chain ends at: {issuer}")),
    );
    if let (Some(start), Some(end)) = (certificate.not_before, certificate.not_after) {
        lines.push(format!("valid from {start} to {end}"));
    }
    lines
}

fn or_none(text: &str) -> &str {
    if text.is_empty() { "(none)" } else { text }
}

const NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);

#[cfg(test)]
mod tests {
    use super::*;

    fn hour(hours: i64) -> Timestamp {
        Timestamp::from_second(hours * 3_600).unwrap()
    }

    fn lasting(hours: i64) -> Certificate {
        Certificate {
            not_before: Some(hour(0)),
            not_after: Some(hour(hours)),
            ..Certificate::default()
        }
    }

    #[test]
    fn notice_is_two_weeks_or_the_last_fifth() {
        let year = 365 * 24;
        assert!(!is_expiring(&lasting(year), hour(year - 14 * 24)));
        assert!(is_expiring(&lasting(year), hour(year - 14 * 24 + 1)));
        assert!(!is_expiring(&lasting(25), hour(20)));
        assert!(is_expiring(&lasting(25), hour(21)));
    }

    #[test]
    fn a_wrong_clock_explains_only_what_the_true_time_cures() {
        let found = |problem, now, skew: Option<i64>| {
            let certificate = Certificate { problem: Some(problem), ..lasting(100) };
            let time = Time { now: hour(now), skew: skew.map(SignedDuration::from_hours) };
            fault(&Target::example("a.test"), &certificate, time).is_some()
        };
        let expired = || CertificateProblem::Expired(Some(hour(100)));
        let early = || CertificateProblem::NotYetValid(Some(hour(0)));
        assert_eq!(
            [None, Some(5), Some(60)].map(|skew| found(expired(), 150, skew)),
            [true, true, false]
        );
        assert_eq!(
            [None, Some(-5), Some(-60)].map(|skew| found(early(), -50, skew)),
            [true, true, false]
        );
    }
}
