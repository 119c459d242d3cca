//! Trust, names and dates.

use nodeprobe::sim::{Authority, Identity, Tls, Validity};

use crate::support::*;

#[test]
fn something_intercepts_tls() {
    let site = website(Tls::new(inspected().1));
    Pod::probing(site.address())
        .assert_diagnosis("failure tls_untrusted_certificate sts.example.test")
        .assert_mentions(&["Inspection CA", "public roots"]);
}

#[test]
fn sanctioned_inspection_is_trusted_by_flag_by_config_or_by_the_system_store() {
    let (inspector, identity) = inspected();
    let site = website(Tls::new(identity));
    let bundle = CA.pem() + &inspector.pem();
    Pod::probing(site.address()).file("ca.pem", &bundle).check().assert_healthy();

    let pod = || Pod::new().file("own.pem", &inspector.pem());
    let system = pod().variable("SSL_CERT_FILE", "own.pem");
    system.target(HOST, site.address()).target(OTHER_HOST, origin()).check().assert_healthy();

    let endpoint = format!("{HOST}:{}", site.address().port());
    let config = format!(
        "targets:\n- {{name: with, endpoint: '{endpoint}', caFile: own.pem}}\n\
         - {{name: without, endpoint: '{endpoint}'}}"
    );
    let outcome = pod().pin(HOST, site.address()).config(&config).check();
    outcome.assert_findings(&["failure tls_untrusted_certificate without"]);
}

#[test]
fn a_certificate_without_an_end_has_not_expired() {
    let issuer = CA.intermediate("Device CA", Validity::endless()).unwrap();
    let site = website(Tls::new(issuer.issue(&[HOST], Validity::endless()).unwrap()));
    let pod = || Pod::probing(site.address());
    assert!(pod().check().assert_healthy().stdout.contains("end date 9999-"));
    pod()
        .file("ca.pem", &issuer.pem())
        .check()
        .assert_findings(&["warning tls_strict_clients_refuse sts.example.test"]);
}

#[test]
fn a_self_signed_certificate_is_trusted_only_as_the_ca_file_and_only_for_its_name() {
    let (itself, identity) = Authority::self_signed_server(HOST).unwrap();
    let site = website(Tls::new(identity));
    let pod = Pod::probing(site.address());
    pod.check().assert_findings(&["failure tls_untrusted_certificate sts.example.test"]);
    let pod = pod.file("ca.pem", &itself.pem());
    pod.check().assert_healthy();
    let outcome = pod.target(OTHER_HOST, site.address()).check();
    outcome.assert_findings(&["failure tls_name_mismatch vault.example.test"]);
}

#[test]
fn an_intermediate_must_be_sent_and_valid() {
    let issue = |validity| {
        let intermediate = CA.intermediate("Issuing CA", validity).unwrap();
        intermediate.issue(&[HOST], Validity::current()).unwrap()
    };
    check(issue(Validity::current())).assert_healthy();
    check(issue(Validity::days(-90, -1)))
        .assert_findings(&["failure tls_certificate_expired sts.example.test"]);

    let mut incomplete = issue(Validity::current());
    incomplete.chain.truncate(1);
    check(incomplete)
        .assert_findings(&["failure tls_untrusted_certificate sts.example.test"])
        .assert_mentions(&["Issuing CA", "sent only the leaf", SERVERS_OWNER]);
}

#[test]
fn the_certificate_is_for_another_name() {
    let site = website(Tls::new(CA.issue(&[OTHER_HOST], Validity::current()).unwrap()));
    Pod::probing(site.address())
        .assert_diagnosis("failure tls_name_mismatch sts.example.test")
        .assert_mentions(&[OTHER_HOST]);
}

#[test]
fn an_address_as_the_target_is_checked_against_the_certificate() {
    let site = website(Tls::new(CA.issue(&["127.0.0.1"], Validity::current()).unwrap()));
    Pod::new().flags(&[&site.address().to_string()]).check().assert_healthy();
    let outcome = Pod::new().flags(&[&origin().to_string()]).check();
    outcome.assert_findings(&["failure tls_name_mismatch 127.0.0.1"]);
}

#[test]
fn the_certificate_has_expired() {
    let site = website(Tls::new(valid(Validity::hours(-90 * 24, -60))));
    Pod::probing(site.address())
        .assert_diagnosis("failure tls_certificate_expired sts.example.test");
}

#[test]
fn the_certificate_is_not_yet_valid() {
    check(valid(Validity::days(2, 90)))
        .assert_findings(&["failure tls_certificate_expired sts.example.test"]);
}

#[test]
fn the_certificate_expires_soon() {
    let site = website(Tls::new(valid(Validity::hours(-85 * 24, 5 * 24 + 6))));
    Pod::probing(site.address())
        .assert_diagnosis("warning tls_certificate_expiring sts.example.test");
}

#[test]
fn a_certificate_is_expiring_only_when_both_its_days_and_its_share_of_life_run_short() {
    for validity in [Validity::hours(-8, 16), Validity::days(-3, 3), Validity::days(-350, 15)] {
        check(valid(validity)).assert_healthy();
    }
    check(valid(Validity::hours(-23, 1)))
        .assert_findings(&["warning tls_certificate_expiring sts.example.test"]);
}

#[test]
fn an_issuer_cannot_write_to_the_terminal() {
    let issuer = Authority::root("Evil\u{1b}[2J\nforged line\u{202e}").unwrap();
    let site = website(Tls::new(issuer.issue(&[HOST], Validity::current()).unwrap()));
    let pod = Pod::probing(site.address()).variable("CLICOLOR_FORCE", "1");
    let report = pod.check_as_text().stdout;
    assert!(report.contains("Evil"), "{report}");
    for forged in ["\u{1b}[2J", "\nforged line", "\u{202e}"] {
        assert!(!report.contains(forged), "{report:?}");
    }
}

#[test]
fn a_self_signed_certificate_in_the_system_store_is_trusted() {
    let (itself, identity) = Authority::self_signed_server(HOST).unwrap();
    let site = website(Tls::new(identity));
    Pod::probing(site.address()).file("system.pem", &itself.pem()).check().assert_healthy();
}

#[test]
fn another_authority_of_the_same_name_is_not_trusted() {
    let namesake = Authority::root("Test CA").unwrap();
    check(namesake.issue(&[HOST], Validity::current()).unwrap())
        .assert_findings(&["failure tls_untrusted_certificate sts.example.test"]);
}

#[test]
fn a_server_certificate_marked_as_a_ca_is_trusted_only_if_the_ca_file_signed_it() {
    let check = |issuer: &Authority| check(issuer.issue_marked_as_ca(HOST).unwrap());
    check(&CA).assert_healthy();
    check(&Authority::root("Test CA").unwrap())
        .assert_findings(&["failure tls_untrusted_certificate sts.example.test"]);
}

#[test]
fn the_authority_in_the_ca_file_has_expired() {
    let expired = CA.intermediate("Old CA", Validity::days(-90, -1)).unwrap();
    let mut identity = expired.issue(&[HOST], Validity::current()).unwrap();
    identity.chain.truncate(1);
    let site = website(Tls::new(identity));
    let outcome = Pod::probing(site.address()).file("ca.pem", &expired.pem()).check();
    outcome.assert_findings(&["failure tls_certificate_expired sts.example.test"]);
}

#[test]
fn an_untrusted_chain_is_the_firewalls_only_if_it_could_be_an_inspecting_devices() {
    let (inspector, mut forged) = inspected();
    forged.chain.push(inspector.certificate());
    check(forged).assert_mentions(&["runs the firewall"]);
    let (_, default) = Authority::self_signed_server("ingress.local").unwrap();
    check(default).assert_mentions(&["ingress's default", SERVERS_OWNER]);
}

#[test]
fn a_ca_file_needs_the_root_above_its_intermediate() {
    let root = Authority::root("Other Root").unwrap();
    let intermediate = root.intermediate("Issuing CA", Validity::current()).unwrap();
    let site = website(Tls::new(intermediate.issue(&[HOST], Validity::current()).unwrap()));
    let trusting = |pem: String| Pod::probing(site.address()).file("ca.pem", &pem).check();
    trusting(intermediate.pem() + &root.pem()).assert_healthy();
    trusting(intermediate.pem())
        .assert_findings(&["warning tls_strict_clients_refuse sts.example.test"])
        .assert_mentions(&["Python", "Add the root"]);
}

const SERVERS_OWNER: &str = "the team that runs the endpoint";

fn inspected() -> (Authority, Identity) {
    let inspector = Authority::root("Inspection CA").unwrap();
    let identity = inspector.issue(&[HOST], Validity::current()).unwrap();
    (inspector, identity)
}

fn valid(validity: Validity) -> Identity {
    CA.issue(&[HOST], validity).unwrap()
}

fn check(identity: Identity) -> Outcome {
    let site = website(Tls::new(identity));
    Pod::probing(site.address()).check()
}
