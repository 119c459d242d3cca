//! Runs `check` in an ephemeral container beside a workload's own.

mod inherit;

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::{
    api::core::v1::{EphemeralContainer, Pod, PodSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    ClusterContext, Error, Task, attach,
    container::{self, Completion, POLL},
    context::AgentSummary,
    image,
};
use crate::{
    cluster::{
        operator::{self, Cluster, Filter, Kind, Namespace, Node, Stage},
        watch::DnsSnapshot,
    },
    fleet::{self, read_report},
    model::{CheckStatus, Level, Network, Report, Status, printable},
};
use inherit::Inherited;

/// The container whose view is wanted.
pub struct PodRef<'a> {
    pub namespace: Option<&'a str>,
    pub pod: &'a str,
    /// `None` stands for the one that kubectl would pick.
    pub container: Option<&'a str>,
}

/// A check of a pod that has changed nothing yet.
pub struct PodCheck<'a> {
    task: &'a Task,
    pod: &'a str,
    namespace: Namespace,
    /// The name of the ephemeral container.
    pub container: String,
    image: String,
    inherited: Inherited,
    context: ClusterContext,
    /// What could not be learnt.
    pub notes: Vec<String>,
}

/// How `check` ended.
pub struct Outcome {
    pub status: u8,
    pub output: Output,
}

pub enum Output {
    /// What it printed.
    Log(String),
    /// Its shortened report, and why the log could not be read.
    Shortened(Box<Report>, operator::Error),
}

impl<'a> PodCheck<'a> {
    pub async fn prepare(
        cluster: &Cluster,
        task: &'a Task,
        subject: &PodRef<'a>,
    ) -> Result<Self, Error> {
        let namespace = cluster.namespace(subject.namespace);
        let Pod { metadata, spec, status } =
            namespace.get(Kind::POD, subject.pod).await.map_err(|error| match error {
                operator::Error::NotFound(_) => Error::Failed(printable(&format!(
                    "namespace `{}` has no pod `{}`. Check both names with `kubectl get pods -A`",
                    namespace.name, subject.pod
                ))),
                other => Error::advising(ON_REFUSAL)(other),
            })?;
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let phase = status.phase.as_deref().unwrap_or("Unknown");
        if status.pod_ip.is_none() || !matches!(phase, "Running" | "Pending") {
            return Err(Error::Failed(printable(&format!(
                "the pod is {phase} and has no network to check from. Choose one that runs, or try `sweep`"
            ))));
        }
        let container = inherit::choose(&metadata, &spec, subject.container)?;
        let (inherited, mut workload) = Inherited::of(&spec, &status, container);

        let labels = metadata.labels.clone().unwrap_or_default();
        let node_name = spec.node_name.as_deref().unwrap_or_default();
        let by_name = format!("metadata.name={node_name}");
        let network = if workload.host_network { Network::Host } else { Network::Pod };
        let (image, nodes, dns, policies, agent) = tokio::join!(
            image::choose(cluster, task.image.as_deref(), &namespace.name),
            cluster.nodes(Filter { fields: Some(&by_name), ..Filter::default() }),
            DnsSnapshot::take(cluster, &task.config.dns),
            namespace.egress_policies(&labels),
            timeout(AGENT_TIMEOUT, fleet::report_on(cluster, node_name, network)),
        );
        let mut notes = Vec::new();
        notes.extend(nodes.as_ref().err().map(|error| format!("the Node is not known: {error}")));
        notes.extend(
            dns.problem.iter().map(|it| format!("the DNS Service is not fully known: {it}")),
        );
        workload.policies = policies.unwrap_or_default();
        workload.agent = agent.ok().flatten().and_then(summarize);

        let node = nodes.ok().and_then(|mut nodes| nodes.items.pop());
        if let Some(reason) = obstacle(&metadata, &spec, node.as_ref()) {
            return Err(Error::Failed(format!(
                "{reason}, so a container that is added now would not start, and could not be \
                 removed. Choose another pod"
            )));
        }
        let node = node.map(|node| node.object);
        Ok(Self {
            context: ClusterContext::new(node_name, dns.view_from(node), Some(workload)),
            namespace,
            container: format!("nodeprobe-pod-{:08x}", fastrand::u32(..)),
            image: image?,
            pod: subject.pod,
            task,
            inherited,
            notes,
        })
    }

    /// What [`Self::run`] would change, without the values of the workload's variables.
    pub fn preview(&self) -> Pod {
        let metadata = ObjectMeta {
            name: Some(self.pod.into()),
            namespace: Some(self.namespace.name.clone()),
            ..Default::default()
        };
        let added = vec![self.manifest(&self.inherited.without_values())];
        let spec = PodSpec { ephemeral_containers: Some(added), ..Default::default() };
        Pod { metadata, spec: Some(spec), status: None }
    }

    /// `on_added` is called once the pod has the container, which can never be taken off again.
    pub async fn run(self, on_added: impl FnOnce()) -> Result<Outcome, Error> {
        let advise = Error::advising(ON_REFUSAL);
        let (namespace, name) = (&self.namespace, &self.container);
        // The API checks the permission before it looks for the container.
        if self.attaches()
            && let Err(error @ operator::Error::Forbidden(_)) =
                namespace.attach(self.pod, name).await
        {
            return Err(advise(error));
        }
        let manifest = self.manifest(&self.inherited);
        namespace.add_ephemeral_container(self.pod, &json!(manifest)).await.map_err(&advise)?;
        on_added();

        let running = Notify::new();
        let feed = async {
            running.notified().await;
            attach::feed(namespace, self.pod, name, &json!(self.task.args).to_string()).await
        };
        let completion = tokio::select! {
            completion = self.follow(&running) => completion?,
            error = feed, if self.attaches() => {
                let cause = format!("cannot attach to the container: {error}");
                return Err(Error::Advised { cause, advice: ON_NO_ATTACH });
            }
        };
        let output = match container::log(namespace, self.pod, name).await {
            Ok(log) => Output::Log(colours_only(&log)),
            Err(error) => match read_report(completion.termination_message.as_bytes()) {
                Ok(report) => Output::Shortened(Box::new(report), error),
                Err(_) => return Err(advise(error)),
            },
        };
        Ok(Outcome { status: completion.status, output })
    }

    /// Whether the container gets its arguments on stdin: to keep them secret, or to be stoppable.
    fn attaches(&self) -> bool {
        self.task.args.is_private() || !self.task.wait.is_zero()
    }

    async fn follow(&self, running: &Notify) -> Result<Completion, Error> {
        let namespace = &self.namespace;
        let mut outage = None;
        let next = async || -> Option<Stage> {
            sleep(POLL).await;
            let stage = match namespace.get(Kind::POD, self.pod).await {
                Ok(pod) => Stage::of(&pod, &self.container),
                Err(operator::Error::NotFound(_)) => return None,
                Err(error) => {
                    outage = Some(error);
                    return None;
                }
            };
            if stage == Stage::Running {
                running.notify_one();
            }
            Some(stage)
        };
        let completion = container::follow(self.task, namespace, self.pod, next).await;
        completion.map_err(|why| match outage {
            Some(error) => error.into(),
            None => why.into_error(&self.image, ON_UNPULLABLE),
        })
    }

    fn manifest(&self, inherited: &Inherited) -> EphemeralContainer {
        let mut variables = vec![self.context.variable()];
        if !self.attaches() {
            variables.extend(self.task.args.variables(&self.container));
        }
        let mut manifest =
            inherited.apply(container::manifest(&self.container, &self.image, variables));
        if self.attaches() {
            manifest.args.get_or_insert_default().push("--stdin".into());
            (manifest.stdin, manifest.stdin_once) = (Some(true), Some(true));
        }
        manifest
    }
}

/// Why an ephemeral container would stay waiting in this pod.
fn obstacle(metadata: &ObjectMeta, spec: &PodSpec, node: Option<&Node>) -> Option<&'static str> {
    let labels = [spec.node_selector.as_ref(), node.map(|node| &node.object.labels)];
    let systems = labels.into_iter().filter_map(|labels| labels?.get("kubernetes.io/os"));
    if systems.chain(spec.os.iter().map(|os| &os.name)).any(|system| system == "windows") {
        Some("the pod runs on Windows, and nodeprobe's image is for Linux")
    } else if metadata.deletion_timestamp.is_some() {
        Some("the pod is being deleted")
    } else {
        node.is_some_and(|node| !node.ready).then_some("the pod's node is not Ready")
    }
}

/// `None` while the agent has no verdict.
fn summarize(report: Report) -> Option<AgentSummary> {
    // An override changes how much a fault matters, not whether the agent gets through.
    let findings =
        report.findings.into_iter().chain(report.unconfirmed).chain(report.details.ignored);
    let failures = findings.filter(|finding| {
        let usual = finding.known_code().map(|code| code.entry().level);
        finding.level == Level::Failure || usual == Some(Level::Failure)
    });
    // A target whose connection was skipped has shown nothing about the node.
    let mut targets: BTreeSet<_> =
        report.checks.iter().filter_map(|it| it.target.clone()).collect();
    targets.retain(|name| {
        let mut own = report.checks.iter().filter(|check| check.target.as_ref() == Some(name));
        !own.any(|check| check.status == CheckStatus::Skipped && check.name == "connect")
    });
    (report.status != Status::Unknown).then(|| AgentSummary {
        nameservers: report.node.nameservers,
        failures: failures.take(MAX_LISTED).map(|finding| (finding.code, finding.target)).collect(),
        targets: targets.into_iter().take(MAX_LISTED).collect(),
    })
}

/// The log comes from an image that anyone may have built, so it gets no other say over the terminal.
fn colours_only(log: &str) -> String {
    let plain = |text: &str| text.replace(|it: char| it.is_control() && it != '\n', "");
    let mut pieces = log.split('\x1b');
    let mut safe = plain(pieces.next().unwrap_or_default());
    for piece in pieces {
        let rest =
            piece.strip_prefix('[').map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
        safe.extend(rest.filter(|rest| rest.starts_with('m')).map(|_| '\x1b'));
        safe += &plain(piece);
    }
    safe
}

/// The comparison with the node is optional, and not worth a long wait.
const AGENT_TIMEOUT: Duration = Duration::from_secs(4);
/// The agent's summary stays in the pod's spec, so it is kept short.
const MAX_LISTED: usize = 64;
const ON_REFUSAL: &str = "Pass --image with a registry that is allowed, or give the policy's owner \
    the output of --dry-run. `sweep` needs no ephemeral container";
const ON_NO_ATTACH: &str = "The container ends by itself within 30 s. Only --wait, files and URLs \
    with a path need a route from the control plane to the kubelet";
const ON_UNPULLABLE: &str = "Pass --image with one that the node can pull with the pod's own \
    `imagePullSecrets`. The kubelet keeps trying this one until the pod is replaced";

#[cfg(test)]
mod tests {
    #[test]
    fn a_log_may_colour_the_terminal_and_do_no_more() {
        let log = "\x1b[1mbold\x1b[0m\n\x1b[2Jwiped\r\x1b]0;title\x07\u{9b}";
        assert_eq!(super::colours_only(log), "\x1b[1mbold\x1b[0m\n[2Jwiped]0;title");
    }
}
