//! One change to a hello, to find out what about it a device dislikes.

use super::{ClientHelloSpec, Extension};

/// A change that leaves the hello as large as it was, so that a pass is not owed to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// One more extension, empty and unassigned. Only a fingerprint of the whole hello minds it.
    Fingerprint,
    NameFirst,
    /// ML-DSA leaves the extension of this number.
    WithoutMlDsaIn(u16),
    WithoutMlDsa,
    ClassicalGroups,
    UsualSuites,
    UsualRecordVersion,
    Without(u16),
    /// The exception: classical groups, and no padding. It is what a runtime's stopgap does.
    Smaller,
}

impl Change {
    /// The changes that explain the known faults, the most specific first.
    pub const LIKELY: [Self; 7] = [
        Self::Fingerprint,
        Self::NameFirst,
        Self::WithoutMlDsaIn(50),
        Self::WithoutMlDsaIn(13),
        Self::WithoutMlDsa,
        Self::ClassicalGroups,
        Self::Smaller,
    ];

    /// Everything else that can be taken out of this hello.
    pub fn others(hello: &ClientHelloSpec) -> Vec<Self> {
        let optional = hello.extensions.iter().filter(|extension| match extension {
            Extension::Other(number, _) => *number != SUPPORTED_VERSIONS,
            other => matches!(other, Extension::CertificateSignatures(_)),
        });
        let removals = optional.map(|extension| Self::Without(extension.number()));
        removals.chain([Self::UsualSuites, Self::UsualRecordVersion]).collect()
    }

    /// The changed hello, or `None` if this changes nothing. `size` is the original's.
    pub fn apply(self, original: &ClientHelloSpec, size: u16) -> Option<ClientHelloSpec> {
        let (mut hello, usual) = (original.clone(), ClientHelloSpec::SHARELESS);
        match self {
            Self::Fingerprint => hello = hello.with(Extension::Other(UNASSIGNED, &[])),
            Self::NameFirst => {
                let place =
                    hello.extensions.iter().position(|own| *own == Extension::ServerName)?;
                hello.extensions.to_mut()[..=place].rotate_right(1);
            }
            Self::WithoutMlDsaIn(number) => hello = without_ml_dsa(hello, number),
            Self::WithoutMlDsa => hello = [13, 50].into_iter().fold(hello, without_ml_dsa),
            Self::ClassicalGroups | Self::Smaller => hello = hello.classical(),
            Self::UsualSuites => hello.suites = usual.suites,
            Self::UsualRecordVersion => hello.record_version = usual.record_version,
            Self::Without(number) => hello = hello.without(number),
        }
        match self {
            _ if hello == *original => None,
            Self::Smaller => Some(hello),
            _ => Some(hello.padded_to(size)),
        }
    }
}

fn without_ml_dsa(hello: ClientHelloSpec, number: u16) -> ClientHelloSpec {
    // Clients list the three schemes together, at one end.
    let rest = |schemes: &'static [u16]| {
        let runs = schemes.split(|scheme| (0x0904..=0x0906).contains(scheme));
        runs.max_by_key(|run| run.len()).unwrap_or_default()
    };
    match hello.extension(number) {
        Some(Extension::Signatures(schemes)) => hello.with(Extension::Signatures(rest(schemes))),
        Some(Extension::CertificateSignatures(schemes)) => {
            hello.with(Extension::CertificateSignatures(rest(schemes)))
        }
        _ => hello,
    }
}

const SUPPORTED_VERSIONS: u16 = 43;
const UNASSIGNED: u16 = 0x7e57;
