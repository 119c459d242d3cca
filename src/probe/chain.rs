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
    prelude::{ASN1Time, X509Certificate, X509Name, X509Version},
    public_key::PublicKey,
};

use crate::model::{
    Certificate, DistrustReason, StrictnessViolation, Trust, Weakness, list, printable,
};

/// The facts in a DER certificate, as bounded printable text. Empty if it does not parse.
pub fn describe(der: &[u8]) -> Certificate {
    let Some(parsed) = parse(der) else { return Certificate::default() };
    let validity = parsed.validity();
    Certificate {
        subject: subject(&parsed),
        issuer: shorten(&parsed.issuer().to_string()),
        names: shorten(&list(alternative_names(&parsed))),
        not_before: Some(date(validity.not_before)),
        not_after: Some(date(validity.not_after)),
        ..Certificate::default()
    }
}

/// The certificates that a server sent, and the path from its own towards a trusted one.
pub struct Sent<'a> {
    certificates: Vec<X509Certificate<'a>>,
    /// Those of the CA files, and the system's flawed roots. Of its others only the names are known.
    listed: Vec<X509Certificate<'a>>,
    trust: &'a Trust,
}

impl<'a> Sent<'a> {
    /// Stops at the first one that does not parse.
    pub fn new(chain: impl IntoIterator<Item = &'a [u8]>, trust: &'a Trust) -> Self {
        let certificates = chain.into_iter().take(MAX_CHAIN).map_while(parse).collect();
        Self { certificates, listed: trust.listed().filter_map(|it| parse(it)).collect(), trust }
    }

    /// The verifier passes such a key, and the handshake then fails for a bad signature.
    pub fn has_short_key(&self) -> bool {
        self.certificates.first().and_then(short_key).is_some()
    }

    /// Whether its path leads to the name of a public root. No signature is verified.
    pub fn is_public(&self) -> bool {
        let has_public_issuer = |it: &&X509Certificate<'_>| {
            webpki_roots::TLS_SERVER_ROOTS.iter().any(|root| is_named(it.issuer(), &root.subject))
        };
        self.path().iter().any(has_public_issuer)
    }

    /// The first thing on the way to a root that is too old to be accepted.
    pub fn obsolete(&self) -> Option<DistrustReason> {
        let path = self.path();
        let below_root =
            path.iter().skip(1).filter(|it| !is_self_issued(it) && !self.is_listed(it));
        path.first().into_iter().chain(below_root).find_map(|certificate| {
            Some(DistrustReason::Obsolete {
                subject: subject(certificate),
                weakness: weakness(certificate)?,
            })
        })
    }

    /// webpki ignores an issuer's key usage and a root's path length. OpenSSL and Go do not.
    pub fn unfit_issuer(&self) -> Option<DistrustReason> {
        self.path().into_iter().skip(1).zip(0..).find_map(|(issuer, below)| {
            let limit = issuer
                .basic_constraints()
                .ok()
                .flatten()
                .and_then(|it| it.value.path_len_constraint);
            match issuer.key_usage() {
                Ok(Some(usage)) if !usage.value.key_cert_sign() => {
                    Some(DistrustReason::IssuerIsNoCa)
                }
                _ => {
                    limit.filter(|limit| *limit < below).map(|_| DistrustReason::BreaksConstraints)
                }
            }
        })
    }

    /// For a server's certificate that is marked as a CA, whose chain webpki will not follow.
    pub fn is_signed_up_to_a_ca_file(&self) -> bool {
        let path = self.path();
        let signs = |child: &X509Certificate<'_>, issuer: &X509Certificate<'_>| {
            issuer.is_ca()
                && issuer.validity().is_valid()
                && child.verify_signature(Some(issuer.public_key())).is_ok()
        };
        path.last().is_some_and(|last| self.is_listed(last))
            && path.windows(2).all(|pair| signs(pair[0], pair[1]))
    }

    /// Go parses all that is sent, while OpenSSL looks only at the path to the root.
    pub fn lapses(&self) -> Vec<StrictnessViolation> {
        use StrictnessViolation::*;
        let path = self.path();
        let find = |from: usize, is_flawed: &dyn Fn(&X509Certificate<'_>) -> bool| {
            path.iter().skip(from).find(|it| is_flawed(it)).map(|it| subject(it))
        };
        let negative = self.certificates.iter().find(|it| it.raw_serial().first() >= Some(&0x80));
        let without_key_id = find(0, &|it| {
            let key_id = it.get_extension_unique(&OID_X509_EXT_AUTHORITY_KEY_IDENTIFIER);
            !is_self_issued(it) && !self.is_listed(it) && matches!(key_id, Ok(None))
        });
        let not_critical = find(
            1,
            &|it| matches!(it.basic_constraints(), Ok(Some(found)) if found.value.ca && !found.critical),
        );
        let without_usage = find(1, &|it| matches!(it.key_usage(), Ok(None)));
        let own_usage = path.first().and_then(|leaf| Some(*leaf.key_usage().ok()??.value));
        let forbids_tls = own_usage
            .filter(|it| !(it.digital_signature() || it.key_encipherment() || it.key_agreement()));
        let reaches_a_root = |last: &X509Certificate<'_>| {
            self.is_in_store(last.issuer())
                || self.is_in_store(last.subject())
                || is_self_issued(last) && self.is_listed(last)
        };
        let anchor = path.iter().rfind(|it| self.is_listed(it));
        let anchor = anchor.filter(|_| !path.last().is_some_and(|last| reaches_a_root(last)));
        [
            negative.map(subject).map(NegativeSerial),
            without_key_id.map(NoAuthorityKeyId),
            not_critical.map(BasicConstraintsNotCritical),
            without_usage.map(CaWithoutKeyUsage),
            forbids_tls.map(|_| KeyUsageForbidsTls),
            anchor.map(|it| NoRoot(subject(it))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// The server's certificate and its issuers. As in OpenSSL, a trusted issuer comes before one that was sent.
    fn path(&self) -> Vec<&X509Certificate<'a>> {
        let mut path = Vec::from_iter(self.certificates.first());
        while let Some(&last) =
            path.last().filter(|it| !is_self_issued(it) && path.len() <= MAX_CHAIN)
        {
            let is_issuer = |it: &&X509Certificate<'a>| it.subject() == last.issuer();
            // A renewed or cross-signed root has the name of the original.
            let listed = self
                .listed
                .iter()
                .filter(is_issuer)
                .max_by_key(|it| (is_self_issued(it), it.validity().is_valid()));
            let is_trusted =
                self.is_in_store(last.issuer()) || path.len() > 1 && self.is_listed(last);
            let sent = self.certificates.iter().find(is_issuer).filter(|_| !is_trusted);
            let Some(issuer) = listed.or(sent) else { break };
            path.push(issuer);
        }
        path
    }

    fn is_listed(&self, certificate: &X509Certificate<'_>) -> bool {
        self.listed.iter().any(|listed| listed.as_raw() == certificate.as_raw())
    }

    fn is_in_store(&self, name: &X509Name<'_>) -> bool {
        self.trust.base.roots.iter().any(|root| is_named(name, &root.subject))
    }
}

/// A trust anchor holds its subject without the header of its sequence.
fn is_named(name: &X509Name<'_>, anchor_subject: &[u8]) -> bool {
    name.as_raw().ends_with(anchor_subject)
}

pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_NAME) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text),
    }
}

/// RFC 5280 writes "never" as the last second of 9999, which is a day past the last `Timestamp`.
fn date(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp().min(Timestamp::MAX.as_second())).unwrap_or_default()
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
