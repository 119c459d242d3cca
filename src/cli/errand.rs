//! What the containers of `sweep` and `pod` run. It is no public command.

use std::process::ExitCode;

use super::{COULD_NOT_RUN, Exit, block_on, check, remote};
use crate::{
    agent::Signals,
    errand::{Briefing, MISMATCH, Order, attach::Stdin, inside::Site},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Read the arguments from stdin, and stop when it closes
    #[arg(long)]
    stdin: bool,
}

pub fn run(arguments: &Arguments) -> Exit {
    block_on(async {
        let mut signals = Signals::new()?;
        let work = async {
            if !arguments.stdin {
                return check(&Order::text_of_process()).await;
            }
            let mut stdin = Stdin::open();
            let order = stdin.line().await?;
            tokio::select! {
                exit = check(&order) => exit,
                why = stdin.closed() => Err(why.into()),
            }
        };
        tokio::select! {
            exit = work => exit,
            status = signals.termination() => Ok(ExitCode::from(status)),
        }
    })
}

async fn check(order: &str) -> Exit {
    let order = Order::unpack(order)?;
    let arguments = remote::parse(&order.arguments).map_err(|_| MISMATCH)?;
    let config = arguments.options.load(None)?;
    let mut site = Site::new(Briefing::unpack()?, config, &order.proxy_variables)?;
    arguments.refuse_if_idle(&site.plan())?;
    let report = site.check(arguments.all_hellos, arguments.wait.unwrap_or_default()).await;
    // The log is passed on as it is, to a terminal that decides about colour for itself.
    anstream::ColorChoice::Always.write_global();
    check::conclude(&arguments, &report).or(Ok(ExitCode::from(COULD_NOT_RUN)))
}
