//! A ClientHello in every detail but its random parts and the server's name.

use std::borrow::Cow;

/// What a hello holds, in the order sent. Numbers are those of the TLS registries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientHelloSpec {
    pub record_version: u16,
    pub suites: &'static [u16],
    pub extensions: Cow<'static, [Extension]>,
}

impl ClientHelloSpec {
    /// Small, classical and without a key share, so that a TLS 1.3 server has to ask for a retry.
    pub const SHARELESS: Self = Self {
        record_version: 0x0301,
        suites: &[0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030, 0xcca9, 0xcca8],
        extensions: Cow::Borrowed(&[
            Extension::ServerName,
            Extension::Other(11, &[0x01, 0x00]),
            Extension::Other(65281, &[0x00]),
            Extension::Other(23, &[]),
            Extension::Groups(&[0x001d, 0x0017, 0x0018, 0x0019]),
            Extension::Signatures(&[
                0x0804, 0x0403, 0x0807, 0x0805, 0x0806, 0x0401, 0x0501, 0x0601, 0x0503, 0x0603,
            ]),
            Extension::Other(43, &[0x04, 0x03, 0x04, 0x03, 0x03]),
            Extension::KeyShares(&[]),
        ]),
    };

    /// Its only cipher suite is unassigned, so a server's whole answer is a seven-byte alert.
    pub fn refusable() -> Self {
        Self { suites: &[0x13fe], ..Self::SHARELESS }
    }

    /// The same hello, padded at its end to a record of this many bytes.
    pub fn padded_to(self, bytes: u16) -> Self {
        let padding = Extension::PadTo(bytes);
        self.without(padding.number()).with(padding)
    }

    /// The same hello with X25519, P-256 and P-384 as its only groups.
    pub fn classical(self) -> Self {
        self.with(Extension::Groups(&[0x001d, 0x0017, 0x0018]))
            .with(Extension::KeyShares(&[0x001d]))
    }

    /// Replaces the extension of the same number, or else adds this one at the end.
    pub fn with(mut self, extension: Extension) -> Self {
        let extensions = self.extensions.to_mut();
        match extensions.iter_mut().find(|own| own.number() == extension.number()) {
            Some(own) => *own = extension,
            None => extensions.push(extension),
        }
        self
    }

    pub fn without(mut self, number: u16) -> Self {
        self.extensions.to_mut().retain(|own| own.number() != number);
        self
    }

    /// Whether it carries a key share for ML-KEM or its Kyber draft.
    pub fn is_post_quantum(&self) -> bool {
        let is_lattice = |group: &u16| matches!(group, 0x0200..=0x0202 | 0x11eb..=0x11ee | 0x6399);
        matches!(self.extension(51), Some(Extension::KeyShares(groups)) if groups.iter().any(is_lattice))
    }

    pub fn extension(&self, number: u16) -> Option<Extension> {
        self.extensions.iter().copied().find(|own| own.number() == number)
    }
}

/// One extension of a hello.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// Left out when the host is an address.
    ServerName,
    Groups(&'static [u16]),
    Signatures(&'static [u16]),
    /// Zeros that bring the record to this size. Left out of a hello that is as large already.
    PadTo(u16),
    CertificateSignatures(&'static [u16]),
    /// The groups for which a fresh key is sent.
    KeyShares(&'static [u16]),
    /// Any other, by its number and body.
    Other(u16, &'static [u8]),
}

impl Extension {
    pub const fn number(self) -> u16 {
        match self {
            Self::ServerName => 0,
            Self::Groups(_) => 10,
            Self::Signatures(_) => 13,
            Self::PadTo(_) => 21,
            Self::CertificateSignatures(_) => 50,
            Self::KeyShares(_) => 51,
            Self::Other(number, _) => number,
        }
    }
}
