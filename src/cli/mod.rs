//! The command line: one file per subcommand, and no logic.

#[cfg(feature = "sim")]
mod demo;
mod explain;
mod fleet;
mod options;
mod validate;

use std::{io::Write, process::ExitCode};

use clap::{Parser, Subcommand, ValueEnum};

/// Runs `nodeprobe` with the arguments of this process, and returns its exit status.
pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Fleet(arguments) => fleet::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Validate(arguments) => validate::run(&arguments),
        #[cfg(feature = "sim")]
        Command::Demo(arguments) => demo::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        // With stderr gone there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "error: {error}");
        ExitCode::from(COULD_NOT_RUN)
    })
}

/// Tells why a Kubernetes node cannot resolve names or reach its cloud's identity endpoints
#[derive(Parser)]
#[command(name = "nodeprobe", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Fleet(fleet::Arguments),
    Explain(explain::Arguments),
    Validate(validate::Arguments),
    #[cfg(feature = "sim")]
    Demo(demo::Arguments),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

/// An error means that the command could not run as asked.
type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

/// Writes to stdout, with colour only on a terminal. A reader that has left is no error.
fn print(text: &str) -> std::io::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Runs a command's work on this one thread.
fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A system lookup in a blocking thread must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

const FOUND_A_FAILURE: u8 = 1;
const COULD_NOT_RUN: u8 = 2;
