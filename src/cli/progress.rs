//! Signs of life on stderr, while stdout waits for the report.

use std::{
    io::{IsTerminal, Write, stderr},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::model::{redact, span};

/// Runs `work`. If that takes a while, a terminal gets a ticking line, and a log one line.
pub async fn while_waiting<T>(work: impl Future<Output = T>, timeout: Duration) -> T {
    let started = Instant::now();
    let tick = async {
        sleep(QUIET_FOR).await;
        let what = format!("waiting for answers, up to {} for each", span(timeout));
        if !stderr().is_terminal() {
            say(&what);
            return std::future::pending().await;
        }
        let _line = TickingLine;
        loop {
            write(&format!("{CLEAR_LINE}{what}: {:.0} s", started.elapsed().as_secs_f64()));
            sleep(TICK).await;
        }
    };
    tokio::select! {
        result = work => result,
        never = tick => never,
    }
}

/// A line that stays.
pub fn say(text: &str) {
    let clear = if stderr().is_terminal() { CLEAR_LINE } else { "" };
    write(&format!("{clear}{}\n", redact(text)));
}

struct TickingLine;

impl Drop for TickingLine {
    fn drop(&mut self) {
        write(CLEAR_LINE);
    }
}

fn write(text: &str) {
    // Progress that cannot be shown is no reason to stop.
    let _ = stderr().write_all(text.as_bytes());
}

/// Spaces in place of an escape code, which a dumb terminal would print.
const CLEAR_LINE: &str = "\r                                                            \r";
const QUIET_FOR: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(250);
