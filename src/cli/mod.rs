//! The command line: one file per subcommand, and no logic.

mod agent;
mod check;
#[cfg(feature = "sim")]
mod demo;
mod explain;
mod fleet;
mod options;
mod output;
mod pod;
mod progress;
mod remote;
mod remote_check;
mod status_line;
mod survey;
mod sweep;
mod usage;
mod validate;

use std::{ffi::OsString, io::Write, path::Path, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::model::redact;
use output::{
    COULD_NOT_RUN, Exit, FOUND_A_FAILURE, Format, block_on, nothing_to_check, print, print_plan,
};

/// Runs `nodeprobe` with the arguments of this process, and returns its exit status.
pub fn run() -> ExitCode {
    let outcome = match usage::parse::<Cli>(&arguments()).command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Agent(arguments) => agent::run(&arguments),
        Command::Fleet(arguments) => fleet::run(&arguments),
        Command::Sweep(arguments) => sweep::run(&arguments),
        Command::Pod(arguments) => pod::run(&arguments),
        Command::RemoteCheck(arguments) => remote_check::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Validate(arguments) => validate::run(&arguments),
        #[cfg(feature = "sim")]
        Command::Demo(arguments) => demo::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        // With stderr gone there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "error: {}", redact(&error.to_string()));
        ExitCode::from(COULD_NOT_RUN)
    })
}

/// Tells why a Kubernetes node cannot resolve names or reach its cloud's identity endpoints
#[derive(Parser)]
#[command(name = "nodeprobe", version, max_term_width = 100)]
#[command(after_help = "Examples:
  nodeprobe check sts.eu-west-1.amazonaws.com   Diagnose the path from here to one endpoint
  nodeprobe sweep                               Check every node of a cluster, with nothing installed
  nodeprobe pod shop/checkout-7d9f8             Check from inside one pod
  nodeprobe fleet                               Ask the installed agents
  nodeprobe explain dns_wrong_nameserver        Read what a finding means")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Arguments),
    Agent(agent::Arguments),
    Fleet(fleet::Arguments),
    Sweep(sweep::Arguments),
    Pod(pod::Arguments),
    #[command(hide = true, name = crate::remote::SUBCOMMAND)]
    RemoteCheck(remote_check::Arguments),
    Explain(explain::Arguments),
    Validate(validate::Arguments),
    #[cfg(feature = "sim")]
    Demo(demo::Arguments),
}

/// The process's arguments. As a kubectl plugin, the command is `fleet` unless another is named.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let program = arguments.first().map(Path::new).and_then(Path::file_name);
    let names_a_command = arguments.get(1).and_then(|first| first.to_str()).is_some_and(|first| {
        Command::has_subcommand(first) || matches!(first, "help" | "--version" | "-V")
    });
    if program.is_some_and(|name| name == "kubectl-nodeprobe") && !names_a_command {
        arguments.insert(1, "fleet".into());
    }
    arguments
}
