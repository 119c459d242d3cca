//! A real client's hello, taken apart to become a profile.

use super::hello::Reader;

/// The parts of a hello that are the same on every connection.
#[derive(Debug, PartialEq, Eq)]
pub struct Capture {
    size: usize,
    record_version: u16,
    /// The legacy version, the length of the session id, and the compression methods.
    preamble: (u16, usize, Vec<u8>),
    suites: Vec<u16>,
    /// As the table of profiles spells them, each with the length of its body.
    extensions: Vec<(String, usize)>,
    server_name: Vec<u8>,
}

impl Capture {
    /// Reads a hello that fills one record.
    pub fn parse(record: &[u8]) -> Option<Self> {
        let mut header = Reader(record);
        let (_kind, record_version) = (header.take(1)?, header.number(2)?);
        let mut message = header.list(2)?;
        let (_kind, mut body) = (message.take(1)?, message.list(3)?);
        let (version, _random, session) = (body.number(2)?, body.take(32)?, body.list(1)?);
        let suites = numbers(body.list(2)?);
        let preamble = (version, session.0.len(), body.list(1)?.0.to_vec());
        let (mut list, mut extensions, mut server_name) = (body.list(2)?, Vec::new(), Vec::new());
        while let Some(number) = list.number(2) {
            let data = list.list(2)?;
            if number == 0 {
                server_name = data.0.to_vec();
            }
            let length = data.0.len();
            extensions.push((extension(number, data, record.len())?, length));
        }
        Some(Self { size: record.len(), record_version, preamble, suites, extensions, server_name })
    }

    /// The `hello` of an entry in `src/model/client/profiles.rs`.
    pub fn blueprint(&self) -> String {
        let extensions: Vec<_> = self.extensions.iter().map(|(text, _)| text.as_str()).collect();
        format!(
            "ClientHelloSpec {{ record_version: {:#06x}, suites: {}, extensions: Cow::Borrowed(&[{}]) }}",
            self.record_version,
            slice(&self.suites),
            extensions.join(", ")
        )
    }
}

fn extension(number: u16, mut data: Reader<'_>, record_size: usize) -> Option<String> {
    Some(match number {
        0 => "ServerName".to_owned(),
        10 => format!("Groups({})", slice(&numbers(data.list(2)?))),
        13 => format!("Signatures({})", slice(&numbers(data.list(2)?))),
        16 => format!("Other(16, b\"{}\")", data.0.escape_ascii()),
        21 => format!("PadTo({record_size})"),
        50 => format!("CertificateSignatures({})", slice(&numbers(data.list(2)?))),
        51 => {
            let (mut shares, mut groups) = (data.list(2)?, Vec::new());
            while let Some(group) = shares.number(2) {
                groups.push(group);
                shares.list(2)?;
            }
            format!("KeyShares({})", slice(&groups))
        }
        _ => {
            let bytes: Vec<_> = data.0.iter().map(|byte| format!("{byte:#04x}")).collect();
            format!("Other({number}, &[{}])", bytes.join(", "))
        }
    })
}

fn numbers(mut list: Reader<'_>) -> Vec<u16> {
    std::iter::from_fn(|| list.number(2)).collect()
}

fn slice(numbers: &[u16]) -> String {
    let numbers: Vec<_> = numbers.iter().map(|number| format!("{number:#06x}")).collect();
    format!("&[{}]", numbers.join(", "))
}
