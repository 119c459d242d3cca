//! Recognises the first bytes of servers that speak another protocol than TLS.

use crate::model::{LoginGreeting, printable};

/// In words, or `None` if `bytes` may be the start of a TLS record.
pub fn other_protocol(bytes: &[u8]) -> Option<String> {
    let line = bytes.split(|byte| matches!(byte, b'\r' | b'\n')).next()?;
    let quoted = || printable(&String::from_utf8_lossy(&line[..line.len().min(MAX_QUOTE)]));
    Some(match bytes {
        [20..=23] | [20..=23, 3, ..] => return None,
        _ if bytes.starts_with(b"HTTP/") => format!("plain HTTP (\"{}\")", quoted()),
        _ if is_mysql(bytes) => "the greeting of MySQL or MariaDB".to_owned(),
        _ if !line.is_empty() && line.iter().all(|byte| matches!(byte, b' '..=b'~')) => {
            format!("the text \"{}\"", quoted())
        }
        _ => "bytes of another protocol".to_owned(),
    })
}

pub fn login_greeting(bytes: &[u8]) -> Option<LoginGreeting> {
    let ssh = bytes.starts_with(b"SSH-").then_some(LoginGreeting::Ssh);
    ssh.or(is_mysql(bytes).then_some(LoginGreeting::MySql))
}

/// A short first packet, of protocol 10 or with an error.
fn is_mysql(bytes: &[u8]) -> bool {
    matches!(bytes, [_, 0, 0, 0, 10 | 0xff, ..])
}

const MAX_QUOTE: usize = 60;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_it_can() {
        let named = |bytes: &[u8]| other_protocol(bytes).unwrap_or_default();
        assert_eq!(named(b"\x16\x03\x03\x00"), "");
        assert_eq!(named(b"\x15"), "");
        assert_eq!(named(b"HTTP/1.1 400 No\r\nA: b"), r#"plain HTTP ("HTTP/1.1 400 No")"#);
        assert_eq!(named(b"\x16\0\0\0\x0a8.4.0\0"), "the greeting of MySQL or MariaDB");
        assert_eq!(named(b"SSH-2.0-x\r\n"), r#"the text "SSH-2.0-x""#);
        assert_eq!(named(b"\x1b[2J"), "bytes of another protocol");
    }
}
