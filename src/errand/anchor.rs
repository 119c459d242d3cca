//! The owner of everything that a command creates, which the cluster removes if the command cannot.
//!
//! It is a Job that runs no pod and has a deadline, which the command keeps moving. Once that stops,
//! the Job fails and is deleted at once, and the garbage collector takes what it owned.

use std::{cell::RefCell, time::Duration};

use futures_util::future::join_all;
use k8s_openapi::{
    api::{
        batch::v1::{Job, JobSpec},
        core::v1::{PodSpec, PodTemplateSpec, Secret},
    },
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{Error, Order, container::POLL};
use crate::{
    cluster::operator::{self, Kind, Namespace},
    model::printable,
};

#[derive(Clone)]
pub struct Anchor {
    pub namespace: Namespace,
    /// Also that of its Secret, and the start of its pods' names.
    pub name: String,
    /// `None` until it is created.
    uid: Option<String>,
    created: Instant,
}

/// The anchors that may exist, kept apart from the work so that they outlive its interruption.
#[derive(Default)]
pub struct Anchors(RefCell<Vec<Anchor>>);

impl Anchor {
    pub fn new(namespace: Namespace) -> Self {
        let name = format!("nodeprobe-sweep-{:08x}", fastrand::u32(..));
        Self { namespace, name, uid: None, created: Instant::now() }
    }

    /// Selects what it owns.
    pub fn selector(&self) -> String {
        format!("{INSTANCE}={}", self.name)
    }

    /// Of an object that it owns. It is no controller, or the Job's would disown the pods.
    pub fn metadata(&self, name: &str) -> ObjectMeta {
        let labels = [("app.kubernetes.io/name", "nodeprobe-errand"), (INSTANCE, &self.name)];
        let owner = self.uid.clone().map(|uid| OwnerReference {
            api_version: "batch/v1".into(),
            kind: "Job".into(),
            name: self.name.clone(),
            uid,
            ..Default::default()
        });
        ObjectMeta {
            name: Some(name.into()),
            namespace: Some(self.namespace.name.clone()),
            labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
            owner_references: owner.map(|owner| vec![owner]),
            ..Default::default()
        }
    }

    /// The Job and the Secret, for a dry run.
    pub fn preview(&self, pod_spec: PodSpec, order: &Order) -> Vec<Value> {
        let mut secret = self.secret(order);
        for part in secret.string_data.iter_mut().flat_map(|parts| parts.values_mut()) {
            *part = "(the arguments, their files and the proxy)".into();
        }
        let secret = order.is_private().then(|| json!(secret));
        [json!(self.job(pod_spec))].into_iter().chain(secret).collect()
    }

    /// Creates the Job, and the Secret of a private order.
    pub async fn create(
        &mut self,
        pod_spec: PodSpec,
        order: &Order,
        anchors: &Anchors,
    ) -> Result<(), operator::Error> {
        self.created = Instant::now();
        // An interruption may come between the request and its answer.
        anchors.0.borrow_mut().push(self.clone());
        let created = self.namespace.create(Kind::JOB, &self.job(pod_spec)).await;
        if matches!(&created, Err(operator::Error::Refused(_) | operator::Error::Forbidden(_))) {
            anchors.0.borrow_mut().retain(|anchor| anchor.name != self.name);
        }
        self.uid = Some(created?);
        self.renew().await?;
        if order.is_private() {
            self.namespace.ensure(Kind::SECRET, &self.secret(order)).await?;
        }
        Ok(())
    }

    /// Keeps moving the deadline. It returns only when the anchor is lost.
    pub async fn hold(&self) -> Error {
        let mut renewed = Instant::now();
        loop {
            sleep(LEASE / 5).await;
            let asked = Instant::now();
            let outcome = timeout(LEASE / 2, self.renew()).await;
            match outcome.unwrap_or_else(|_| Err(operator::Error::timed_out(LEASE / 2))) {
                Ok(()) => renewed = asked,
                Err(operator::Error::NotFound(_)) => {
                    return Error::Failed(format!("the Job {} was removed meanwhile", self.name));
                }
                Err(error) if renewed.elapsed() > LEASE => {
                    return Error::Failed(format!("lost the connection to the cluster: {error}"));
                }
                Err(_) => {}
            }
        }
    }

    async fn renew(&self) -> Result<(), operator::Error> {
        let deadline = (self.created.elapsed() + LEASE).as_secs();
        let patch = json!({"spec": {"activeDeadlineSeconds": deadline}});
        self.namespace.patch(Kind::JOB, &self.name, &patch).await
    }

    async fn remove(&self) -> Result<(), operator::Error> {
        self.namespace.delete(Kind::JOB, &self.name).await?;
        // The garbage collector is quick, so the namespace is clean by the time the command ends.
        let selector = self.selector();
        while self.namespace.stages(&selector, "").await.is_ok_and(|pods| !pods.is_empty()) {
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Policies judge a Job by its template, although this one is never used.
    fn job(&self, pod_spec: PodSpec) -> Job {
        let metadata = self.metadata(&self.name);
        let labels = ObjectMeta { labels: metadata.labels.clone(), ..Default::default() };
        let spec = JobSpec {
            parallelism: Some(0),
            completions: Some(1),
            active_deadline_seconds: Some(LEASE.as_secs().cast_signed()),
            ttl_seconds_after_finished: Some(0),
            template: PodTemplateSpec { metadata: Some(labels), spec: Some(pod_spec) },
            ..Default::default()
        };
        Job { metadata, spec: Some(spec), status: None }
    }

    fn secret(&self, order: &Order) -> Secret {
        let metadata = self.metadata(&self.name);
        Secret { metadata, string_data: Some(order.parts()), ..Default::default() }
    }
}

impl Anchors {
    /// Removes them all. Returns a sentence for each that is left to the cluster.
    pub async fn remove(&self) -> Vec<String> {
        let remove = async |anchor: Anchor| {
            let error = match timeout(REMOVAL, anchor.remove()).await {
                Ok(removed) => removed.err()?,
                Err(_) => operator::Error::timed_out(REMOVAL),
            };
            Some(printable(&format!(
                "the Job {}/{} may remain ({error}); the cluster removes it and its pods within {} s",
                anchor.namespace.name,
                anchor.name,
                LEASE.as_secs(),
            )))
        };
        join_all(self.0.take().into_iter().map(remove)).await.into_iter().flatten().collect()
    }
}

const INSTANCE: &str = "app.kubernetes.io/instance";
const LEASE: Duration = Duration::from_secs(20);
const REMOVAL: Duration = Duration::from_secs(5);
