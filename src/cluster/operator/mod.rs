//! The API as an operator reaches it: with a kubeconfig, to ask the agents or to run `check`.

mod credentials;
mod error;
mod fetch;
mod kubeconfig;
mod objects;
mod retry;
mod session;
mod stage;
mod transport;
mod verbs;
mod workload;

use std::{path::Path, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use serde::de::DeserializeOwned;

pub use error::Error;
pub use fetch::Route;
pub use objects::{AgentPod, DaemonSet, Node, PodSpec};
pub use retry::Backoff;
pub use stage::Stage;
pub use verbs::{Kind, Namespace};

use error::{refusal, root_cause};
use objects::Page;
use session::Session;

/// A connection to one cluster.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    session: Arc<Session>,
    context: Option<String>,
    /// The API server's host and port, and its proxy's, for messages.
    server: String,
    /// The deadline of one request.
    timeout: Duration,
}

/// Which objects to list.
#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// `None` stands for all.
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a str>,
    pub fields: Option<&'a str>,
}

/// All pages of a list.
pub struct Listing<T> {
    pub items: Vec<T>,
    /// By the API server's clock, which is the one that stamped the items.
    pub time: Option<Timestamp>,
}

/// The body of a successful response.
pub struct Reply {
    pub body: Bytes,
    /// The sender's clock, from its `Date` header.
    pub sent: Option<Timestamp>,
}

impl Cluster {
    /// Reads the kubeconfig and runs its credential plugin, if it has one. Sends nothing yet.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let loaded = kubeconfig::load(kubeconfig, context).await?;
        let (context, server) = (loaded.context.clone(), loaded.server());
        let session = Session::open(loaded).await?;
        Ok(Self { client: session.client()?, session, context, server, timeout })
    }

    /// The kubeconfig's context. `None` with a pod's service account.
    pub fn name(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn nodes(&self, filter: Filter<'_>) -> Result<Listing<Node>, Error> {
        self.list(Kind::NODE, filter, |node| Some(Node::new(node))).await
    }

    /// The pods that match and have the agent's port.
    pub async fn agent_pods(&self, filter: Filter<'_>) -> Result<Listing<AgentPod>, Error> {
        self.list(Kind::POD, filter, AgentPod::new).await
    }

    /// The DaemonSets that match and whose pods have the agent's port.
    pub async fn daemon_sets(&self, filter: Filter<'_>) -> Result<Listing<DaemonSet>, Error> {
        self.list(Kind::DAEMON_SET, filter, DaemonSet::new).await
    }

    /// Cuts each object down as its page arrives: 5,000 whole Nodes take hundreds of megabytes.
    pub(super) async fn list<Whole: DeserializeOwned, T>(
        &self,
        kind: Kind,
        filter: Filter<'_>,
        cut_down: impl Fn(Whole) -> Option<T>,
    ) -> Result<Listing<T>, Error> {
        let mut items = Vec::new();
        let mut next = None;
        for _ in 0..MAX_PAGES {
            let reply = self.page(kind, filter, next).await?;
            let page: Page<Whole> = serde_json::from_slice(&reply.body).map_err(|error| {
                self.cannot_list(kind, format!("the answer is not a Kubernetes list: {error}"))
            })?;
            items.extend(page.items.into_iter().flatten().filter_map(&cut_down));
            next = page.metadata.next.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(Listing { items, time: reply.sent });
            }
        }
        Err(self.cannot_list(kind, format!("the list does not end after {MAX_PAGES} pages")))
    }

    async fn page(
        &self,
        kind: Kind,
        filter: Filter<'_>,
        next: Option<String>,
    ) -> Result<Reply, Error> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("limit", PAGE_SIZE)
            .extend_pairs(filter.labels.map(|selector| ("labelSelector", selector)))
            .extend_pairs(filter.fields.map(|selector| ("fieldSelector", selector)))
            .extend_pairs(next.map(|token| ("continue", token)))
            .finish();
        let url = format!("{}?{query}", kind.path(filter.namespace));
        let request = || Request::get(&url).body(Body::empty());
        let attempt = async || read(self.send(request()).await?, MAX_PAGE_BYTES).await;
        self.retry(attempt).await.map_err(|error| {
            error.needing("`list`", kind.resource, filter.namespace).map_cause(|cause| {
                format!("cannot list {} at {}: {cause}", kind.resource, self.server)
            })
        })
    }

    fn cannot_list(&self, kind: Kind, cause: String) -> Error {
        Error::List { resource: kind.resource, server: self.server.clone(), cause }
    }

    /// Sends one request, once. The caller sets the deadline.
    async fn send(&self, request: http::Result<Request<Body>>) -> Result<Response<Body>, Error> {
        let request = request.map_err(|error| Error::Failed(root_cause(&error)))?;
        Ok(self.client.send(request).await?)
    }
}

async fn read<B>(response: Response<B>, limit: usize) -> Result<Reply, Error>
where
    B: hyper::body::Body<Data = Bytes, Error: std::error::Error + 'static>,
{
    match collect(response, limit).await? {
        (status, reply) if status.is_success() => Ok(reply),
        (status, reply) => Err(refusal(status.as_u16(), &reply.body)),
    }
}

async fn collect<B>(response: Response<B>, limit: usize) -> Result<(StatusCode, Reply), Error>
where
    B: hyper::body::Body<Data = Bytes, Error: std::error::Error + 'static>,
{
    let status = response.status();
    let sent = text_of(&response, header::DATE)
        .and_then(|date| httpdate::parse_http_date(date).ok())
        .and_then(|time| Timestamp::try_from(time).ok());
    let mut body = pin!(response.into_body());
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(Error::TooLarge(limit));
    }
    let mut bytes = Vec::with_capacity(announced);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Error::Unavailable(root_cause(&error)))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        bytes.extend_from_slice(&data);
    }
    Ok((status, Reply { body: bytes.into(), sent }))
}

fn text_of<B>(response: &Response<B>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect()
}

/// Enough for a page of a large list, or for a slow admission webhook.
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// kubectl's.
const PAGE_SIZE: &str = "500";
const MAX_PAGES: usize = 1_000;
const MAX_PAGE_BYTES: usize = 256 << 20;
