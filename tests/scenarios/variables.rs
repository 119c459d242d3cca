//! Proxy and CA variables that cannot work, or that clients read differently.
//!
//! `tests/lab/proxies` shows what the real clients do with each of these.

use std::net::SocketAddr;

use nodeprobe::sim::{
    ANY_PORT, ClientHello, DnsServer, HttpResponse, Proxy, ProxyAction, TcpServer, Website,
};

use crate::{answers::untrusted, support::*};

#[test]
fn a_malformed_proxy_variable_is_one_finding_that_shows_no_value() {
    let cases = [
        ("http://alice:hunter2#x@PROXY", "must be percent-encoded"),
        ("\"http://alice:hunter2@PROXY\"", "quotes"),
        ("http://alice:hunter2@PROXY\n", "line break"),
        ("alice:hunter2@PROXY0000", "host or port"),
    ];
    each(cases, |(value, problem)| {
        let proxy = forwarding_to(origin());
        let value = value.replace("PROXY", &proxy.address().to_string());
        let pod = Pod::new().variable("HTTPS_PROXY", &value).flags(&[HOST, OTHER_HOST]);
        let outcome = pod.check();
        outcome.assert_findings(&["failure proxy_setting_invalid"]).assert_mentions(&[problem]);
        assert!(!outcome.stdout.contains("hunter2") && !outcome.stdout.contains("alice"));
        assert!(proxy.requests().is_empty() && pod.dead_nameserver.questions().is_empty());
    });
    let pod = Pod::new().variable("HTTPS_PROXY", "http://proxy.example.test:3128\n").flags(&[HOST]);
    pod.assert_diagnosis("failure proxy_setting_invalid");
}

#[test]
fn a_malformed_variable_counts_only_if_some_client_would_use_it() {
    let (proxy, resolver) = (forwarding_to(origin()), healthy_dns(10));
    let check = |variables: &[_]| with(variables, &proxy, &resolver).check();
    check(&[("HTTP_PROXY", "'PROXY'")]).assert_healthy();
    check(&[("HTTPS_PROXY", "'PROXY'"), ("NO_PROXY", HOST)]).assert_healthy();
    check(&[("HTTPS_PROXY", "PROXY"), ("https_proxy", "'PROXY'")])
        .assert_findings(&["failure proxy_setting_invalid"])
        .assert_mentions(&["https_proxy is read by curl"]);
    check(&[("HTTPS_PROXY", "http://u:a@b@PROXY")])
        .assert_findings(&["warning proxy_setting_invalid"]);
}

#[test]
fn https_for_a_plain_proxy_is_a_fault_of_the_variable() {
    let squid = TcpServer::start(ANY_PORT, |mut client| async move {
        ClientHello::read(&mut client).await?;
        HttpResponse::new(400).send(&mut client).await
    });
    let url = format!("https://{}", squid.as_ref().unwrap().address());
    Pod::new()
        .variable("HTTPS_PROXY", &url)
        .flags(&[HOST, OTHER_HOST])
        .check()
        .assert_findings(&["failure proxy_setting_invalid"])
        .assert_mentions(&["Write http:// in place of https:// in HTTPS_PROXY"]);
}

#[test]
fn a_wildcard_exempts_the_target_only_for_go() {
    let (proxy, resolver) = (refusing(), healthy_dns(10));
    with(&[("HTTPS_PROXY", "PROXY"), ("NO_PROXY", "*.example.test")], &proxy, &resolver)
        .impatient()
        .assert_diagnosis("warning proxy_route_differs sts.example.test")
        .assert_mentions(&["curl", "boto3", "403", "`*.example.test` in NO_PROXY"]);
}

#[test]
fn routes_that_differ_are_no_fault_while_all_work() {
    let cases: [&[_]; 3] = [
        &[("HTTPS_PROXY", "PROXY"), ("NO_PROXY", "*.example.test")],
        &[("HTTPS_PROXY", "PROXY"), ("NO_PROXY", HOST), ("no_proxy", "other.test")],
        &[("ALL_PROXY", "PROXY")],
    ];
    each(cases, |variables| {
        let (proxy, resolver) = (forwarding_to(origin()), healthy_dns(10));
        with(variables, &proxy, &resolver).check().assert_healthy();
        assert_eq!(proxy.requests().len(), 1, "{variables:?}");
        let outcome = with(variables, &refusing(), &resolver).impatient().check();
        outcome.assert_findings(&["warning proxy_route_differs sts.example.test"]);
    });
}

#[test]
fn where_only_the_proxy_leads_out_the_direct_route_is_the_one_that_fails() {
    let proxy = forwarding_to(origin());
    let pod = Pod::new().variable("HTTPS_PROXY", &proxy.address().to_string()).impatient();
    pod.variable("NO_PROXY", &format!(".{HOST}"))
        .flags(&[HOST])
        .check()
        .assert_findings(&["warning proxy_route_differs sts.example.test"])
        .assert_mentions(&["without the proxy", "Take `.sts.example.test` out of NO_PROXY"]);
}

#[test]
fn a_direct_route_is_looked_up_although_the_proxy_needs_no_name() {
    let (proxy, resolver) = (forwarding_to(origin()), healthy_dns(10));
    let variables = [("HTTPS_PROXY", "PROXY"), ("NO_PROXY", ".sts.example.test")];
    let outcome = with(&variables, &proxy, &resolver).check();
    assert!(outcome.assert_healthy().stdout.contains("other route"), "{outcome}");
}

#[test]
fn boto3_sends_imds_to_the_proxy_and_never_pod_identity() {
    let site = Website::start(ANY_PORT, None, |_| HttpResponse::new(200)).unwrap();
    let check = |preset: &str, no_proxy: &str| {
        let config = format!(
            "cloud: {{provider: aws, enable: [{preset}], disable: [aws-sts], endpoints: {{{preset}: '{}'}}}}",
            site.address()
        );
        let proxy = refusing();
        let pod = Pod::new().variable("HTTP_PROXY", &proxy.address().to_string()).impatient();
        pod.variable("NO_PROXY", no_proxy).config(&config).check()
    };
    check("aws-imds", "127.0.0.0/8")
        .assert_findings(&["warning proxy_route_differs aws-imds"])
        .assert_mentions(&["boto3 would go", "`127.0.0.0/8` in NO_PROXY"]);
    check("aws-imds", "127.0.0.1").assert_healthy();
    check("aws-pod-identity", "127.0.0.0/8").assert_healthy();
}

#[test]
fn one_error_by_another_route_is_repeated() {
    let site = Website::start(ANY_PORT, None, |_| HttpResponse::new(200)).unwrap();
    let is_first = Switch::new(true);
    let proxy = Proxy::start(ANY_PORT, move |_| {
        ProxyAction::Answer(HttpResponse::new(if is_first.take() { 503 } else { 200 }))
    });
    let proxy = proxy.unwrap();
    let resolver = healthy_dns(10);
    with_all_proxy(&site, &proxy, &resolver).check().assert_healthy();
    assert_eq!(proxy.requests().len(), 2);
}

#[test]
fn a_warning_about_the_target_leaves_its_other_routes_under_test() {
    let site = Website::start(ANY_PORT, None, |_| HttpResponse::new(503)).unwrap();
    let (proxy, resolver) = (refusing(), healthy_dns(10));
    with_all_proxy(&site, &proxy, &resolver).impatient().check().assert_findings(&[
        "warning http_failed sts.example.test",
        "warning proxy_route_differs sts.example.test",
    ]);
}

#[test]
fn a_certificate_that_every_route_refuses_is_no_fault_of_a_route() {
    let (site, resolver) = (untrusted(HttpResponse::new(200)), healthy_dns(10));
    let proxy = forwarding_to(site.address());
    let pod = Pod::new().nameserver(&resolver).variable("ALL_PROXY", &proxy.address().to_string());
    pod.flags(&[&format!("https://{HOST}:{}/", site.address().port())])
        .config("overrides: [{code: tls_untrusted_certificate, level: warning}]")
        .impatient()
        .check()
        .assert_findings(&["warning tls_untrusted_certificate sts.example.test"]);
}

#[test]
fn pythons_bundle_takes_the_place_of_the_store() {
    let check =
        |name, file| Pod::probing(origin()).file("empty.pem", "").variable(name, file).check();
    each(["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"], |name| {
        for file in ["system.pem", "empty.pem"] {
            check(name, file)
                .assert_findings(&["warning tls_strict_clients_refuse sts.example.test"])
                .assert_mentions(&["Python requests", name]);
        }
        check(name, "ca.pem").assert_healthy();
        check(name, ".").assert_healthy();
    });
    check("NODE_EXTRA_CA_CERTS", "system.pem").assert_healthy();
}

#[test]
fn a_failing_route_costs_the_agent_one_connection_a_round() {
    let (proxy, resolver) = (refusing(), healthy_dns(10));
    let pod = with(&[("ALL_PROXY", "PROXY")], &proxy, &resolver).impatient();
    let agent = pod.agent();
    agent.wait_for_findings(&["proxy_route_differs"]);
    let spent = proxy.requests().len() as f64;
    let rounds = agent.metric("nodeprobe_rounds_total", &[])[0];
    assert!(spent <= rounds + 4.0, "{spent} connections in {rounds} rounds");
}

#[test]
fn a_ca_variable_names_a_missing_file() {
    let pod = |name| Pod::probing(origin()).variable(name, "/absent/ca.pem");
    pod("REQUESTS_CA_BUNDLE").assert_diagnosis("warning ca_file_missing");
    each(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], |name| {
        let outcome = pod(name).check();
        outcome
            .assert_findings(&["warning ca_file_missing"])
            .assert_mentions(&[name, "/absent/ca.pem"]);
    });
    Pod::probing(origin()).variable("REQUESTS_CA_BUNDLE", "ca.pem").check().assert_healthy();
    // No target is of AWS.
    pod("AWS_CA_BUNDLE").check().assert_healthy();
}

/// With one target that has to be looked up. `PROXY` in a value stands for the proxy's address.
fn with(variables: &[(&str, &str)], proxy: &Proxy, resolver: &DnsServer) -> Pod {
    let pod = Pod::new().nameserver(resolver).named_target(HOST, origin().port());
    variables.iter().fold(pod, |pod, (name, value)| {
        pod.variable(name, &value.replace("PROXY", &proxy.address().to_string()))
    })
}

/// Go asks the site itself, and curl asks the proxy.
fn with_all_proxy(site: &Website, proxy: &Proxy, resolver: &DnsServer) -> Pod {
    let pod = Pod::new().nameserver(resolver).variable("ALL_PROXY", &proxy.address().to_string());
    pod.flags(&[&format!("http://{HOST}:{}/", site.address().port())])
}

fn forwarding_to(upstream: SocketAddr) -> Proxy {
    Proxy::start(ANY_PORT, move |_| ProxyAction::Forward(upstream)).unwrap()
}

fn refusing() -> Proxy {
    Proxy::start(ANY_PORT, |_| ProxyAction::Answer(HttpResponse::new(403))).unwrap()
}
