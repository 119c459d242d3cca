//! Writes conditions to this pod's own Node, and an Event for each change.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::watch::{Api, client::Session};
use crate::model::{ApiProblem, Condition};

/// Keeps the Node's conditions as they were last set. It writes nothing when it is dropped.
pub struct Conditions {
    wanted: watch::Sender<Vec<Condition>>,
    problem: watch::Receiver<Option<ApiProblem>>,
    _task: JoinSet<()>,
}

impl Conditions {
    /// Needs a tokio runtime.
    pub fn start(api: Api, node: String) -> Self {
        let (wanted, news) = watch::channel(Vec::new());
        let (outcome, problem) = watch::channel(None);
        let mut task = JoinSet::new();
        task.spawn(Writer { api, node, on_node: None, events: VecDeque::new() }.run(news, outcome));
        Self { wanted, problem, _task: task }
    }

    /// Sets these conditions and leaves the others. It never waits for the API.
    pub fn set(&self, conditions: Vec<Condition>) {
        self.wanted.send_if_modified(|wanted| {
            let is_news =
                !conditions.iter().all(|new| wanted.iter().any(|old| old.says_the_same_as(new)));
            wanted.retain(|old| !conditions.iter().any(|new| new.kind == old.kind));
            wanted.extend(conditions);
            is_news
        });
    }

    /// Why the last write failed, if it did.
    pub fn problem(&self) -> Option<ApiProblem> {
        self.problem.borrow().clone()
    }
}

struct Writer {
    api: Api,
    node: String,
    /// The Node's conditions as the API last gave them.
    on_node: Option<Vec<Stored>>,
    /// Not yet accepted by the API.
    events: VecDeque<Value>,
}

/// `None` when the agent's own limits were to blame.
type Failed = Option<ApiProblem>;

impl Writer {
    async fn run(
        mut self,
        mut news: watch::Receiver<Vec<Condition>>,
        outcome: watch::Sender<Option<ApiProblem>>,
    ) {
        if news.changed().await.is_err() {
            return;
        }
        let mut backoff = FIRST_RETRY;
        loop {
            let wanted = news.borrow_and_update().clone();
            let result = self.write(&wanted).await;
            let jitter = 0.75 + fastrand::f64() / 2.0;
            match result {
                Ok(()) => {
                    outcome.send_replace(None);
                    backoff = FIRST_RETRY;
                    if let Ok(Err(_)) = timeout(HEARTBEAT.mul_f64(jitter), news.changed()).await {
                        return;
                    }
                }
                Err(problem) => {
                    outcome.send_replace(problem);
                    sleep(backoff.mul_f64(jitter)).await;
                    backoff = LAST_RETRY.min(backoff * 2);
                }
            }
        }
    }

    async fn write(&mut self, wanted: &[Condition]) -> Result<(), Failed> {
        let mut session = self.api.clone().session();
        // An empty patch changes nothing and returns the Node, so a restart is no transition.
        let before = match &self.on_node {
            Some(known) => known.clone(),
            None => self.patch(&mut session, &json!({})).await?,
        };
        let now = format!("{:.0}", Timestamp::now());
        let old =
            |condition: &Condition| before.iter().find(|stored| stored.kind == condition.kind);
        let conditions: Vec<_> =
            wanted.iter().map(|condition| entry(condition, old(condition), &now)).collect();
        self.on_node =
            Some(self.patch(&mut session, &json!({"status": {"conditions": conditions}})).await?);

        for condition in wanted.iter().filter(|condition| is_event(condition, old(condition))) {
            if self.events.len() == MAX_EVENTS {
                self.events.pop_front();
            }
            self.events.push_back(event(&self.node, condition, &now));
        }
        while let Some(event) = self.events.front() {
            let body = Some(("application/json", Bytes::from(event.to_string())));
            let sent = session.send(Method::POST, "/api/v1/namespaces/default/events", body).await;
            sent.map_err(|failure| self.api.problem(&failure, "create", "events", CHART_VALUE))?;
            self.events.pop_front();
        }
        Ok(())
    }

    async fn patch(&self, session: &mut Session, patch: &Value) -> Result<Vec<Stored>, Failed> {
        let path = format!("/api/v1/nodes/{}/status", self.node);
        let body = Some(("application/strategic-merge-patch+json", Bytes::from(patch.to_string())));
        let answer = session.send(Method::PATCH, &path, body).await;
        let node = answer
            .map_err(|failure| self.api.problem(&failure, "patch", "nodes/status", CHART_VALUE))?;
        Ok(serde_json::from_slice::<Node>(&node).unwrap_or_default().status.conditions)
    }
}

fn entry(condition: &Condition, old: Option<&Stored>, now: &str) -> Value {
    let unchanged = old.filter(|old| old.status == condition.status());
    json!({
        "type": condition.kind,
        "status": condition.status(),
        "reason": condition.reason,
        "message": condition.message,
        "lastHeartbeatTime": now,
        "lastTransitionTime": unchanged.and_then(|old| old.last_transition_time.as_deref()).unwrap_or(now),
    })
}

/// A new Node that starts out well is no news.
fn is_event(condition: &Condition, old: Option<&Stored>) -> bool {
    match old {
        Some(old) => old.status != condition.status() || old.reason != condition.reason,
        None => condition.is_healthy == Some(false),
    }
}

fn event(node: &str, condition: &Condition, now: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": "nodeprobe-", "namespace": "default"},
        // The kubelet gives the name as the UID too, and `kubectl describe node` looks for that.
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": node},
        "type": if condition.is_healthy == Some(false) { "Warning" } else { "Normal" },
        "reason": condition.reason,
        "message": format!("{} is {}: {}", condition.kind, condition.status(), condition.message),
        "source": {"component": "nodeprobe", "host": node},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    })
}

#[derive(Default, Deserialize)]
struct Node {
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    conditions: Vec<Stored>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Stored {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    last_transition_time: Option<String>,
}

const CHART_VALUE: &str = "nodeConditions.enabled";
/// As slow as the kubelet's own status reports.
const HEARTBEAT: Duration = Duration::from_secs(300);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);
const MAX_EVENTS: usize = 8;

#[cfg(test)]
mod tests {
    use super::*;

    fn condition(is_healthy: Option<bool>, reason: &str) -> Condition {
        Condition {
            kind: "A",
            is_healthy,
            reason: reason.into(),
            message: String::new(),
            causes: Vec::new(),
        }
    }

    fn stored(status: &str, reason: &str) -> Stored {
        Stored {
            kind: "A".into(),
            status: status.into(),
            reason: reason.into(),
            last_transition_time: Some("then".into()),
        }
    }

    #[test]
    fn only_a_new_status_is_a_transition() {
        let since = |old: Stored| {
            entry(&condition(Some(false), "B"), Some(&old), "now")["lastTransitionTime"].clone()
        };
        assert_eq!([since(stored("False", "C")), since(stored("True", "B"))], ["then", "now"]);
    }

    #[test]
    fn a_restart_and_a_healthy_start_make_no_event() {
        assert!(!is_event(&condition(Some(true), "B"), None));
        assert!(!is_event(&condition(Some(false), "B"), Some(&stored("False", "B"))));
        assert!(is_event(&condition(Some(false), "B"), None));
        assert!(is_event(&condition(Some(false), "C"), Some(&stored("False", "B"))));
        assert!(is_event(&condition(Some(true), "B"), Some(&stored("False", "B"))));
    }
}
