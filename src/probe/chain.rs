//! Reads certificates: their facts, and the flaws that the verifier does not put a name to.

use jiff::Timestamp;
use x509_parser::{
    extensions::GeneralName,
    oid_registry::{
        OID_PKCS1_MD5WITHRSAENC, OID_PKCS1_RSASSAPSS, OID_PKCS1_SHA1WITHRSA,
        OID_PKCS1_SHA256WITHRSA, OID_PKCS1_SHA384WITHRSA, OID_PKCS1_SHA512WITHRSA,
        OID_SHA1_WITH_RSA, OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER,
    },
    parse_x509_certificate,
    prelude::{X509Certificate, X509Version},
    public_key::PublicKey,
};

use crate::model::{Certificate, Distrust, StrictnessViolation, Weakness, list, printable};

/// The facts in a DER certificate, as bounded printable text. Empty if it does not parse.
pub fn describe(der: &[u8]) -> Certificate {
    let Some(parsed) = parse(der) else { return Certificate::default() };
    let validity = parsed.validity();
    Certificate {
        subject: subject(&parsed),
        issuer: shorten(&parsed.issuer().to_string()),
        names: shorten(&list(alternative_names(&parsed))),
        not_before: Timestamp::from_second(validity.not_before.timestamp()).ok(),
        not_after: Timestamp::from_second(validity.not_after.timestamp()).ok(),
        ..Certificate::default()
    }
}

/// The certificates that a server sent, its own first.
pub struct Sent<'a> {
    certificates: Vec<X509Certificate<'a>>,
}

impl<'a> Sent<'a> {
    /// Stops at the first one that does not parse.
    pub fn new(chain: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self { certificates: chain.into_iter().take(MAX_CHAIN).map_while(parse).collect() }
    }

    /// The verifier passes such a key, and the handshake then fails for a bad signature.
    pub fn has_short_key(&self) -> bool {
        self.certificates.first().and_then(short_key).is_some()
    }

    /// The first thing on the way to a root that is too old to be accepted.
    pub fn obsolete(&self, is_root: impl Fn(&X509Certificate<'_>) -> bool) -> Option<Distrust> {
        self.path(is_root).find_map(|certificate| {
            let weakness = weakness(certificate)?;
            Some(Distrust::Obsolete { subject: subject(certificate), weakness })
        })
    }

    /// Go parses all that is sent, while Python looks only at the path to the root.
    pub fn lapses(
        &self,
        is_root: impl Fn(&X509Certificate<'_>) -> bool,
    ) -> Vec<StrictnessViolation> {
        let is_negative = |it: &&X509Certificate<'_>| it.raw_serial().first() >= Some(&0x80);
        let lacks_key_id = |it: &&X509Certificate<'_>| {
            let key_id = it.get_extension_unique(&OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER);
            !is_self_issued(it) && !is_root(it) && matches!(key_id, Ok(None))
        };
        let is_lax_ca = |it: &&X509Certificate<'_>| matches!(it.basic_constraints(), Ok(Some(found)) if found.value.ca && !found.critical);
        [
            self.certificates
                .iter()
                .find(is_negative)
                .map(subject)
                .map(StrictnessViolation::NegativeSerial),
            self.path(&is_root)
                .find(lacks_key_id)
                .map(subject)
                .map(StrictnessViolation::NoAuthorityKeyId),
            (self.path(&is_root).skip(1).find(is_lax_ca).map(subject))
                .map(StrictnessViolation::BasicConstraintsNotCritical),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// The server's certificate and its issuers, short of the root. Servers also send spare ones.
    fn path(
        &self,
        is_root: impl Fn(&X509Certificate<'_>) -> bool,
    ) -> impl Iterator<Item = &X509Certificate<'a>> {
        let issuer = move |child: &&X509Certificate<'a>| {
            let issuer = self.certificates.iter().find(|it| it.subject() == child.issuer())?;
            (!is_self_issued(issuer) && !is_root(issuer)).then_some(issuer)
        };
        std::iter::successors(self.certificates.first(), issuer).take(self.certificates.len())
    }
}

pub fn is_signed_by(leaf: &[u8], root: &[u8]) -> bool {
    let (Some(leaf), Some(root)) = (parse(leaf), parse(root)) else { return false };
    root.is_ca()
        && leaf.issuer() == root.subject()
        && leaf.verify_signature(Some(root.public_key())).is_ok()
}

pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_NAME) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text),
    }
}

fn weakness(certificate: &X509Certificate<'_>) -> Option<Weakness> {
    let version = certificate.version();
    let old_version = (version != X509Version::V3).then(|| version.0.saturating_add(1));
    // Nobody checks the signature that a certificate makes on itself.
    let signature = || weak_signature(certificate).filter(|_| !is_self_issued(certificate));
    old_version.map(Weakness::Version).or_else(|| short_key(certificate)).or_else(signature)
}

fn short_key(certificate: &X509Certificate<'_>) -> Option<Weakness> {
    let Ok(PublicKey::RSA(key)) = certificate.public_key().parsed() else { return None };
    let bits = key.modulus.iter().skip_while(|byte| **byte == 0).count() * 8;
    (bits < MIN_RSA_BITS).then_some(Weakness::Key(bits))
}

fn weak_signature(certificate: &X509Certificate<'_>) -> Option<Weakness> {
    const ECDSA_WITH_SHA1: &str = "1.2.840.10045.4.1";
    let algorithm = &certificate.signature_algorithm.algorithm;
    if [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(algorithm)
        || algorithm.to_id_string() == ECDSA_WITH_SHA1
    {
        return Some(Weakness::Hash("SHA-1"));
    }
    if *algorithm == OID_PKCS1_MD5WITHRSAENC {
        return Some(Weakness::Hash("MD5"));
    }
    let rsa = [
        OID_PKCS1_SHA256WITHRSA,
        OID_PKCS1_SHA384WITHRSA,
        OID_PKCS1_SHA512WITHRSA,
        OID_PKCS1_RSASSAPSS,
    ];
    // An RSA signature is as long as its key, so this also measures a root that was not sent.
    let bits = certificate.signature_value.data.len() * 8;
    (rsa.contains(algorithm) && bits < MIN_RSA_BITS).then_some(Weakness::IssuerKey(bits))
}

fn alternative_names(parsed: &X509Certificate<'_>) -> Vec<String> {
    let extension = parsed.subject_alternative_name().ok().flatten();
    let names = extension.iter().flat_map(|extension| &extension.value.general_names);
    names
        .filter_map(|name| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
                .map(std::net::IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(bytes).map(Into::into))
                .map(|address| address.to_string())
                .ok(),
            _ => None,
        })
        .collect()
}

fn is_self_issued(certificate: &X509Certificate<'_>) -> bool {
    certificate.subject() == certificate.issuer()
}

fn subject(certificate: &X509Certificate<'_>) -> String {
    shorten(&certificate.subject().to_string())
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    parse_x509_certificate(der).ok().map(|(_, parsed)| parsed)
}

const MAX_NAME: usize = 300;
/// More than the verifier follows.
const MAX_CHAIN: usize = 10;
const MIN_RSA_BITS: usize = 2_048;
