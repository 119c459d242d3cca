//! Runs in the container: plans the check, runs it, and adds what the pod's spec explains.

mod attribution;
mod controls;
mod exchange;
mod files;
mod identity;
mod settle;
mod termination;

use std::{collections::BTreeMap, fs::File, io::Write, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

pub(super) use files::{CA_VARIABLES, SYSTEM_PATHS};
pub(super) use identity::is_read;
use termination::termination_message;

use self::{files::WorkloadFiles, identity::WorkloadVariables};
use super::{ClusterContext, context::Workload};
use crate::{
    check,
    config::{Config, Preset, Provider},
    discover::{self, Discovery, Variables},
    identity::{Answer, Mechanism, Observed, Token},
    model::{
        Area, Check, CheckKind, CheckStatus, Plan, Report, Status, Target, Via, list, printable,
    },
    plan::{Mode, node_info, plan},
};

/// Runs `check` with the cluster's context in place of the API.
pub struct Checker {
    context: ClusterContext,
    config: Config,
    discovery: Discovery,
    /// A line for each of the workload's files that could not be copied.
    copies: Vec<Check>,
    /// `None` in a sweep.
    identity: Option<(WorkloadVariables, Observed)>,
    /// The endpoints of the workload's SDK.
    presets: Vec<Preset>,
    /// Whether the user chose the cloud, and so wants its endpoints whatever the workload needs.
    has_chosen_cloud: bool,
}

impl Checker {
    pub fn new(
        context: ClusterContext,
        mut config: Config,
        proxy_variables: &BTreeMap<String, String>,
    ) -> Result<Self, discover::Error> {
        config.node.name = Some(printable(&context.node_name));
        let has_chosen_cloud =
            config.cloud.provider != Provider::Auto || !config.cloud.enable.is_empty();
        let (mut copies, mut presets) = (Vec::new(), Vec::new());
        let identity = context.workload.as_ref().map(|workload| {
            config.node.host_network = workload.host_network;
            let files = WorkloadFiles::of(workload);
            let mut variables = WorkloadVariables::from_iter(files.variables());
            copies.extend(lost_variables(workload, &variables));
            let mut observed = variables.observe(workload, &files);
            let (has_roots, lines) = files.copy_in(&mut variables.values, &mut config);
            observed.has_ca_store = has_roots;
            copies.extend(lines);
            let has_region = node_region(&context).is_some();
            presets =
                variables.presets(observed.mechanism.or(workload.mechanism), workload, has_region);
            identity::enable(&mut config, &presets);
            (variables, observed)
        });
        let variables = identity.as_ref().map(|(variables, _)| variables.for_check());
        let discovery =
            Discovery::given(&config, variables.unwrap_or_else(|| with_proxy(proxy_variables)))?;
        Ok(Self { context, config, discovery, copies, identity, presets, has_chosen_cloud })
    }

    pub fn plan(&mut self) -> Plan {
        let mut plan = self.whole_plan();
        plan.targets.retain(|target| !self.needs_sidecar(target));
        plan
    }

    /// Whether the way to it leads through another of the workload's containers, which a stand-in lacks.
    fn needs_sidecar(&self, target: &Target) -> bool {
        self.context.workload.as_ref().is_some_and(|it| it.is_stand_in && !it.host_network)
            && target.first_hop().is_some_and(|(host, _)| host.is_loopback())
    }

    fn whole_plan(&mut self) -> Plan {
        let mut environment = self.discovery.environment();
        environment.cluster = Some(self.context.view());
        let mut plan = plan(&self.config, &environment, Mode::Check);
        if self.context.workload.is_none() {
            return plan;
        }
        // The Node object is no fault of a workload's, and neither is the lack of a cloud.
        plan.node.object = None;
        plan.node.cloud_unknown.take_if(|_| plan.node.info.cloud.is_none());
        let is_preset = |name: &str| Preset::ALL.iter().any(|preset| preset.name() == name);
        let is_named = |name: &str| self.config.targets.iter().any(|own| own.name == name);
        for target in plan.targets.iter_mut().filter(|_| !self.has_chosen_cloud) {
            // An endpoint that this workload's SDK is not known to call cannot fail it.
            let is_called = self.presets.first().is_some_and(|first| first.name() == target.name);
            if is_preset(&target.name) && !is_named(&target.name) {
                target.warn_only |= !is_called;
                // A preset's own advice is to switch it off in the config, which did not choose it.
                target.advice = (!is_called).then(|| MAY_NOT_CALL.to_owned());
            }
        }
        if environment.variables.get("AWS_CA_BUNDLE").is_some() {
            for target in &mut plan.targets {
                let host = target.host.to_string();
                if AWS_DOMAINS.iter().any(|domain| host.ends_with(domain)) {
                    target.trust = environment.trusts.aws.clone();
                }
            }
        }
        plan
    }

    /// Checks once the pod has settled, and repeats for up to `wait` until nothing fails. Returns
    /// the report's status and JSON, and writes its short form as the termination message.
    pub async fn check(&mut self, all_hellos: bool, wait: Duration) -> (Status, Value) {
        // A pod of our own is as old as this process.
        let started = self.context.workload.as_ref().and_then(|it| it.started);
        let age = started.map(|started| Timestamp::now().duration_since(started).unsigned_abs());
        let plan = self.plan();
        let early = controls::check_once(&plan);
        let start = settle::observe(age.unwrap_or_default(), early).await;

        let mut repeated = false;
        let mut report =
            check::until_healthy(|| self.plan(), all_hellos, wait, |_| repeated = true).await;
        if !repeated {
            start.compare(&mut report);
        }
        self.finish(&mut report).await;
        let observed = self.observed(&report).await;

        let containers = self.context.workload.as_ref().map_or(0, |it| it.containers);
        let room = MESSAGE_BYTES.min(POD_MESSAGE_BYTES / (containers + 1));
        // The log has it all, and is usually read.
        if let Ok(mut file) = File::options().write(true).open("/dev/termination-log") {
            let _ = file.write_all(termination_message(&report, &observed, room).as_bytes());
        }
        let mut output = json!(report);
        output["identity"] = observed;
        (report.status, output)
    }

    /// What was seen of the workload's identity, with the cloud's answer if that was asked for.
    async fn observed(&self, report: &Report) -> Value {
        let Some((workload, (variables, observed))) =
            self.context.workload.as_ref().zip(self.identity.as_ref())
        else {
            return Value::Null;
        };
        let ask = async {
            let mechanism =
                observed.mechanism.or(workload.mechanism.filter(|it| *it == Mechanism::Gke));
            let mechanism = mechanism.ok_or("the container has no identity to exchange")?;
            let preset =
                self.presets.first().ok_or("its token goes through the cluster's own proxy")?;
            let token = match variables.token(mechanism, &WorkloadFiles::of(workload)) {
                Some((_, Ok(token))) if matches!(observed.token, Some(Token::Read(_))) => {
                    Some(token)
                }
                None if mechanism == Mechanism::Gke => None,
                _ => return Err("no token could be read".to_owned()),
            };
            let (token, region) = (token.as_deref(), node_region(&self.context));
            exchange::exchange(mechanism, *preset, token, variables, region, &self.config).await
        };
        json!(Observed {
            endpoints: self.presets.iter().map(|preset| preset.name().to_owned()).collect(),
            started_slowly: report.checks.iter().any(|check| check.is(CheckKind::SlowStart)),
            answer: match workload.exchange {
                true => Some(ask.await.unwrap_or_else(Answer::NotTested)),
                false => None,
            },
            ..observed.clone()
        })
    }

    /// Blames the workload's own settings where they are the cause.
    async fn finish(&mut self, report: &mut Report) {
        let plan = self.plan();
        report.checks.extend(route(&plan));
        for target in self.whole_plan().targets.iter().filter(|it| self.needs_sidecar(it)) {
            let why = "it is reached through another container, which the stand-in lacks";
            let line = Check::new(Area::Endpoint, "connect", CheckStatus::Skipped, why);
            report.checks.push(line.about(&target.name).of_kind(CheckKind::NotTried));
            report.details.incomplete = true;
        }
        match &self.context.workload {
            Some(workload) => {
                let controls = controls::run(workload, &plan, report).await;
                report.checks.append(&mut self.copies);
                let facts = attribution::Facts {
                    workload,
                    plan: &plan,
                    environment: &self.discovery.environment(),
                    controls,
                };
                attribution::attribute(report, &facts);
            }
            // No fleet reads these, and thousands of logs would carry them.
            None => {
                report.details.dns.clear();
                report.details.targets.clear();
            }
        }
    }
}

fn node_region(context: &ClusterContext) -> Option<String> {
    node_info(&context.view().node?, None).region
}

/// A line for each variable whose Secret or ConfigMap no longer has it.
fn lost_variables(workload: &Workload, variables: &WorkloadVariables) -> Vec<Check> {
    let is_lost = |name: &str| is_read(name) && !variables.values.contains_key(name);
    let lost = workload.origins.iter().filter(|(name, _)| is_lost(name));
    let line = |(name, origin)| {
        let detail = format!("{origin} does not have it now, so it is not used");
        Check::new(Area::Node, name, CheckStatus::Skipped, detail)
    };
    lost.map(line).collect()
}

/// The process's variables. If the user gave a proxy, it replaces any that the cluster injected.
fn with_proxy(given: &BTreeMap<String, String>) -> Variables {
    Variables::from_lookup(|name| match name.to_ascii_uppercase().ends_with("_PROXY") {
        true if !given.is_empty() => given.get(&name.to_ascii_uppercase()).cloned(),
        _ => std::env::var(name).ok(),
    })
}

/// The line that says which targets were reached directly, and which through a proxy.
fn route(plan: &Plan) -> Option<Check> {
    let mut routes = BTreeMap::<_, Vec<_>>::new();
    for target in &plan.targets {
        let route = match &target.via {
            Via::Direct => "direct".to_owned(),
            Via::Proxy(proxy) => format!("through the proxy {proxy} from {}", proxy.source),
            Via::UnsupportedProxy { .. } => continue,
        };
        routes.entry(route).or_default().push(&target.name);
    }
    let detail = match routes.len() {
        0 | 1 => routes.into_keys().next()?,
        _ => {
            let each = routes.iter().map(|(route, names)| format!("{route} to {}", list(names)));
            each.collect::<Vec<_>>().join("; ")
        }
    };
    Some(Check::new(Area::Node, "route tested", CheckStatus::Ok, detail).of_kind(CheckKind::Route))
}

const MAY_NOT_CALL: &str =
    "This is only a warning, as nothing shows that the pod calls this endpoint.";
/// Where only the SDKs connect, which trust `AWS_CA_BUNDLE` alone.
const AWS_DOMAINS: [&str; 3] = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"];
/// The kubelet's limits on a termination message, and on all of a pod's together.
const MESSAGE_BYTES: usize = 4_096;
const POD_MESSAGE_BYTES: usize = 12 * 1_024;
