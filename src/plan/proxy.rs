//! The proxy variables, by the rules of Go's `net/http`, which most cluster software follows.

use crate::{
    cluster::no_proxy::{exempts, is_loopback},
    config::{Endpoint, ProxyChoice, Scheme},
    discover::Variables,
    model::{Proxy, Via},
};

/// The way to an endpoint. The error says why it is direct although a proxy variable is set.
pub(super) fn from_variables(endpoint: &Endpoint, variables: &Variables) -> Result<Via, String> {
    let names = match endpoint.scheme {
        None | Some(Scheme::Https) => ["HTTPS_PROXY", "https_proxy"],
        Some(Scheme::Http) => ["HTTP_PROXY", "http_proxy"],
        // A database's client reads neither.
        Some(Scheme::Tcp) => return Ok(Via::Direct),
    };
    let Some((source, value)) = variables.first(&names) else { return Ok(Via::Direct) };
    if is_loopback(&endpoint.host) {
        return Err(format!("{source} never applies to the local host"));
    }
    if let Some((name, list)) = variables.first(&["NO_PROXY", "no_proxy"])
        && list.split(',').any(|entry| exempts(entry, &endpoint.host, endpoint.port()))
    {
        return Err(format!("{name} exempts it from the proxy"));
    }
    match value.parse() {
        Ok(ProxyChoice(Via::Proxy(proxy))) => Ok(Via::Proxy(Proxy { source, ..proxy })),
        Ok(ProxyChoice(via)) => Ok(via),
        Err(_) => Err(format!("{source} is not a proxy's URL and is ignored, as Go ignores it")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::testing::{check, soup};

    #[test]
    fn no_proxy_matches_as_in_go() {
        for (list, exempt, proxied) in [
            ("*", "a.test 10.0.0.1", ""),
            (" b.test , A.Test", "a.test x.a.test a.test:8443", "xa.test test"),
            (".a.test", "x.a.test", "a.test"),
            ("*.a.test", "y.x.a.test", "a.test"),
            ("a.test:8443", "a.test:8443 x.a.test:8443", "a.test"),
            ("10.0.0.0/8,fd00::/8", "10.1.2.3 [fd00::1]:1 ::ffff:10.0.0.1", "11.0.0.1 ten.test"),
            ("10.0.0.1,10.0.0.2:80,[fd00::1]:443", "10.0.0.1:1 10.0.0.2:80 fd00::1", "10.0.0.2"),
            ("a.test b.test,*a.test,10.*,.,,https://a.test", "", "a.test b.test 10.0.0.1"),
            ("", "localhost 127.0.0.9 ::1", "169.254.170.23 x.localhost"),
        ] {
            let set = [("HTTPS_PROXY", "proxy:3128"), ("no_proxy", list)];
            exempt
                .split_whitespace()
                .for_each(|to| assert_eq!(way(to, &set), "direct", "{list} {to}"));
            proxied
                .split_whitespace()
                .for_each(|to| assert_ne!(way(to, &set), "direct", "{list} {to}"));
        }
    }

    #[test]
    fn the_scheme_picks_the_variable() {
        for (target, set, expected) in [
            ("a", &[("HTTP_PROXY", "p")][..], "direct"),
            ("http://a", &[("HTTPS_PROXY", "p")], "direct"),
            ("http://a", &[("http_proxy", "p")], "p:80 http_proxy"),
            ("a", &[("HTTPS_PROXY", "p:1"), ("https_proxy", "q:2")], "p:1 HTTPS_PROXY"),
            (
                "a",
                &[("HTTPS_PROXY", ""), ("https_proxy", "HTTP://[::1]:2/")],
                "[::1]:2 https_proxy",
            ),
            ("a", &[("HTTPS_PROXY", "socks5h://p")], "p:1080 HTTPS_PROXY"),
            ("a", &[("HTTPS_PROXY", "socks4://p:1080")], "unsupported socks4"),
            ("tcp://a:443", &[("HTTPS_PROXY", "p"), ("HTTP_PROXY", "p")], "direct"),
            ("a", &[("HTTPS_PROXY", "https://p")], "p:443 HTTPS_PROXY"),
            ("a", &[("HTTPS_PROXY", "http://p:port")], "direct"),
        ] {
            assert_eq!(way(target, set), expected, "{set:?}");
        }
    }

    #[test]
    fn no_entry_undoes_another() {
        check(soup(&["*", ".", ":", ",", "a", "test", "/", "[", "]", "443", " "]), |noise| {
            let list = format!("{noise},a.test,{noise}");
            assert_eq!(way("a.test", &[("HTTPS_PROXY", "p"), ("NO_PROXY", &list)]), "direct");
        });
    }

    fn way(target: &str, set: &[(&str, &str)]) -> String {
        match from_variables(&target.parse().unwrap(), &set.iter().copied().collect()) {
            Ok(Via::Direct) | Err(_) => "direct".to_owned(),
            Ok(Via::Proxy(proxy)) => format!("{proxy} {}", proxy.source),
            Ok(Via::UnsupportedProxy { scheme }) => format!("unsupported {scheme}"),
        }
    }
}
