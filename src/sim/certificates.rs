//! Certificate authorities, and the certificates that they issue.

use std::{
    io,
    time::{Duration, SystemTime},
};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

/// A root or an intermediate, with a fresh key.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// What a server sends after its own certificate.
    intermediates: Vec<CertificateDer<'static>>,
}

impl Authority {
    pub fn root(name: &str) -> io::Result<Self> {
        let parameters = authority_parameters(name, Validity::current())?;
        let issuer = CertifiedIssuer::self_signed(parameters, key()?).map_err(io::Error::other)?;
        Ok(Self { issuer, intermediates: Vec::new() })
    }

    pub fn intermediate(&self, name: &str, validity: Validity) -> io::Result<Self> {
        let issuer =
            CertifiedIssuer::signed_by(authority_parameters(name, validity)?, key()?, &self.issuer)
                .map_err(io::Error::other)?;
        let intermediates = [&[issuer.der().clone()], &self.intermediates[..]].concat();
        Ok(Self { issuer, intermediates })
    }

    /// A server's certificate. `names` are DNS names or IP addresses.
    pub fn issue(&self, names: &[impl AsRef<str>], validity: Validity) -> io::Result<Identity> {
        self.sign(server_parameters(names, validity)?)
    }

    fn sign(&self, parameters: CertificateParams) -> io::Result<Identity> {
        let key = key()?;
        let own = parameters.signed_by(&key, &self.issuer).map_err(io::Error::other)?;
        let chain = [&[own.der().clone()], &self.intermediates[..]].concat();
        Ok(Identity { chain, key: key.serialize_der().into() })
    }

    /// A server's certificate that is marked as a CA, as `openssl req -x509 -CA` makes it.
    pub fn issue_marked_as_ca(&self, name: &str) -> io::Result<Identity> {
        let mut parameters = server_parameters(&[name], Validity::current())?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        self.sign(parameters)
    }

    /// The authority's own certificate, served as if it were a server's, as `openssl req -x509`
    /// makes it: self-signed, and marked as a CA.
    pub fn self_signed_server(name: &str) -> io::Result<(Self, Identity)> {
        let mut parameters = server_parameters(&[name], Validity::current())?;
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(parameters, key()?).map_err(io::Error::other)?;
        let identity = Identity {
            chain: vec![issuer.der().clone()],
            key: issuer.key().serialize_der().into(),
        };
        Ok((Self { issuer, intermediates: Vec::new() }, identity))
    }

    pub fn certificate(&self) -> CertificateDer<'static> {
        self.issuer.der().clone()
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }
}

/// A server's chain and its key.
pub struct Identity {
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivatePkcs8KeyDer<'static>,
}

/// When a certificate is valid.
#[derive(Clone, Copy)]
pub struct Validity {
    not_before: SystemTime,
    not_after: SystemTime,
}

impl Validity {
    /// From yesterday, for a year.
    pub fn current() -> Self {
        Self::days(-1, 365)
    }

    /// From yesterday, to the date that RFC 5280 sets aside for a certificate without an end.
    pub fn endless() -> Self {
        let not_after = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
        Self { not_after, ..Self::current() }
    }

    /// Both ends are counted from now.
    pub fn days(from: i64, to: i64) -> Self {
        Self::hours(from * 24, to * 24)
    }

    /// Both ends are counted from now.
    pub fn hours(from: i64, to: i64) -> Self {
        let now = SystemTime::now();
        let at = |hours: i64| {
            let distance = Duration::from_hours(hours.unsigned_abs());
            if hours < 0 { now - distance } else { now + distance }
        };
        Self { not_before: at(from), not_after: at(to) }
    }
}

fn authority_parameters(name: &str, validity: Validity) -> io::Result<CertificateParams> {
    let mut parameters = parameters(name, Vec::new(), validity)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(parameters)
}

fn server_parameters(
    names: &[impl AsRef<str>],
    validity: Validity,
) -> io::Result<CertificateParams> {
    let subject = names.first().map_or("", AsRef::as_ref);
    parameters(subject, names.iter().map(|name| name.as_ref().to_owned()).collect(), validity)
}

fn parameters(
    subject: &str,
    names: Vec<String>,
    validity: Validity,
) -> io::Result<CertificateParams> {
    let mut parameters = CertificateParams::new(names).map_err(io::Error::other)?;
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, subject);
    parameters.use_authority_key_identifier_extension = true;
    parameters.not_before = validity.not_before.into();
    parameters.not_after = validity.not_after.into();
    Ok(parameters)
}

fn key() -> io::Result<KeyPair> {
    KeyPair::generate().map_err(io::Error::other)
}
