//! Sends requests with the user's current credential, and renews it when it expires or is refused.

use std::{
    io::{self, IsTerminal},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};
use tower::{BoxError, ServiceBuilder};

use super::{
    Error, credentials,
    error::root_cause,
    kubeconfig::Loaded,
    response::text_of,
    transport::{HttpClient, http_client},
};
use crate::model::printable;

pub struct Session {
    kubeconfig: Loaded,
    login: watch::Sender<Arc<Login>>,
    /// When the last renewal ended, and how. Locked during one, so that the requests share it.
    last_renewal: Mutex<Option<(Instant, Result<(), Error>)>>,
    /// The server has given some answer other than 401.
    has_answered: AtomicBool,
    /// The time that the server's last `Retry-After` named.
    retry_after: watch::Sender<Instant>,
}

/// One credential, and the connections that were opened with it.
struct Login {
    http: HttpClient,
    authorization: Option<HeaderValue>,
    expires: Option<Timestamp>,
    is_refused: AtomicBool,
}

impl Session {
    pub async fn open(kubeconfig: Loaded) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            login: watch::Sender::new(Login::new(&kubeconfig, LOGIN_TIMEOUT).await?),
            kubeconfig,
            last_renewal: Mutex::new(None),
            has_answered: AtomicBool::new(false),
            retry_after: watch::Sender::new(Instant::now()),
        }))
    }

    /// A client that uses whichever credential is current. It neither renews nor retries.
    pub fn client(self: &Arc<Self>) -> Result<kube::Client, Error> {
        let (config, session) = (&self.kubeconfig.config, Arc::clone(self));
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(config.extra_headers_layer().map_err(unusable)?)
            .service_fn(move |request| Arc::clone(&session).send(request));
        Ok(kube::Client::new(service, &config.default_namespace))
    }

    /// Replaces a credential that has expired or was refused. Like kubectl, it does not do so
    /// early, since a plugin with a cache would only print the same token again.
    pub async fn renew(&self) -> Result<(), Error> {
        let mut last = self.last_renewal.lock().await;
        if self.login.borrow().is_usable() {
            return Ok(());
        }
        if let Some((_, outcome)) = last.as_ref().filter(|(time, _)| time.elapsed() < RENEWAL_GAP) {
            return outcome.clone();
        }
        let limit = if io::stdin().is_terminal() { LOGIN_TIMEOUT } else { UNATTENDED_TIMEOUT };
        let login = Login::new(&self.kubeconfig, limit).await;
        let outcome = login.map(|login| drop(self.login.send_replace(login)));
        *last = Some((Instant::now(), outcome.clone()));
        outcome
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    pub fn retry_after(&self) -> Instant {
        *self.retry_after.borrow()
    }

    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, BoxError> {
        let login = Arc::clone(&self.login.borrow());
        let authorization = login.authorization.clone();
        request.headers_mut().extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        let response = login.http.request(request).await?;
        match response.status() {
            StatusCode::UNAUTHORIZED => login.is_refused.store(true, Relaxed),
            _ => self.has_answered.store(true, Relaxed),
        }
        if let Some(Ok(seconds)) = text_of(&response, header::RETRY_AFTER).map(str::parse) {
            let pause = Duration::from_secs(seconds).min(MAX_RETRY_AFTER);
            self.retry_after.send_replace(Instant::now() + pause);
        }
        Ok(response)
    }
}

impl Login {
    async fn new(kubeconfig: &Loaded, plugin_timeout: Duration) -> Result<Arc<Self>, Error> {
        let credential = credentials::obtain(&kubeconfig.config.auth_info, plugin_timeout).await?;
        let mut config = kubeconfig.config.clone();
        let user = &mut config.auth_info;
        // kube would otherwise run the plugin again, to see whether it gives a certificate.
        (user.exec, user.auth_provider) = (None, None);
        if let Some((certificate, key)) = credential.certificate {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        Ok(Arc::new(Self {
            http: http_client(&config, kubeconfig.proxy.as_ref()).map_err(unusable)?,
            authorization: credential.authorization,
            expires: credential.expires,
            is_refused: AtomicBool::new(false),
        }))
    }

    fn is_usable(&self) -> bool {
        !self.is_refused.load(Relaxed) && self.expires.is_none_or(|time| Timestamp::now() < time)
    }
}

fn unusable(error: kube::Error) -> Error {
    Error::Kubeconfig(match error {
        // These would quote a line of the private key.
        kube::Error::RustlsTls(kube::client::RustlsTlsError::InvalidIdentityPem(_)) => {
            "the client certificate or key is not valid PEM".to_owned()
        }
        kube::Error::InferKubeconfig(error) => printable(&error.to_string()),
        other => root_cause(&other),
    })
}

/// Time for a person to log in with a browser.
const LOGIN_TIMEOUT: Duration = Duration::from_mins(5);
const UNATTENDED_TIMEOUT: Duration = Duration::from_secs(30);
/// However many requests are refused, the plugin runs no more often than this.
const RENEWAL_GAP: Duration = Duration::from_secs(5);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);
