//! Requests that are lost, cut short, or answered by a gateway.

use std::time::{Duration, SystemTime};

use nodeprobe::sim::{
    ANY_PORT, Authority, HttpRequest, HttpResponse, Proxy, ProxyAction, TcpServer, Tls, Validity,
    Website, ignore,
};
use socket2::SockRef;
use tokio::io::AsyncWriteExt;

use crate::support::*;

#[test]
fn a_plain_request_that_is_lost_once_is_repeated() {
    let is_first = Switch::new(true);
    let server = TcpServer::start(ANY_PORT, move |mut stream| {
        let is_lost = is_first.take();
        async move {
            HttpRequest::read(&mut stream).await?;
            if is_lost {
                ignore(stream).await
            } else {
                HttpResponse::new(200).send(&mut stream).await
            }
        }
    });
    let server = server.unwrap();
    let pod = Pod::new().url("http", HOST, server.address(), "/").flags(&["--timeout", "2s"]);
    pod.check().assert_findings(&["failure intermittent_failure sts.example.test"]);
}

#[test]
fn any_of_the_expected_statuses_passes() {
    each([(200, true), (429, true), (503, false)], |(status, passes)| {
        let site = Website::start(ANY_PORT, Some(Tls::new(identity())), move |_| {
            HttpResponse::new(status)
        });
        let site = site.unwrap();
        let outcome = expecting("[200, 429]", site.address()).check();
        match passes {
            true => outcome.assert_healthy(),
            false => outcome
                .assert_findings(&["failure http_failed vault"])
                .assert_mentions(&["200 or 429"]),
        };
    });
}

#[test]
fn a_server_that_takes_an_anonymous_client_has_to_answer_it() {
    let asking = |client_is_optional| Tls {
        client_root: Some(CA.certificate()),
        client_is_optional,
        ..Tls::new(identity())
    };
    let acceptor = asking(true).acceptor().unwrap();
    let closing = TcpServer::start(ANY_PORT, move |stream| {
        let handshake = acceptor.accept(stream);
        async { HttpRequest::read(&mut handshake.await?).await.map(drop) }
    });
    let closing = closing.unwrap();
    expecting("200", closing.address())
        .check()
        .assert_findings(&["failure http_failed vault"])
        .assert_mentions(&["client certificate"]);
    let without_expectation = Pod::new().url("https", HOST, closing.address(), "/");
    without_expectation.check().assert_findings(&["warning http_failed sts.example.test"]);

    for is_optional in [true, false] {
        let site = website(asking(is_optional));
        expecting("200", site.address()).check().assert_healthy();
    }
}

#[test]
fn a_body_is_missed_only_if_small_segments_bring_it() {
    let check = |framing: &'static str, small_segments_cross: bool| {
        let server = TcpServer::start(ANY_PORT, move |mut stream| async move {
            HttpRequest::read(&mut stream).await?;
            stream.write_all(format!("HTTP/1.1 200 OK\r\n{framing}\r\n\r\n").as_bytes()).await?;
            if small_segments_cross && SockRef::from(&stream).tcp_mss()? <= 536 {
                stream.write_all(&[b'a'; 6_000]).await?;
            }
            ignore(stream).await
        });
        let server = server.unwrap();
        Pod::new().url("http", HOST, server.address(), "/").check()
    };
    each(["Content-Length: 6000", "Transfer-Encoding: chunked"], |framing| {
        check(framing, true).assert_findings(&["failure path_mtu_black_hole sts.example.test"]);
        check(framing, false).assert_healthy();
    });
}

#[test]
fn a_body_that_ends_early_fails_as_it_does_for_clients() {
    let chunked = "Transfer-Encoding: chunked\r\n\r\n";
    let cases = [
        ("Content-Length: 6000\r\n\r\n", "start", false),
        ("Content-Length: 6\r\n\r\n", "start", false),
        ("Content-Length: 5\r\n\r\n", "whole", true),
        (chunked, "5\r\nstart\r\n", false),
        (chunked, "5\r\n0\r\n\r\n\r\n", false),
        (chunked, "5\r\nwhole\r\n000\r\nTrailer: a\r\n\r\n", true),
        ("\r\n", "ends with the connection", true),
    ];
    each(cases, |(framing, body, is_whole)| {
        let server = TcpServer::start(ANY_PORT, move |mut stream| async move {
            HttpRequest::read(&mut stream).await?;
            stream.write_all(format!("HTTP/1.1 200 OK\r\n{framing}{body}").as_bytes()).await
        });
        let server = server.unwrap();
        let outcome = Pod::new().url("http", HOST, server.address(), "/").check();
        match is_whole {
            true => outcome.assert_healthy(),
            false => outcome
                .assert_findings(&["failure http_failed sts.example.test"])
                .assert_mentions(&["status 200, but its body is cut short", "4 of 4"]),
        };
        let sample = &outcome.report()["findings"][0]["attempts"][0];
        assert!(is_whole || sample["passed"] == false, "{sample}");
    });
}

#[test]
fn a_gateway_denies_the_name_under_its_own_certificate() {
    let pages = [
        (403, ("X-Squid-Error", "ERR_ACCESS_DENIED 0"), "denies"),
        (403, ("Proxy-Status", "gateway; error=http_request_denied"), "denies"),
        (503, ("X-Squid-Error", "ERR_CONNECT_FAIL 111"), "cannot reach"),
    ];
    each(pages, |(status, (name, value), fact)| {
        let gateway = untrusted(HttpResponse::new(status).with_header(name, value));
        let with_secrets = Pod::new().url("https", HOST, gateway.address(), "/private?key=hunter2");
        for pod in [Pod::new().url("https", HOST, gateway.address(), "/"), with_secrets] {
            pod.check()
                .assert_findings(&["failure http_intercepted sts.example.test"])
                .assert_mentions(&[fact, "Gateway CA", "would not help"]);
        }
        let sent = gateway.requests().into_iter().map(|it| format!("{} {}", it.method, it.target));
        assert_eq!(sent.collect::<Vec<_>>(), ["HEAD /", "HEAD /"]);
    });
}

#[test]
fn an_untrusted_port_that_may_not_speak_http_gets_no_request() {
    let mut sites = std::iter::repeat_with(|| untrusted(HttpResponse::new(200)));
    let site = sites.find(|site| site.address().port() % 1_000 != 443).unwrap();
    let outcome = Pod::probing(site.address()).check();
    outcome.assert_findings(&["failure tls_untrusted_certificate sts.example.test"]);
    assert!(site.requests().is_empty());
}

#[test]
fn an_untrusted_server_that_is_no_proven_gateway_stays_untrusted() {
    each([(200, false), (403, true)], |(status, may_be_a_block_page)| {
        let site = untrusted(HttpResponse::new(status).with_header("Via", "1.1 gateway (squid)"));
        let outcome = Pod::new().url("https", HOST, site.address(), "/").check();
        outcome.assert_findings(&["failure tls_untrusted_certificate sts.example.test"]);
        assert_eq!(outcome.prose().contains("block page"), may_be_a_block_page, "{outcome}");
    });
}

#[test]
fn a_trusted_gateway_signs_its_page_for_a_url() {
    let page = HttpResponse::new(403).with_header("X-Squid-Error", "ERR_ACCESS_DENIED 0");
    let site = Website::start(ANY_PORT, Some(Tls::new(identity())), move |_| page.clone()).unwrap();
    let outcome = Pod::new().url("https", HOST, site.address(), "/").check();
    outcome.assert_findings(&["failure http_intercepted sts.example.test"]);
    expecting("200", site.address()).check().assert_findings(&["failure http_intercepted vault"]);
    expecting("403", site.address()).check().assert_healthy();
}

#[test]
fn a_certificate_from_the_future_is_blamed_on_the_clock_if_the_date_agrees() {
    let tls = Tls::new(CA.issue(&[HOST], Validity::days(2, 90)).unwrap());
    let in_three_days = SystemTime::now() + Duration::from_hours(72);
    let respond = move |_: &HttpRequest| HttpResponse::new(200).dated(in_three_days);
    let site = Website::start(ANY_PORT, Some(tls), respond).unwrap();
    Pod::new()
        .url("https", HOST, site.address(), "/")
        .check()
        .assert_findings(&["failure clock_skew"]);
}

#[test]
fn a_proxys_answers_to_connect_are_told_apart() {
    let answers = [
        (403, "denies access"),
        (404, "does not accept CONNECT"),
        (502, "cannot reach"),
        (503, "cannot reach"),
    ];
    each(answers, |(status, fact)| {
        let proxy = Proxy::start(ANY_PORT, move |_| ProxyAction::Answer(HttpResponse::new(status)))
            .unwrap();
        let outcome =
            Pod::new().variable("HTTPS_PROXY", &proxy.address().to_string()).flags(&[HOST]).check();
        outcome
            .assert_findings(&["failure proxy_refused sts.example.test"])
            .assert_mentions(&[fact]);
        assert_eq!(outcome.prose().contains("Allow the host"), status == 403, "{outcome}");
    });
}

fn expecting(statuses: &str, address: std::net::SocketAddr) -> Pod {
    let url = format!("https://{HOST}:{}/v1/sys/health", address.port());
    let target = format!("{{name: vault, endpoint: '{url}', expectedStatus: {statuses}}}");
    Pod::new().pin(HOST, address).config(&format!("targets: [{target}]"))
}

pub fn untrusted(response: HttpResponse) -> Website {
    let identity = Authority::root("Gateway CA").unwrap().issue(&[HOST], Validity::current());
    Website::start(ANY_PORT, Some(Tls::new(identity.unwrap())), move |_| response.clone()).unwrap()
}
