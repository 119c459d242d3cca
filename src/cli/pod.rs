use std::{path::PathBuf, process::ExitCode};

use super::{
    Exit, block_on, check, print, progress,
    remote::{RemoteOptions, print_objects, with_cleanup},
};
use crate::{
    cluster::operator::{Cluster, USUAL_TIMEOUT},
    remote::pod::{Output, PodCheck, PodRef},
};

/// Check from inside one pod, with its DNS settings, hosts file, variables and CA files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeprobe pod shop/checkout-7d9f8
  nodeprobe pod shop/checkout-7d9f8 https://vault.example.com:8200 --container app

With no target, it checks DNS and the pod's identity endpoints. It adds an ephemeral container, which
Kubernetes keeps on the pod after it has ended.

Exit status: 0 healthy or warnings only, 1 a failure, 2 could not run or had nothing to check.")]
pub struct Arguments {
    /// The pod. Without a namespace, it is in that of -n or of the context
    #[arg(value_name = "NAMESPACE/NAME")]
    pod: String,

    /// The container whose view is wanted [default: the pod's default, or its first]
    #[arg(long, value_name = "NAME")]
    container: Option<String>,

    /// The pod's namespace
    #[arg(short, long)]
    namespace: Option<String>,

    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    #[command(flatten)]
    remote: RemoteOptions,
}

pub fn run(arguments: &Arguments) -> Exit {
    // kubectl's -c names a container.
    let config = arguments.remote.options.check.options.config.as_ref();
    let task = arguments.remote.task(false).map_err(|error| match config {
        Some(path) if !path.exists() => {
            format!("{error}. -c is --config here, not --container").into()
        }
        _ => error,
    })?;
    let (namespace, pod) = match arguments.pod.split_once('/') {
        // As `kubectl get pods -o name` prints it.
        Some(("pod" | "pods", pod)) => (arguments.namespace.as_deref(), pod),
        Some((namespace, pod)) => (Some(namespace), pod),
        None => (arguments.namespace.as_deref(), arguments.pod.as_str()),
    };
    if pod.is_empty() {
        return Err("the pod has no name. Give it as NAMESPACE/NAME".into());
    }
    let subject = PodRef { namespace, pod, container: arguments.container.as_deref() };
    let check = &arguments.remote.options.check;
    let note = |text: &str| progress::say(&format!("note: {text}"));
    block_on(with_cleanup(async |_| {
        let (kubeconfig, context) = (arguments.kubeconfig.as_deref(), arguments.context.as_deref());
        let cluster = Cluster::connect(kubeconfig, context, USUAL_TIMEOUT).await?;
        let probe = PodCheck::prepare(&cluster, &task, &subject).await?;
        probe.notes.iter().for_each(|text| note(text));
        if check.dry_run {
            print_objects(&[serde_json::json!(probe.preview())])?;
            return Ok(ExitCode::SUCCESS);
        }
        let added = format!(
            "checking from the ephemeral container {}. Kubernetes keeps it on the pod, ended, until \
             the pod is deleted",
            probe.container
        );
        let outcome = probe.run(|| note(&added)).await?;
        match outcome.output {
            Output::Log(log) => {
                print(&log)?;
                Ok(ExitCode::from(outcome.status))
            }
            Output::Shortened(report, why) => {
                note(&format!("the report is shortened, as the log cannot be read: {why}"));
                check::conclude(check, &report)
            }
        }
    }))
}
