//! Requests to the Kubernetes API, as this pod's service account.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use tokio::time::timeout;

use super::connect::{Connection, Server};
use crate::{
    config::file,
    model::{ApiProblem, printable, span},
};

/// A handle to the API. Cheap to clone, and opaque outside `cluster`.
#[derive(Clone)]
pub struct Api {
    server: Arc<Server>,
    deadline: Duration,
}

impl Api {
    pub fn new(server: Server) -> Self {
        Self::with_deadline(server, REQUEST_DEADLINE)
    }

    pub(super) fn with_deadline(server: Server, deadline: Duration) -> Self {
        Self { server: Arc::new(server), deadline }
    }

    /// A run of requests that share a connection.
    pub(in crate::cluster) fn session(self) -> Session {
        Session { api: self, connection: None }
    }

    /// A failed request as a report tells it. `None` when the agent's own limits were to blame.
    pub(in crate::cluster) fn problem(
        &self,
        failure: &Failure,
        verb: &'static str,
        resource: &'static str,
        chart_value: &'static str,
    ) -> Option<ApiProblem> {
        let cause = match failure {
            Failure::Local => return None,
            Failure::Status(StatusCode::FORBIDDEN, _) => {
                return Some(ApiProblem::Forbidden { verb, resource, chart_value });
            }
            failure => failure.to_string(),
        };
        Some(ApiProblem::Unreachable { server: self.server.authority(), cause })
    }
}

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub(in crate::cluster) enum Failure {
    /// With the API's own explanation.
    #[error("it answers {0}: {1}")]
    Status(StatusCode, String),
    #[error("{0}")]
    Transport(String),
    #[error("the agent is out of descriptors or memory")]
    Local,
}

impl Failure {
    pub(super) fn io(step: &str, error: &io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS) => Self::Local,
            _ => Self::Transport(printable(&format!("{step}: {error}"))),
        }
    }

    pub(super) fn file(error: file::Error) -> Self {
        match error {
            file::Error::Unreadable { path, source } => {
                Self::io(&format!("reading {path}"), &source)
            }
            other => Self::Transport(other.to_string()),
        }
    }
}

/// One request at a time, each within a deadline.
pub(in crate::cluster) struct Session {
    api: Api,
    connection: Option<Connection>,
}

impl Session {
    pub fn api(&self) -> &Api {
        &self.api
    }

    pub async fn get(&mut self, path: &str) -> Result<Bytes, Failure> {
        self.send(Method::GET, path, None).await
    }

    /// Sends a request, with a content type and a body if it has them, and reads the whole answer.
    pub async fn send(
        &mut self,
        method: Method,
        path: &str,
        content: Option<(&'static str, Bytes)>,
    ) -> Result<Bytes, Failure> {
        let deadline = self.api.deadline;
        within(deadline, async { collect(self.start(method, path, content).await?).await }).await
    }

    /// Sends a `GET`, and leaves the answer's body, with its deadline, to the caller.
    pub async fn stream(&mut self, path: &str) -> Result<Incoming, Failure> {
        within(self.api.deadline, self.start(Method::GET, path, None)).await
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    async fn start(
        &mut self,
        method: Method,
        path: &str,
        content: Option<(&'static str, Bytes)>,
    ) -> Result<Incoming, Failure> {
        let server = &self.api.server;
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, server.authority())
            .header(header::USER_AGENT, concat!("nodeprobe/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, "application/json")
            .header(header::AUTHORIZATION, authorization(server)?);
        if let Some((content_type, _)) = content {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let body = Full::new(content.map(|(_, body)| body).unwrap_or_default());
        let request = request.body(body).map_err(|error| Failure::Transport(error.to_string()))?;

        // Taken out, so that a request that fails or is dropped closes its connection.
        let mut connection = self.connection.take();
        if let Some(kept) = &mut connection
            && kept.sender.ready().await.is_err()
        {
            connection = None;
        }
        let mut connection = match connection {
            Some(kept) => kept,
            None => server.connect().await?,
        };
        let response = connection.sender.send_request(request).await;
        let response = response.map_err(|error| Failure::Transport(error.to_string()))?;
        self.connection = Some(connection);
        match response.status() {
            status if status.is_success() => Ok(response.into_body()),
            status => Err(Failure::Status(status, explanation(response.into_body()).await)),
        }
    }
}

/// The token is read for every request, because the kubelet replaces it before it expires.
fn authorization(server: &Server) -> Result<HeaderValue, Failure> {
    let token =
        file::read(&server.token_dir.join("token"), MAX_TOKEN_BYTES).map_err(Failure::file)?;
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", token.trim_ascii()].concat())
        .map_err(|_| Failure::Transport("the service account's token is malformed".to_owned()))?;
    value.set_sensitive(true);
    Ok(value)
}

async fn collect(body: Incoming) -> Result<Bytes, Failure> {
    let collected = Limited::new(body, MAX_BODY_BYTES).collect().await;
    let failed = |error| Failure::Transport(format!("reading its answer: {error}"));
    collected.map(|body| body.to_bytes()).map_err(failed)
}

async fn explanation(body: Incoming) -> String {
    #[derive(serde::Deserialize)]
    struct Status {
        message: String,
    }
    let status = serde_json::from_slice::<Status>(&collect(body).await.unwrap_or_default());
    status.map_or_else(|_| "no reason given".to_owned(), |status| printable(&status.message))
}

async fn within<T>(
    deadline: Duration,
    request: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let late = |_| Err(Failure::Transport(format!("no answer within {}", span(deadline))));
    timeout(deadline, request).await.unwrap_or_else(late)
}

/// etcd stores no object above 1.5 MiB.
pub(super) const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
const MAX_TOKEN_BYTES: u64 = 64 * 1024;
const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
