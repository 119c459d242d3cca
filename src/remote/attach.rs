//! Ties an ephemeral container to the command that started it, through the container's stdin.
//!
//! The API cannot stop or remove an ephemeral container, and a kubelet before 1.33 cannot give it a
//! new Secret. So the command attaches, sends one line of arguments, and then an empty line as a
//! heartbeat. The container ends when its stdin closes or falls silent.

use std::{
    io::{self, BufRead, Read},
    thread,
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::container::POLL;
use crate::cluster::operator::{self, Namespace};

/// The command's end. It returns only if it cannot attach, and dropping it stops the container.
pub async fn feed(namespace: &Namespace, pod: &str, name: &str, line: &str) -> operator::Error {
    let started = Instant::now();
    let mut process = loop {
        match namespace.attach(pod, name).await {
            Ok(process) => break process,
            Err(error) if started.elapsed() > SILENCE / 3 => return error,
            Err(_) => sleep(POLL).await,
        }
    };
    if let Some(mut stdin) = process.stdin() {
        let mut line = format!("{line}\n");
        while stdin.write_all(line.as_bytes()).await.is_ok() {
            line = "\n".to_owned();
            sleep(HEARTBEAT).await;
        }
    }
    // The container's status tells why its stdin has closed.
    std::future::pending().await
}

/// The container's end.
pub struct Stdin(mpsc::Receiver<String>);

impl Stdin {
    /// Reads on a thread of its own, because a read of stdin cannot be cancelled.
    pub fn open() -> Self {
        let (sender, lines) = mpsc::channel(1);
        thread::spawn(move || {
            loop {
                let mut line = String::new();
                let read = io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line);
                if !matches!(read, Ok(1..)) || sender.blocking_send(line).is_err() {
                    break;
                }
            }
        });
        Self(lines)
    }

    /// The next line, or an error once the command has gone.
    pub async fn line(&mut self) -> Result<String, &'static str> {
        timeout(SILENCE, self.0.recv()).await.ok().flatten().ok_or(GONE)
    }

    /// Waits until the command has gone.
    pub async fn closed(&mut self) -> &'static str {
        while self.line().await.is_ok() {}
        GONE
    }
}

const GONE: &str = "stopped, as `nodeprobe pod` was interrupted or lost its connection";
const HEARTBEAT: Duration = Duration::from_secs(2);
/// A lost connection closes nothing, so this much silence counts as its end.
const SILENCE: Duration = Duration::from_secs(30);
/// Twice what the limit on files allows.
const MAX_LINE_BYTES: u64 = 2 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn heartbeats_keep_the_container_running_and_silence_ends_it() {
        let (sender, lines) = mpsc::channel(1);
        let (mut stdin, started) = (Stdin(lines), Instant::now());
        let beat = async {
            for _ in 0..100 {
                sleep(HEARTBEAT).await;
                sender.send("\n".to_owned()).await.unwrap();
            }
        };
        tokio::join!(beat, stdin.closed());
        assert_eq!(started.elapsed(), HEARTBEAT * 100 + SILENCE);
    }
}
