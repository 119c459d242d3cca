//! Turns the cluster into one cloud's platform, and runs workloads and nodeprobe on it.

use std::{
    fs,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    verdict::{self, Answer},
    workload::{Depth, Outcome, Workload},
};
use crate::{
    harness::{Lab, Run, Undo, Writes, ensure, holds, wait_for, wait_up_to},
    operator::{IMAGE, leftovers, nodeprobe},
};

/// The imitations, and a namespace with the platform's name.
pub struct Platform<'a> {
    pub lab: &'a Lab,
    pub name: &'static str,
}

impl<'a> Platform<'a> {
    pub fn up(lab: &'a Lab, name: &'static str) -> Self {
        let platform = Self { lab, name };
        Command::new(SCRIPT).args(["up", name]).text();
        lab.namespace(name, "privileged");
        platform
    }

    pub fn kubectl(&self, words: &str) -> Command {
        self.lab.kubectl(&format!("-n {} {words}", self.name))
    }

    pub fn nodeprobe(&self, words: &str) -> Command {
        nodeprobe(self.lab, &format!("{words} -n {}", self.name))
    }

    pub fn create(&self, workloads: &[Workload]) {
        let items: Vec<_> = workloads.iter().flat_map(Workload::objects).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        self.kubectl("create -f -").input(list).text();
        for Workload { name, later, .. } in workloads.iter().filter(|it| it.later.is_some()) {
            let patch = json!({"metadata": {"annotations": later}}).to_string();
            self.kubectl(&format!("patch serviceaccount {name} -p")).arg(patch).text();
        }
    }

    /// Rejects the connections to the imitations that match these iptables options.
    pub fn firewall(&self, matching: &str) -> Undo<'a> {
        let rule = |action| {
            self.lab.run(&format!(
                "iptables {action} INPUT -p tcp {matching} -j REJECT --reject-with tcp-reset"
            ))
        };
        rule("-I").text();
        let mut delete = rule("-D");
        Undo::new(move || delete.attempt())
    }

    /// Holds `audit`, and `pod` at each depth, to what the workloads' SDKs do.
    pub fn judge(&self, workloads: &[Workload]) {
        let dir = TempDir::new().unwrap();
        let writes = Writes::record(self.lab, &dir);
        self.await_sdks(workloads);
        let addresses = self.kubectl("get pods -o jsonpath={..podIP}").text();
        let got_credentials = || {
            let is_ours = |request: &Value| {
                let from_workload = addresses.split(' ').any(|it| request["source"] == it);
                !from_workload || text(&request["userAgent"]).starts_with("nodeprobe")
            };
            let mut requests = self.requests();
            requests.retain(|request| {
                let is_exchange =
                    request["gotCredential"] == true || text(&request["sent"]).contains(TOKEN);
                is_ours(request) && is_exchange
            });
            requests
        };

        let audit = Answer::of(self.nodeprobe("audit -o json"));
        let mut faults = verdict::audit_faults(workloads, &audit);
        let mut printed = audit.printed;
        for depth in [Depth::Log, Depth::Probe, Depth::Exchange] {
            assert_eq!(got_credentials(), [Value::Null; 0], "an exchange without --exchange");
            let answers = side_by_side(workloads, |workload| {
                // A probe costs a pod. Where the log names the cause, that of the exchange will do.
                let is_named = matches!(workload.outcome, Outcome::Fails(_, Depth::Log));
                (depth != Depth::Probe || !is_named).then(|| self.pod(workload, depth, "json"))
            });
            for (workload, answer) in workloads.iter().zip(answers) {
                let Some(answer) = answer else { continue };
                self.save(&format!("{}.{depth:?}.json", workload.name), &answer.printed);
                if let Err(fault) = verdict::check_pod(workload, depth, &answer) {
                    faults.push(format!("{} at {depth:?}: {fault}", workload.name));
                }
                printed += &answer.printed;
            }
        }
        for (workload, format) in workloads.iter().zip(["text", "markdown"]) {
            printed += &self.pod(workload, Depth::Exchange, format).printed;
        }
        assert!(faults.is_empty(), "{}\nSee {:?}", faults.join("\n"), self.lab.state("log/sdks"));
        assert!(!got_credentials().is_empty(), "the search for exchanges finds none");

        self.await_no_leftovers();
        let secrets = self.secrets();
        let secrets: Vec<_> = secrets.iter().map(String::as_str).collect();
        assert_eq!(printed.lines().find(|line| holds(line, &secrets)), None);
        assert_eq!(Vec::from_iter(writes.holding(&secrets)), [""; 0]);
    }

    pub fn pod(&self, workload: &Workload, depth: Depth, format: &str) -> Answer {
        let flags = match depth {
            Depth::Log => String::new(),
            Depth::Probe => format!("--image {IMAGE}"),
            Depth::Exchange => format!("--image {IMAGE} --exchange"),
        };
        let (reference, own) = (workload.reference(), &workload.flags);
        Answer::of(self.nodeprobe(&format!("pod {reference} {flags} {own} -o {format}")))
    }

    /// Waits until each SDK has done what its workload says, and has logged what it says.
    pub fn await_sdks(&self, workloads: &[Workload]) {
        // Dozens of pods start at once on one small node.
        wait_up_to(Duration::from_secs(400), "the SDKs", || {
            thread::sleep(Duration::from_secs(1)); // A list of all pods is costly.
            let pods = self.kubectl("get pods -o json").json();
            let unsettled = workloads.iter().filter(|workload| !has_settled(workload, &pods));
            let names: Vec<_> = unsettled.map(|workload| workload.name).collect();
            ensure(names.is_empty(), names)
        });
        side_by_side(workloads, |Workload { name, logs, .. }| {
            wait_for(&format!("{logs:?} in the log of {name}"), || {
                let log =
                    self.kubectl(&format!("logs -l app={name} -c app --tail -1")).attempt()?;
                self.save(&format!("{name}.log"), &log);
                ensure(log.contains(logs), log)
            });
        });
    }

    pub fn await_no_leftovers(&self) {
        wait_for("nodeprobe's objects to go", || {
            let left = self.kubectl("get pods,jobs,secrets -o name").text();
            ensure(!left.contains("nodeprobe") && leftovers(self.lab).is_empty(), left)
        });
    }

    /// What the imitations have been asked so far.
    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.lab.state("identity/requests.json")).unwrap();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What every credential holds, how every token starts, and the start of each signature seen.
    fn secrets(&self) -> Vec<String> {
        let mut secrets = vec!["LABCREDENTIAL".to_owned(), TOKEN.to_owned()];
        for request in self.requests() {
            let token = text(&request["sent"]).split_once(TOKEN).map(|(_, rest)| rest);
            secrets.extend(token.and_then(|it| Some(it.split('.').nth(2)?[..20].to_owned())));
        }
        secrets.sort();
        secrets.dedup();
        secrets
    }

    /// Keeps a file for whoever looks into a failure.
    fn save(&self, file: &str, content: &str) {
        let dir = self.lab.state("log/sdks").join(self.name);
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join(file), content).unwrap();
    }
}

impl Drop for Platform<'_> {
    fn drop(&mut self) {
        let _down = Undo::new(|| Command::new(SCRIPT).arg("down").attempt());
        let _empty = Undo::new(|| {
            let kinds = "deployments,jobs,pods,services,serviceaccounts";
            self.kubectl(&format!("delete {kinds} --all --wait=false")).attempt()?;
            let pods = || self.kubectl("get pods -o name").attempt();
            wait_for("the workloads' end", || pods().and_then(|it| ensure(it.is_empty(), it)));
            Ok(String::new())
        });
    }
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether the SDK's container, in each replica, is ready or has ended, as its outcome has it.
fn has_settled(workload: &Workload, pods: &Value) -> bool {
    let pods = list(&pods["items"]).filter(|pod| pod["metadata"]["labels"]["app"] == workload.name);
    let statuses = pods.filter(|pod| !is_ending(pod)).flat_map(|pod| {
        list(&pod["status"]["containerStatuses"])
            .chain(list(&pod["status"]["initContainerStatuses"]))
    });
    let apps = statuses.filter(|status| status["name"] == "app");
    let settled = apps.filter(|app| match workload.outcome {
        Outcome::Works => app["ready"] == true,
        _ => ["state", "lastState"].iter().any(|state| app[state]["terminated"].is_object()),
    });
    settled.count() == workload.replicas()
}

/// The kubelet reports a pod's end some time after its containers'. Until then, `audit` judges it.
fn is_ending(pod: &Value) -> bool {
    let status = &pod["status"];
    pod["spec"]["restartPolicy"] == "Never"
        && !["Succeeded", "Failed"].contains(&text(&status["phase"]))
        && list(&status["containerStatuses"]).all(|it| it["state"]["terminated"].is_object())
}

/// Most of a run is waiting for a pod to start, so several share the wait.
fn side_by_side<T: Send>(workloads: &[Workload], run: impl Fn(&Workload) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|it| *it < workloads.len());
        Vec::from_iter(std::iter::from_fn(take).map(|index| (index, run(&workloads[index]))))
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers = [(); 8].map(|()| scope.spawn(work));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

const SCRIPT: &str = "tests/lab/identity.sh";
/// How each of the cluster's tokens starts: `{"alg":"RS256"` in base64.
const TOKEN: &str = "eyJhbGciOiJSUzI1Ni";
