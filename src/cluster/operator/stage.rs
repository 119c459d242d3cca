//! How far a container that was started for one `check` has got.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams, AttachedProcess};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Error, Filter, Kind, Namespace};
use crate::model::printable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Starting,
    /// The kubelet has failed to create it, and tries again.
    Stuck(String),
    Unpullable(String),
    /// The node has less CPU or memory left than the pod requests.
    NoRoom(String),
    /// The kubelet turned the pod away, or has ended it.
    Rejected(String),
    Running,
    Ended {
        status: i32,
        /// Its termination message, as it is.
        message: String,
    },
}

/// A pod, as far as its containers' stages need it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodState {
    metadata: Name,
    status: Status,
}

impl PodState {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn stage(&self, container: &str) -> Stage {
        let Status { phase, trouble, container_statuses, ephemeral_container_statuses } =
            &self.status;
        let mut all = container_statuses.iter().chain(ephemeral_container_statuses);
        match all.find(|status| status.name == container).map(|status| &status.state) {
            // Such is the state of a container that the kubelet never started, or has lost.
            Some(State { terminated: Some(end), .. }) if end.reason != "ContainerStatusUnknown" => {
                match end.reason.as_str() {
                    "Completed" | "Error" => {
                        Stage::Ended { status: end.exit_code, message: end.message.clone() }
                    }
                    _ => Stage::Rejected(end.tell()),
                }
            }
            _ if matches!(trouble.reason.as_str(), "OutOfcpu" | "OutOfmemory") => {
                Stage::NoRoom(trouble.tell())
            }
            _ if matches!(phase.as_str(), "Failed" | "Succeeded") => {
                Stage::Rejected(trouble.tell())
            }
            Some(State { running: Some(_), .. }) => Stage::Running,
            Some(State { waiting: Some(wait), .. }) => match wait.reason.as_str() {
                "" | "ContainerCreating" | "PodInitializing" => Stage::Starting,
                reason if reason.contains("Image") => Stage::Unpullable(wait.tell()),
                _ => Stage::Stuck(wait.tell()),
            },
            _ => Stage::Starting,
        }
    }
}

impl Namespace {
    pub async fn pod_states(&self, labels: &str) -> Result<Vec<PodState>, Error> {
        let filter = Filter { namespace: Some(&self.name), labels: Some(labels), fields: None };
        Ok(self.cluster.list(Kind::POD, filter, Some).await?.items)
    }

    /// Opens the stdin of a running container. This needs a route to its kubelet.
    pub async fn attach(&self, pod: &str, container: &str) -> Result<AttachedProcess, Error> {
        self.cluster.renew_credentials().await?;
        let pods = Api::<Pod>::namespaced(self.cluster.client.clone(), &self.name);
        let streams = AttachParams::default().stdin(true).stdout(false).stderr(false);
        match timeout(ATTACH_TIMEOUT, pods.attach(pod, &streams.container(container))).await {
            Ok(attached) => attached.map_err(|error| {
                Error::from(error).needing("`get` and `create`", "pods/attach", Some(&self.name))
            }),
            Err(_) => Err(Error::timed_out(ATTACH_TIMEOUT)),
        }
    }

    /// The last warning about a pod, which is where a CNI's failure shows.
    pub async fn last_warning(&self, pod: &str) -> Option<String> {
        let fields = format!("involvedObject.name={pod},type=Warning");
        let filter = Filter { namespace: Some(&self.name), labels: None, fields: Some(&fields) };
        let events = self.cluster.list(Kind::EVENT, filter, |event: Trouble| Some(event.tell()));
        events.await.ok()?.items.pop()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Name {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    phase: String,
    #[serde(flatten)]
    trouble: Trouble,
    container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Trouble>,
    running: Option<Trouble>,
    terminated: Option<Trouble>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Trouble {
    reason: String,
    message: String,
    exit_code: i32,
}

impl Trouble {
    fn tell(&self) -> String {
        printable(&match (self.reason.as_str(), self.message.trim()) {
            ("", "") => "the pod has ended".to_owned(),
            (only, "") | ("", only) => only.to_owned(),
            (reason, message) => format!("{reason}: {message}"),
        })
    }
}

const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);
