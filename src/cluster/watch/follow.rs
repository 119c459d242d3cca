//! One list and the watches that follow it, for ever.

use std::{collections::BTreeMap, time::Duration};

use http::StatusCode;
use http_body_util::BodyExt;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep, timeout};

use super::{
    client::{Api, Failure, MAX_BODY_BYTES, Session},
    objects::Object,
};
use crate::{config::ServiceName, model::ApiProblem};

/// What a follower reports.
pub(super) enum News<T> {
    /// All of the selected objects.
    Objects(Vec<T>),
    /// The API has accepted a watch, so the objects are current.
    Watching,
    /// The objects may be out of date. The next request will show whether anything is wrong.
    Broken,
    Failed(ApiProblem),
}

/// The objects to follow.
pub(super) struct Selection {
    resource: &'static str,
    /// With a query.
    path: String,
}

impl Selection {
    pub fn node(name: &str) -> Self {
        let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        Self { resource: "nodes", path: format!("/api/v1/nodes?{BY_NAME}{name}") }
    }

    pub fn service(ServiceName { namespace, name }: &ServiceName) -> Self {
        let path = format!("/api/v1/namespaces/{namespace}/services?{BY_NAME}{name}");
        Self { resource: "services", path }
    }

    pub fn slices_of(ServiceName { namespace, name }: &ServiceName) -> Self {
        let path = format!(
            "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices\
             ?labelSelector=kubernetes.io%2Fservice-name%3D{name}"
        );
        Self { resource: "endpointslices", path }
    }
}

/// The times that a follower keeps. Each is cut by a random part, so that nodes drift apart.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// A stopped API server keeps its connections open, and a revoked permission ends no watch.
    /// Both show only when a watch is due to end, so watches are short.
    pub watch: Duration,
    /// How much later than asked a watch may end.
    pub grace: Duration,
    pub first_retry: Duration,
    pub last_retry: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        let [watch, grace, first_retry, last_retry] = [45, 5, 1, 30].map(Duration::from_secs);
        Self { watch, grace, first_retry, last_retry }
    }
}

impl Pace {
    pub fn retry_delay(&self, failures: u32) -> Duration {
        let doubled = self.first_retry.saturating_mul(2u32.saturating_pow(failures));
        doubled.min(self.last_retry).mul_f64(1.0 - fastrand::f64() / 2.0)
    }
}

pub(super) struct Follower {
    session: Session,
    selection: Selection,
    pace: Pace,
    /// Where the next watch starts. `None` calls for a list.
    version: Option<String>,
}

/// Why a list or a watch did not run its course.
enum Stop {
    Refused {
        verb: &'static str,
        failure: Failure,
    },
    /// The watch was cut, as when an API server restarts.
    Cut,
    /// The watch went silent, or cannot be resumed.
    Lost,
    /// The API has forgotten the version that the watch started from.
    Expired,
}

impl Follower {
    pub fn new(api: Api, selection: Selection, pace: Pace) -> Self {
        Self { session: api.session(), selection, pace, version: None }
    }

    /// Never returns.
    pub async fn run<T: Object>(mut self, report: impl Fn(News<T::Kept>)) {
        let mut objects = Objects::<T>(BTreeMap::new());
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let outcome = self.step(&mut objects, &report).await;
            let lasted = started.elapsed() >= self.pace.watch / 4;
            let stop = match outcome {
                Ok(()) if lasted => None,
                // A server that ends every watch at once must not be asked in a tight loop.
                Ok(()) => Some(Stop::Cut),
                Err(stop) => Some(stop),
            };
            if lasted && !matches!(stop, Some(Stop::Refused { .. })) {
                failures = 0;
            }
            let Some(stop) = stop else { continue };

            if !matches!(stop, Stop::Cut) {
                self.version = None;
            }
            match stop {
                // One quick retry is routine, and is worth no new plan.
                Stop::Cut | Stop::Expired if failures == 0 => {}
                Stop::Cut | Stop::Expired | Stop::Lost => report(News::Broken),
                Stop::Refused { verb, failure } => {
                    let (api, resource) = (self.session.api(), self.selection.resource);
                    let problem = api.problem(&failure, verb, resource, "rbac.create");
                    report(problem.map_or(News::Broken, News::Failed));
                }
            }
            self.session.disconnect();
            sleep(self.pace.retry_delay(failures)).await;
            failures = failures.saturating_add(1);
        }
    }

    /// A list if one is due, then one watch.
    async fn step<T: Object>(
        &mut self,
        objects: &mut Objects<T>,
        report: &impl Fn(News<T::Kept>),
    ) -> Result<(), Stop> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => {
                let listed = self.list(objects).await;
                let version = listed.map_err(|failure| Stop::Refused { verb: "list", failure })?;
                report(objects.news());
                self.version.insert(version).clone()
            }
        };
        let version: String = url::form_urlencoded::byte_serialize(version.as_bytes()).collect();
        let seconds = self.pace.watch.mul_f64(1.0 - fastrand::f64() / 4.0).as_secs().max(1);
        let path = format!(
            "{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}",
            self.selection.path
        );
        let body = self.session.stream(&path).await.map_err(|failure| match failure {
            Failure::Status(StatusCode::GONE, _) => Stop::Expired,
            failure => Stop::Refused { verb: "watch", failure },
        })?;
        report(News::Watching);
        let deadline = Duration::from_secs(seconds) + self.pace.grace;
        timeout(deadline, self.read_events(body, objects, report)).await.unwrap_or(Err(Stop::Lost))
    }

    /// Version 0 is served from the API server's cache, so a list from every node spares etcd.
    async fn list<T: Object>(&mut self, objects: &mut Objects<T>) -> Result<String, Failure> {
        let body = self.session.get(&format!("{}&resourceVersion=0", self.selection.path)).await?;
        let not_a_list = || Failure::Transport("its answer is not a Kubernetes list".to_owned());
        let heads: List<Head> = parse(&body).ok_or_else(not_a_list)?;
        let list: List<T> = parse(&body).ok_or_else(not_a_list)?;
        objects.0.clear();
        for (head, object) in
            heads.items.into_iter().flatten().zip(list.items.into_iter().flatten())
        {
            objects.set(head.metadata.name, Some(object));
        }
        Ok(list.metadata.resource_version)
    }

    async fn read_events<T: Object>(
        &mut self,
        mut body: hyper::body::Incoming,
        objects: &mut Objects<T>,
        report: &impl Fn(News<T::Kept>),
    ) -> Result<(), Stop> {
        let mut line = Vec::new();
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|_| Stop::Cut)?.into_data().unwrap_or_default();
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                if line.len() + piece.len() > MAX_BODY_BYTES {
                    return Err(Stop::Lost);
                }
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") {
                    self.apply(&std::mem::take(&mut line), objects)?;
                    report(objects.news());
                }
            }
        }
        Ok(())
    }

    fn apply<T: Object>(&mut self, line: &[u8], objects: &mut Objects<T>) -> Result<(), Stop> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let Event { kind, object: head } = parse::<Event<Head>>(line).ok_or(Stop::Lost)?;
        match kind.as_str() {
            "ADDED" | "MODIFIED" => {
                let event: Event<T> = parse(line).ok_or(Stop::Lost)?;
                objects.set(head.metadata.name, Some(event.object));
            }
            "DELETED" => objects.set(head.metadata.name, None),
            "BOOKMARK" => {}
            _ if head.code == Some(StatusCode::GONE.as_u16()) => return Err(Stop::Expired),
            _ => return Err(Stop::Lost),
        }
        self.version = Some(head.metadata.resource_version);
        Ok(())
    }
}

/// What is kept of the selected objects, by name.
struct Objects<T: Object>(BTreeMap<String, T::Kept>);

impl<T: Object> Objects<T> {
    fn set(&mut self, name: String, object: Option<T>) {
        self.0.remove(&name);
        if let Some(kept) = object.and_then(T::keep).filter(|_| self.0.len() < MAX_OBJECTS) {
            self.0.insert(name, kept);
        }
    }

    fn news(&self) -> News<T::Kept> {
        News::Objects(self.0.values().cloned().collect())
    }
}

#[derive(Deserialize)]
struct List<T> {
    metadata: Metadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct Event<T> {
    #[serde(rename = "type")]
    kind: String,
    object: T,
}

/// What every object has, or the `Status` in an error event.
#[derive(Deserialize)]
struct Head {
    #[serde(default)]
    metadata: Metadata,
    code: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_slice(json).ok()
}

const BY_NAME: &str = "fieldSelector=metadata.name%3D";
const MAX_OBJECTS: usize = 64;
