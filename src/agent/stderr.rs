//! Queues log lines for stderr, so that the agent does not block when nobody reads them.

use std::{
    io::{self, Write},
    mem,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// Lines that wait for a thread of their own to write them.
#[derive(Default)]
pub struct LogQueue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    dropped: u64,
    is_writing: bool,
}

impl LogQueue {
    /// Once there is room again, `on_loss` is told how many lines found none.
    pub fn open(
        mut sink: impl Write + Send + 'static,
        on_loss: impl Fn(u64) + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self::default());
        let shared = Arc::clone(&queue);
        thread::Builder::new().name("log".into()).spawn(move || {
            loop {
                let State { lines, dropped, .. } = shared.take();
                // With stderr gone there is nobody left to tell.
                let _ = sink.write_all(&lines);
                if dropped > 0 {
                    on_loss(dropped);
                }
            }
        })?;
        Ok(queue)
    }

    /// Waits until all is written, but no longer than `time_limit`.
    pub fn drain(&self, time_limit: Duration) {
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        drop(self.changed.wait_timeout_while(self.state(), time_limit, is_busy));
    }

    fn take(&self) -> State {
        let mut state = self.state();
        state.is_writing = false;
        self.changed.notify_all();
        let woken = self.changed.wait_while(state, |state| state.lines.is_empty());
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        mem::replace(&mut state, State { is_writing: true, ..State::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each call brings one whole line, which is kept or dropped.
impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.state();
        match state.lines.len() < MAX_WAITING_BYTES {
            true => state.lines.extend_from_slice(line),
            false => state.dropped += 1,
        }
        self.changed.notify_all();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Room for a finding on every target at once.
const MAX_WAITING_BYTES: usize = 1024 * 1024;

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        sync::mpsc,
    };

    use super::*;

    #[test]
    fn every_line_is_written_whole_or_counted() {
        const LINES: usize = 4_000;
        let line = "x".repeat(999);
        let ((reader, writer), (losses, lost)) = (io::pipe().unwrap(), mpsc::channel());
        let queue = LogQueue::open(writer, move |lines| losses.send(lines).unwrap()).unwrap();
        (0..LINES).for_each(|_| (&*queue).write_all(format!("{line}\n").as_bytes()).unwrap());
        queue.drain(Duration::from_millis(1));

        let read = thread::spawn(move || {
            let lines = BufReader::new(reader).lines().map(Result::unwrap);
            lines.take_while(|it| it != "end").inspect(|it| assert_eq!(*it, line)).count()
        });
        queue.drain(Duration::from_secs(60));
        (&*queue).write_all(b"end\n").unwrap();
        let (read, lost) = (read.join().unwrap(), lost.try_iter().sum::<u64>() as usize);
        assert!(lost > 0 && read + lost == LINES, "{read} read, {lost} lost");
    }
}
