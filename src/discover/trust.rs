//! The certificates that targets are verified against.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{RootCertStore, pki_types::CertificateDer};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use x509_parser::asn1_rs::{Any, FromDer};

use super::{Error, Variables};
use crate::{
    config::{Config, file},
    model::Trust,
};

/// Every set of certificates that a target of one config can need.
pub struct Trusts {
    /// The system's roots and the top-level CA files.
    pub common: Arc<Trust>,
    /// `common` and `AWS_CA_BUNDLE`, or why that file is of no use. It matters only on AWS.
    pub aws: Result<Arc<Trust>, String>,
    by_file: BTreeMap<PathBuf, Arc<Trust>>,
}

impl Trusts {
    pub fn load(config: &Config, variables: &Variables) -> Result<Self, Error> {
        let mut common = system(variables)?;
        for path in &config.ca_files {
            common = with_file(&common, path).map_err(blame("CA file"))?;
        }
        let mut trusts = Self::from(common);
        for target in &config.targets {
            if let Some(path) = &target.ca_file
                && !trusts.by_file.contains_key(path)
            {
                let setting = format!("caFile of the target {}", target.name);
                let trust = with_file(&trusts.common, path).map_err(blame(&setting))?;
                trusts.by_file.insert(path.clone(), Arc::new(trust));
            }
        }
        if let Some(path) = variables.get("AWS_CA_BUNDLE") {
            let trust = with_file(&trusts.common, Path::new(path));
            trusts.aws = trust.map(Arc::new).map_err(|problem| problem.to_string());
        }
        Ok(trusts)
    }

    /// The trust of a target with this `caFile`.
    pub fn with(&self, ca_file: Option<&Path>) -> Arc<Trust> {
        ca_file.and_then(|path| self.by_file.get(path)).unwrap_or(&self.common).clone()
    }
}

impl From<Trust> for Trusts {
    fn from(common: Trust) -> Self {
        let common = Arc::new(common);
        Self { aws: Ok(common.clone()), common, by_file: BTreeMap::new() }
    }
}

/// Why a CA file is of no use.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    File(#[from] file::Error),
    #[error("{0} holds no certificate; expected PEM (`-----BEGIN CERTIFICATE-----`) or DER")]
    NoCertificate(String),
    #[error("{path}, line {line}: this certificate is damaged or cut short; export it again")]
    Damaged { path: String, line: usize },
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Problem> {
    match parse_certificates(&file::read(path, MAX_FILE_BYTES)?) {
        Ok(certificates) if certificates.is_empty() => {
            Err(Problem::NoCertificate(file::name(path)))
        }
        Ok(certificates) => Ok(certificates),
        Err(line) => Err(Problem::Damaged { path: file::name(path), line }),
    }
}

/// Takes what a strict PEM reader would skip in silence: blocks that are indented, on one line,
/// or run together. The error is the line on which a damaged block starts.
fn parse_certificates(bytes: &[u8]) -> Result<Vec<CertificateDer<'static>>, usize> {
    if let Some(certificate) = leading_certificate(bytes) {
        return Ok(vec![certificate]);
    }
    let text = file::decode(bytes);
    let mut certificates = Vec::new();
    for (start, _) in text.match_indices(BEGIN) {
        let mut parts = text[start + BEGIN.len()..].splitn(3, "-----");
        let label = parts.next().unwrap_or_default();
        let before = text[..start].rsplit('\n').next().unwrap_or_default();
        if !LABELS.contains(&label) || before.trim_start().starts_with('#') {
            continue;
        }
        let body: String = parts.next().unwrap_or_default().split_whitespace().collect();
        let is_closed = parts.next().is_some_and(|rest| rest.starts_with("END "));
        let der = BASE64_STANDARD.decode(body).ok().filter(|_| is_closed);
        let certificate = der.as_deref().and_then(leading_certificate);
        certificates.push(certificate.ok_or_else(|| text[..start].matches('\n').count() + 1)?);
    }
    Ok(certificates)
}

/// OpenSSL's `TRUSTED CERTIFICATE` has more data after the certificate.
fn leading_certificate(der: &[u8]) -> Option<CertificateDer<'static>> {
    let (rest, _) = Any::from_der(der).ok()?;
    let certificate = CertificateDer::from(&der[..der.len() - rest.len()]);
    RootCertStore::empty().add(certificate.clone()).ok()?;
    Some(certificate.into_owned())
}

fn with_file(trust: &Trust, path: &Path) -> Result<Trust, Problem> {
    let mut trust = trust.clone();
    trust.extra.extend(read_certificates(path)?);
    trust.description = format!("{} and {}", trust.description, file::name(path));
    Ok(trust)
}

/// As in Go and OpenSSL, `SSL_CERT_FILE` and `SSL_CERT_DIR` each replace only half of the store.
fn system(variables: &Variables) -> Result<Trust, Error> {
    let (bundle, directories) = (variables.get("SSL_CERT_FILE"), variables.get("SSL_CERT_DIR"));
    let in_directory = |path: &Path| load_certs_from_paths(None, Some(path)).certs;
    let mut certificates = match (bundle, directories) {
        (None, None) => load_native_certs().certs,
        (Some(_), Some(_)) => Vec::new(),
        _ => SYSTEM_DIRECTORIES.iter().flat_map(|path| in_directory(Path::new(path))).collect(),
    };
    let mut base = RootCertStore::empty();
    let mut sources = Vec::new();
    if !certificates.is_empty() {
        sources.push("the system store");
    } else if bundle.is_none() || directories.is_none() {
        base.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        sources.push("the bundled public roots");
    }

    let mut extra = Vec::new();
    if let Some(path) = bundle {
        let listed = read_certificates(Path::new(path)).map_err(blame("SSL_CERT_FILE"))?;
        // A short file may be a server's own certificate; a long one is a store of roots.
        if listed.len() <= MAX_HANDPICKED { &mut extra } else { &mut certificates }.extend(listed);
        sources.push("SSL_CERT_FILE");
    }
    if let Some(directories) = directories {
        certificates
            .extend(std::env::split_paths(directories).flat_map(|path| in_directory(&path)));
        sources.push("SSL_CERT_DIR");
    }
    certificates.sort_unstable_by(|left, right| left.as_ref().cmp(right));
    certificates.dedup();
    base.add_parsable_certificates(certificates);
    Ok(Trust { base: Arc::new(base), extra, description: sources.join(" and ") })
}

fn blame(setting: &str) -> impl Fn(Problem) -> Error {
    move |problem| Error::Trust { setting: setting.to_owned(), problem }
}

const BEGIN: &str = "-----BEGIN ";
const LABELS: [&str; 3] = ["CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CERTIFICATE"];
const SYSTEM_DIRECTORIES: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
const MAX_HANDPICKED: usize = 16;
/// As large as a ConfigMap can be, and several times the public roots.
const MAX_FILE_BYTES: u64 = 1024 * 1024;
