//! Removes secrets from text before it is shown.

/// An error's text, perhaps a library's, without the credentials, the path and the query of any URL.
pub fn redact(text: &str) -> String {
    let redact_word = |word: &str| {
        let (url, closing) = word.split_at(word.trim_end_matches(CLOSING_MARKS).len());
        match url.find("://") {
            Some(at) => format!("{}{}{closing}", &url[..at], redact_value(&url[at..])),
            None => word.to_owned(),
        }
    };
    redact_credentials(text).split_inclusive(char::is_whitespace).map(redact_word).collect()
}

/// Free text without the credentials of any URL. The rest stays, as it may be a link to a ticket.
///
/// `user:password@host` counts as a URL, since proxies are often written without a scheme.
pub(super) fn redact_credentials(text: &str) -> String {
    let redact_word = |word: &str| {
        // An image's digest also follows a colon and an `@`.
        let at = word.rfind('@').filter(|at| !word[*at..].starts_with("@sha256:"));
        let start = word.find("://").map(|at| at + "://".len()).or(word.find(':').map(|at| at + 1));
        match start.zip(at) {
            Some((start, at)) if start < at => format!("{}…{}", &word[..start], &word[at..]),
            _ => word.to_owned(),
        }
    };
    text.split_inclusive(char::is_whitespace).map(redact_word).collect()
}

/// One value that a user gave, without what could be the credentials, the path or the query of a
/// URL. The URL may be malformed, so a password may hold spaces, `/`, `?` or `#`.
pub fn redact_value(value: &str) -> String {
    let (scheme, rest) = match value.split_once("://") {
        Some((scheme, _)) if scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            value.split_at(scheme.len() + "://".len())
        }
        _ => ("", value),
    };
    let is_file = value.starts_with(['/', '.']);
    let separators: &[char] = if is_file { &['?', '#'] } else { &['/', '?', '#'] };
    let (authority, tail) = rest.split_at(rest.find(separators).unwrap_or(rest.len()));
    if tail.contains('@') {
        return format!("{scheme}…");
    }
    let host = authority.rfind('@').map_or(authority.into(), |at| format!("…{}", &authority[at..]));
    let (path, query) = tail.split_at(tail.find(['?', '#']).unwrap_or(tail.len()));
    let query = query.get(..1).map(|mark| format!("{mark}…")).unwrap_or_default();
    format!("{scheme}{host}{}{query}", redact_path(path))
}

/// A URL's path, with `…` for each segment that is not a word common in health checks.
///
/// Webhooks and bots carry their token in the path, and nothing tells a token from a name.
pub fn redact_path(path: &str) -> String {
    let is_common = |segment: &str| segment.is_empty() || COMMON_SEGMENTS.contains(&segment);
    let segments = path.split('/').map(|segment| if is_common(segment) { segment } else { "…" });
    segments.collect::<Vec<_>>().join("/")
}

/// What a sentence may put after a URL.
const CLOSING_MARKS: &[char] = &[' ', '\n', '\t', '"', '\'', '`', ')', ',', '.', ':', ';', '?'];

#[rustfmt::skip]
const COMMON_SEGMENTS: &[&str] = &[
    "-", ".well-known", "_cluster", "actuator", "api", "common", "credentials", "health",
    "healthcheck", "healthy", "healthz", "index.html", "latest", "live", "liveness", "livez",
    "meta-data", "metrics", "openid-configuration", "ping", "readiness", "ready", "readyz",
    "status", "sys", "token", "up", "v1", "v2", "v2.0", "v3", "version",
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_text_loses_credentials_paths_and_queries() {
        for (text, shown) in [
            ("bad proxy \"socks5://u:SECRET@h:1080/\"", "bad proxy \"socks5://…@h:1080/\""),
            ("HTTPS_PROXY=u:SECRET@h:3128 failed", "HTTPS_PROXY=u:…@h:3128 failed"),
            ("http://TOKEN@h and http://u:a@b/c?d#e@h\n", "http://…@h and http://…@h\n"),
            ("GET `https://h/p?key=SECRET`: 500", "GET `https://h/…?…`: 500"),
            ("(https://é:é@h/?é)", "(https://…@h/?…)"),
        ] {
            assert_eq!(redact(text), shown);
            assert_eq!(redact(shown), shown);
        }
    }

    #[test]
    fn free_text_keeps_what_only_resembles_a_secret() {
        for text in [
            "registry.test:5000/nodeprobe:1@sha256:0f",
            "dig @10.0.0.1 -p 53",
            "User \"alice@example.test\" cannot list nodes",
            "Did you mean https://h/? Or http://h:80/healthz.",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn a_value_loses_them_even_if_it_is_malformed() {
        for (value, shown) in [
            ("https://h/services/T0/SECRET", "https://h/…/…/…"),
            ("h.test:8200/v1/SECRET/health?SECRET", "h.test:8200/v1/…/health?…"),
            ("http://u:SEC RET@h:1/", "http://…@h:1/"),
            ("u:SEC/RET@h", "…"),
            ("http://u:SEC#RET@h", "http://…"),
            ("../certs/ca.pem", "../certs/ca.pem"),
            ("vault/v1/SECRET", "vault/v1/…"),
            ("https//h/SECRET", "https//…/…"),
        ] {
            assert_eq!(redact_value(value), shown);
        }
    }
}
