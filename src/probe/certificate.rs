//! Verifies a server's chain, and keeps what rustls would drop when it fails.

use std::{
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        ResolvesClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
    sign::CertifiedKey,
};

use super::{
    chain::{Sent, describe, shorten},
    verified::{self, Key, Pass},
};
use crate::model::{Certificate, CertificateProblem, DistrustReason, StrictnessViolation, Trust};

/// The verifier of one handshake.
#[derive(Debug)]
pub struct RecordingVerifier {
    trust: Arc<Trust>,
    certificate: OnceLock<Arc<Certificate>>,
    asked_for_ours: AtomicBool,
    overlooks_problems: AtomicBool,
}

impl RecordingVerifier {
    pub fn new(trust: &Arc<Trust>) -> Arc<Self> {
        Arc::new(Self {
            trust: Arc::clone(trust),
            certificate: OnceLock::new(),
            asked_for_ours: AtomicBool::new(false),
            overlooks_problems: AtomicBool::new(false),
        })
    }

    /// Lets the handshake go on after a bad chain. Nothing of the user's may be sent over it.
    pub fn overlook_problems(&self) {
        self.overlooks_problems.store(true, Ordering::Relaxed);
    }

    pub fn certificate(&self) -> Option<&Arc<Certificate>> {
        self.certificate.get()
    }

    /// The verdict on a chain that was read outside a rustls handshake.
    pub fn examine(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
    ) -> Option<Arc<Certificate>> {
        // Its error is in the record.
        let _ = self.verify_server_cert(leaf, intermediates, name, &[], UnixTime::now());
        self.certificate().cloned()
    }

    pub fn was_asked_for_a_client_certificate(&self) -> bool {
        self.asked_for_ours.load(Ordering::Relaxed)
    }

    /// The variable whose file lacks the root of a chain that is otherwise trusted.
    fn refusing_bundle(&self, chain: &Chain<'_>, seen: &Certificate) -> Option<&'static str> {
        let (variable, bundle) = self.trust.python_bundle.as_ref()?;
        chain.verify(bundle, &chain.as_sent(bundle), seen).is_err().then_some(variable)
    }
}

impl ServerCertVerifier for RecordingVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let chain = Chain { leaf, intermediates, now };
        let key = Key::new(chain.certificates(), name, &self.trust);
        if let Some(known) = verified::find(&key, now) {
            self.certificate.get_or_init(|| known);
            return Ok(ServerCertVerified::assertion());
        }
        let mut seen = describe(leaf);
        seen.chain_issuer = intermediates
            .last()
            .map(|last| describe(last).issuer)
            .filter(|issuer| *issuer != seen.issuer);
        let sent = chain.as_sent(&self.trust);
        let name_verdict =
            ParsedCertificate::try_from(leaf).and_then(|it| verify_server_name(&it, name));
        (seen.covers_name, seen.is_public) = (name_verdict.is_ok(), sent.is_public());
        seen.chain_length = 1 + intermediates.len();
        let mut verdict = match sent.has_short_key() {
            true => Err(CertificateError::BadSignature.into()),
            false => chain.verify(&self.trust, &sent, &seen).and(name_verdict),
        };
        match (&verdict, sent.unfit_issuer()) {
            (Err(error), _) => seen.problem = Some(problem(error, &chain, &seen, sent.obsolete())),
            (Ok(()), Some(reason)) => {
                seen.problem =
                    Some(CertificateProblem::Untrusted { reason, public_roots_accept: false });
                verdict = Err(CertificateError::InvalidPurpose.into());
            }
            (Ok(()), None) => {
                let bundle = self.refusing_bundle(&chain, &seen);
                seen.lapses = sent.lapses();
                seen.lapses.extend(bundle.map(StrictnessViolation::NotInBundle));
            }
        }

        let certificate = Arc::new(seen);
        self.certificate.get_or_init(|| Arc::clone(&certificate));
        if verdict.is_ok() {
            let holds = now..chain.next_date(&self.trust);
            verified::remember(
                key,
                Pass { certificate, holds, _trust: Arc::downgrade(&self.trust) },
            );
        }
        match verdict {
            Err(error) if !self.overlooks_problems.load(Ordering::Relaxed) => Err(error),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signature, algorithms())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signature, algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        algorithms().supported_schemes()
    }
}

impl ResolvesClientCert for RecordingVerifier {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked_for_ours.store(true, Ordering::Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}

struct Chain<'a> {
    leaf: &'a CertificateDer<'a>,
    intermediates: &'a [CertificateDer<'a>],
    now: UnixTime,
}

impl<'a> Chain<'a> {
    fn certificates(&self) -> impl Iterator<Item = &'a [u8]> {
        [self.leaf].into_iter().chain(self.intermediates).map(AsRef::as_ref)
    }

    fn as_sent(&self, trust: &'a Trust) -> Sent<'a> {
        Sent::new(self.certificates(), trust)
    }

    /// The next start or end of a certificate that the verdict may depend on. Now, if one has no dates.
    fn next_date(&self, trust: &'a Trust) -> UnixTime {
        let bundle = trust.python_bundle.iter().flat_map(|(_, bundle)| bundle.listed());
        let all = self.certificates().chain(trust.listed().chain(bundle).map(AsRef::as_ref));
        let dates = all.map(describe).flat_map(|it| [it.not_before, it.not_after]);
        let dates = dates.map(|date| date.map_or(self.now, unix_time));
        // Dates are whole seconds, so one that has just come may still change the verdict.
        dates.filter(|date| *date >= self.now).min().unwrap_or(self.now)
    }

    /// webpki's verdict, brought in line with curl's and Go's where workloads would notice.
    fn verify(&self, trust: &Trust, sent: &Sent<'_>, seen: &Certificate) -> Result<(), Error> {
        let Err(mut error) = self.verify_against(&trust.base) else { return Ok(()) };
        // webpki refuses a CA certificate as a server's own, even when it is itself trusted.
        let is_a_root =
            store_of(self.leaf).roots.first().is_some_and(|own| trust.base.roots.contains(own));
        if is_a_root
            || trust.listed().any(|listed| listed == self.leaf)
            || is_marked_as_ca(&error) && sent.is_signed_up_to_a_ca_file()
        {
            return verify_dates(seen, self.now);
        }
        for root in trust.listed() {
            let verdict = self.verify_against(&store_of(root));
            // webpki does not look at a root's dates.
            match verdict.and_then(|()| verify_dates(&describe(root), self.now)) {
                Ok(()) => return Ok(()),
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {}
                Err(other) => error = other,
            }
        }
        Err(error)
    }

    fn verify_against(&self, roots: &RootCertStore) -> Result<(), Error> {
        let leaf = ParsedCertificate::try_from(self.leaf)?;
        let algorithms = algorithms().all;
        verify_server_cert_signed_by_trust_anchor(
            &leaf,
            roots,
            self.intermediates,
            self.now,
            algorithms,
        )
    }
}

fn store_of(root: &CertificateDer<'_>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates([root.as_ref().into()]);
    store
}

fn is_marked_as_ca(error: &Error) -> bool {
    broken_rule(error) == Some(&webpki::Error::CaUsedAsEndEntity)
}

/// The errors of webpki that rustls has no variant for.
fn broken_rule(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}

fn verify_dates(certificate: &Certificate, time: UnixTime) -> Result<(), Error> {
    let unix = |date: Option<Timestamp>| unix_time(date.unwrap_or_default());
    let (not_before, not_after) = (unix(certificate.not_before), unix(certificate.not_after));
    match time {
        _ if time < not_before => {
            Err(CertificateError::NotValidYetContext { time, not_before }.into())
        }
        _ if time > not_after => Err(CertificateError::ExpiredContext { time, not_after }.into()),
        _ => Ok(()),
    }
}

fn problem(
    error: &Error,
    chain: &Chain<'_>,
    seen: &Certificate,
    obsolete: Option<DistrustReason>,
) -> CertificateProblem {
    use CertificateError as Cause;
    match error {
        Error::InvalidCertificate(Cause::Expired) => CertificateProblem::Expired(seen.not_after),
        Error::InvalidCertificate(Cause::ExpiredContext { not_after, .. }) => {
            CertificateProblem::Expired(timestamp(*not_after))
        }
        Error::InvalidCertificate(Cause::NotValidYet) => {
            CertificateProblem::NotYetValid(seen.not_before)
        }
        Error::InvalidCertificate(Cause::NotValidYetContext { not_before, .. }) => {
            CertificateProblem::NotYetValid(timestamp(*not_before))
        }
        Error::InvalidCertificate(
            Cause::NotValidForName | Cause::NotValidForNameContext { .. },
        ) => CertificateProblem::WrongName,
        _ => CertificateProblem::Untrusted {
            reason: obsolete.unwrap_or_else(|| distrust(error, seen)),
            public_roots_accept: chain.verify_against(&PUBLIC_ROOTS).is_ok(),
        },
    }
}

fn distrust(error: &Error, seen: &Certificate) -> DistrustReason {
    use CertificateError as Cause;
    use webpki::Error as Rule;
    let Error::InvalidCertificate(cause) = error else {
        return DistrustReason::Other(shorten(&error.to_string()));
    };
    match (cause, broken_rule(error)) {
        (Cause::BadEncoding, _) => DistrustReason::Malformed,
        _ if seen.subject == seen.issuer => DistrustReason::SelfSigned,
        (Cause::UnknownIssuer, _) => DistrustReason::UnknownIssuer,
        (Cause::BadSignature, _) => DistrustReason::OtherKey,
        (Cause::InvalidPurpose | Cause::InvalidPurposeContext { .. }, _) => {
            DistrustReason::NotForServers
        }
        (Cause::UnhandledCriticalExtension, _) | (_, Some(Rule::UnsupportedCriticalExtension)) => {
            DistrustReason::UnknownCriticalExtension
        }
        (
            Cause::UnsupportedSignatureAlgorithmContext { .. }
            | Cause::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
            _,
        ) => DistrustReason::UnsupportedAlgorithm,
        (_, Some(Rule::CaUsedAsEndEntity)) => DistrustReason::MarkedAsCa,
        (_, Some(Rule::EndEntityUsedAsCa)) => DistrustReason::IssuerIsNoCa,
        (_, Some(Rule::NameConstraintViolation | Rule::PathLenConstraintViolated)) => {
            DistrustReason::BreaksConstraints
        }
        (_, Some(rule)) => DistrustReason::Other(shorten(&rule.to_string())),
        (other, None) => DistrustReason::Other(shorten(&other.to_string())),
    }
}

fn unix_time(date: Timestamp) -> UnixTime {
    UnixTime::since_unix_epoch(Duration::from_secs(date.as_second().try_into().unwrap_or_default()))
}

fn timestamp(time: UnixTime) -> Option<Timestamp> {
    Timestamp::from_second(time.as_secs().try_into().ok()?).ok()
}

fn algorithms() -> &'static WebPkiSupportedAlgorithms {
    static ALL: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
        rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms
    });
    &ALL
}

static PUBLIC_ROOTS: LazyLock<RootCertStore> =
    LazyLock::new(|| RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() });

#[cfg(test)]
#[cfg(feature = "sim")]
mod tests {
    use super::*;
    use crate::sim::{Authority, Identity, Validity};

    fn trusting(root: &Authority) -> Arc<Trust> {
        Arc::new(Trust { extra: vec![[root.certificate()].into()], ..Trust::nothing() })
    }

    fn verify(
        server: &Identity,
        name: &str,
        trust: &Arc<Trust>,
        hours: i64,
    ) -> Option<Arc<Certificate>> {
        let verifier = RecordingVerifier::new(trust);
        let now = unix_time(Timestamp::now() + jiff::SignedDuration::from_hours(hours));
        let (leaf, intermediates) = server.chain.split_first().unwrap();
        let verdict =
            verifier.verify_server_cert(leaf, intermediates, &name.try_into().unwrap(), &[], now);
        verdict.ok().and(verifier.certificate().cloned())
    }

    #[test]
    fn a_pass_is_reused_only_for_the_same_chain_name_and_store() {
        let [root, namesake] = ["Root"; 2].map(|name| Authority::root(name).unwrap());
        let [server, forged] =
            [&root, &namesake].map(|it| it.issue(&["a.test"], Validity::current()).unwrap());
        let trust = trusting(&root);
        let first = verify(&server, "a.test", &trust, 0).unwrap();
        assert!(Arc::ptr_eq(&first, &verify(&server, "a.test", &trust, 1).unwrap()));
        assert!(verify(&forged, "a.test", &trust, 1).is_none());
        assert!(verify(&server, "b.test", &trust, 1).is_none());
        assert!(verify(&server, "a.test", &trusting(&namesake), 1).is_none());
    }

    #[test]
    fn a_pass_ends_with_any_certificate_that_it_rests_on() {
        let (short, long) = (Validity::hours(-2, 2), Validity::current());
        // The dates of the issuer and of the server, and whether the issuer itself is the trusted one.
        for (of_issuer, of_server, is_listed) in
            [(long, short, false), (short, long, false), (short, long, true)]
        {
            let root = Authority::root("Root").unwrap();
            let issuer = root.intermediate("Issuer", of_issuer).unwrap();
            let mut server = issuer.issue(&["a.test"], of_server).unwrap();
            server.chain.truncate(if is_listed { 1 } else { 2 });
            let trust = trusting(if is_listed { &issuer } else { &root });
            let passes =
                [0, 3, -3, 1].map(|hours| verify(&server, "a.test", &trust, hours).is_some());
            assert_eq!(passes, [true, false, false, true], "{is_listed}");
        }
    }
}
