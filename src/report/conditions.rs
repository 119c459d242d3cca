//! A report as Node conditions: one for DNS, and one for the endpoints.

use crate::{
    config::ConditionsConfig,
    model::{
        Area, CheckStatus, Code, Condition, Hello, Network, Report, ReportedFinding, TargetDetails,
        Topic, count, list,
    },
};

/// The conditions that a report settles. One that is in doubt is left out, and so stays as it is:
/// a broken node must not read healthy while its first bad round waits to be confirmed.
pub fn of(report: &Report, config: &ConditionsConfig) -> Vec<Condition> {
    let (dns, endpoints) = match report.node.network {
        Some(Network::Host) => ("NodeprobeHostDNSHealthy", "NodeprobeHostEndpointsHealthy"),
        _ => ("NodeprobeDNSHealthy", "NodeprobeEndpointsHealthy"),
    };
    let gate = Gate { report, config };
    let dns = gate.condition(dns, Area::Dns, gate.dns_gap());
    dns.into_iter().chain(gate.condition(endpoints, Area::Endpoint, gate.endpoint_gap())).collect()
}

/// A report, and the operator's choice of what in it counts.
struct Gate<'a> {
    report: &'a Report,
    config: &'a ConditionsConfig,
}

impl Gate<'_> {
    /// `gap` says what could not be checked.
    fn condition(&self, kind: &'static str, area: Area, gap: Option<String>) -> Option<Condition> {
        let counts = |finding: &&ReportedFinding| self.counts(finding);
        let is_here = |finding: &&ReportedFinding| self.area_of(finding) == Some(area);
        let failures: Vec<_> = self.report.findings.iter().filter(counts).filter(is_here).collect();
        let mut unconfirmed = self.report.unconfirmed.iter().filter(counts);
        let is_in_doubt = unconfirmed.any(|finding| gap.is_some() || is_here(&finding));

        let (is_healthy, reason, message) = match (failures.first(), gap) {
            (Some(first), _) => {
                (Some(false), camel_case(&first.code), message(first, failures.len() - 1))
            }
            (None, _) if is_in_doubt => return None,
            (None, Some(gap)) => (None, "NotChecked".to_owned(), gap),
            (None, None) => {
                (Some(true), "NoFailure".to_owned(), "No failure is confirmed".to_owned())
            }
        };
        let causes =
            failures.iter().map(|finding| (finding.code.clone(), finding.target.clone())).collect();
        Some(Condition { kind, is_healthy, reason, message, causes })
    }

    fn dns_gap(&self) -> Option<String> {
        let mut checks = self.report.checks.iter().filter(|check| check.area == Area::Dns);
        checks
            .all(|check| check.status == CheckStatus::Skipped)
            .then(|| "No DNS server was asked".to_owned())
    }

    fn endpoint_gap(&self) -> Option<String> {
        // A target that must be blocked passes without any address having answered.
        let unreached = self.chosen().filter(|it| match it.success {
            None => true,
            Some(has_passed) => !has_passed && it.addresses.is_empty(),
        });
        let unknown = self.config.targets.iter().filter(|name| self.target(name).is_none());
        match list(unreached.map(|target| &target.name).chain(unknown)) {
            names if !names.is_empty() => Some(format!("Could not check {names}")),
            _ => self.chosen().next().is_none().then(|| "There is no endpoint to check".to_owned()),
        }
    }

    fn counts(&self, finding: &ReportedFinding) -> bool {
        finding.breaks_workloads()
            && match finding.target.as_deref().and_then(|name| self.target(name)) {
                Some(target) => self.is_chosen(target) && !self.is_excused(finding, target),
                // A dead proxy is the node's finding, and matters to the targets behind it.
                None if self.area_of(finding) == Some(Area::Endpoint) => {
                    self.config.targets.is_empty() || self.chosen().any(|it| self.is_held_up(it))
                }
                None => true,
            }
    }

    fn is_excused(&self, finding: &ReportedFinding, target: &TargetDetails) -> bool {
        let tallies = target.addresses.iter().flat_map(|address| &address.hellos);
        let mut classical = tallies.filter(|tally| tally.hello == Hello::CLASSICAL);
        self.config.ignore_post_quantum
            && Code::from_name(&finding.code).is_some_and(Code::may_spare_classical_hellos)
            && classical.all(|tally| 2 * tally.passed >= tally.total)
    }

    /// Whether it does not pass, and no finding of its own says why.
    fn is_held_up(&self, target: &TargetDetails) -> bool {
        let is_own = |finding: &ReportedFinding| {
            finding.breaks_workloads() && finding.target.as_ref() == Some(&target.name)
        };
        target.success != Some(true) && !self.report.findings.iter().any(is_own)
    }

    /// One target's missing name must not keep workloads off a node whose DNS works.
    fn area_of(&self, finding: &ReportedFinding) -> Option<Area> {
        match finding.target.as_deref().and_then(|name| self.target(name)) {
            Some(_) => Some(Area::Endpoint),
            None => finding.topic().map(Topic::area),
        }
    }

    fn chosen(&self) -> impl Iterator<Item = &TargetDetails> {
        self.report.details.targets.iter().filter(|target| self.is_chosen(target))
    }

    fn is_chosen(&self, target: &TargetDetails) -> bool {
        self.config.targets.is_empty() || self.config.targets.contains(&target.name)
    }

    fn target(&self, name: &str) -> Option<&TargetDetails> {
        self.report.details.targets.iter().find(|target| target.name == name)
    }
}

fn message(first: &ReportedFinding, others: usize) -> String {
    let more = if others == 0 {
        String::new()
    } else {
        format!(", and {}", count(others, "other failure", "other failures"))
    };
    format!("{}{more}. See `nodeprobe explain {}`.", first.summary, first.code)
}

fn camel_case(code: &str) -> String {
    let capitalise = |word: &str| match word {
        "ca" | "dns" | "tls" | "tcp" | "udp" | "mtu" | "http" | "aaaa" | "edns" | "imds" => {
            word.to_ascii_uppercase()
        }
        _ => word
            .split_at_checked(1)
            .map(|(first, rest)| first.to_ascii_uppercase() + rest)
            .unwrap_or_default(),
    };
    code.split('_').map(capitalise).collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        config::Config,
        model::{AddressDetails, Check, HelloTally, Level, NodeInfo},
    };

    fn conditions(reached: bool, confirmed: &[Code], unconfirmed: &[Code]) -> Vec<String> {
        told(&report(reached, confirmed, unconfirmed), "{}")
    }

    /// Its findings are about the target `a`.
    fn report(reached: bool, confirmed: &[Code], unconfirmed: &[Code]) -> Report {
        let finding = |code: &Code| match ReportedFinding::new(*code, "It broke") {
            finding if code.is_node_wide() => finding,
            finding => finding.about("a"),
        };
        let findings = |codes: &[Code]| codes.iter().map(finding).collect();
        let checks = vec![Check::new(Area::Dns, "nameserver", CheckStatus::Ok, "")];
        let mut report =
            Report::new(Timestamp::UNIX_EPOCH, NodeInfo::default(), checks, findings(confirmed));
        report.unconfirmed = findings(unconfirmed);
        report.details.targets =
            vec![target("a", false, reached.then_some(4)), target("b", true, Some(4))];
        report
    }

    /// `classical` is how many of four such hellos passed, if it was reached.
    fn target(name: &str, success: bool, classical: Option<usize>) -> TargetDetails {
        let address = classical.map(|passed| AddressDetails {
            address: ([10, 0, 0, 1], 443).into(),
            attempts: Box::default(),
            hellos: vec![HelloTally { hello: Hello::CLASSICAL, passed, total: 4, failure: None }],
        });
        TargetDetails {
            name: name.into(),
            success: Some(success),
            resolve: None,
            addresses: address.into_iter().collect(),
        }
    }

    fn told(report: &Report, section: &str) -> Vec<String> {
        let config = Config::from_yaml(&format!("conditions: {section}")).unwrap();
        let conditions = of(report, &config.conditions).into_iter();
        conditions.map(|condition| format!("{} {}", condition.status(), condition.reason)).collect()
    }

    #[test]
    fn only_the_chosen_targets_count() {
        for (reached, code, chosen, expected) in [
            (true, Code::TlsCertificateExpired, "a", "False TLSCertificateExpired"),
            (true, Code::TlsCertificateExpired, "b", "True NoFailure"),
            (true, Code::TlsCertificateExpired, "b, typo", "Unknown NotChecked"),
            (false, Code::DnsNameNotFound, "b", "True NoFailure"),
            (true, Code::ProxyUnreachable, "a", "False ProxyUnreachable"),
            (true, Code::ProxyUnreachable, "b", "True NoFailure"),
        ] {
            let section = format!("{{targets: [{chosen}]}}");
            assert_eq!(
                told(&report(reached, &[code], &[]), &section),
                ["True NoFailure", expected]
            );
        }
        let doubtful = report(true, &[], &[Code::TcpTimeout]);
        assert_eq!(told(&doubtful, "{targets: [b]}"), ["True NoFailure"; 2]);
    }

    #[test]
    fn a_post_quantum_fault_is_left_out_only_while_classical_hellos_pass() {
        for (code, classical, expected) in [
            (Code::TlsSplitHelloDropped, Some(4), "True NoFailure"),
            (Code::TlsHandshakeFailed, Some(3), "True NoFailure"),
            (Code::TlsHandshakeFailed, Some(0), "False TLSHandshakeFailed"),
            (Code::PathMtuBlackHole, Some(4), "False PathMTUBlackHole"),
            (Code::TlsSplitHelloDropped, None, "Unknown NotChecked"),
            (Code::IntermittentFailure, Some(3), "False IntermittentFailure"),
        ] {
            let mut report = report(true, &[code], &[]);
            report.details.targets[0] = target("a", false, classical);
            assert_eq!(told(&report, "{ignorePostQuantum: true}")[1], expected);
        }
    }

    #[test]
    fn each_condition_follows_its_own_failures() {
        assert_eq!(conditions(true, &[Code::DnsServiceBypassed], &[]), ["True NoFailure"; 2]);
        assert_eq!(
            conditions(true, &[Code::DnsWrongNameserver], &[]),
            ["False DNSWrongNameserver", "True NoFailure"]
        );
        assert_eq!(
            conditions(true, &[Code::PathMtuBlackHole], &[]),
            ["True NoFailure", "False PathMTUBlackHole"]
        );
        assert_eq!(
            conditions(false, &[Code::DnsUnreachable], &[]),
            ["False DNSUnreachable", "Unknown NotChecked"]
        );
    }

    #[test]
    fn a_failure_that_an_override_lowers_still_counts() {
        for (reached, code, expected) in [
            (true, Code::TcpTimeout, ["True NoFailure", "False TCPTimeout"]),
            (true, Code::DnsWrongNameserver, ["False DNSWrongNameserver", "True NoFailure"]),
            (false, Code::ProxyUnreachable, ["True NoFailure", "False ProxyUnreachable"]),
        ] {
            let mut report = report(reached, &[code], &[]);
            report.details.targets[0].success = reached.then_some(true);
            (report.findings[0].level, report.findings[0].is_lowered) = (Level::Warning, true);
            assert_eq!(told(&report, "{}"), expected);
            assert_eq!(told(&report, "{targets: [a]}"), expected);
        }
    }

    #[test]
    fn a_target_that_is_rightly_blocked_counts_as_checked() {
        let mut report = report(true, &[], &[]);
        report.details.targets[0] = target("a", true, None);
        assert_eq!(told(&report, "{}"), ["True NoFailure"; 2]);
    }

    #[test]
    fn a_missing_name_is_the_endpoints_fault() {
        assert_eq!(
            conditions(false, &[Code::DnsNameNotFound], &[]),
            ["True NoFailure", "False DNSNameNotFound"]
        );
    }

    #[test]
    fn one_bad_round_settles_nothing_that_it_touches() {
        assert_eq!(conditions(true, &[], &[Code::DnsWrongNameserver]).len(), 1);
        assert_eq!(conditions(false, &[], &[Code::DnsUnreachable]).len(), 0);
    }
}
