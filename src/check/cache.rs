//! Lets monitors share a lookup, a survey of client profiles or a trace, where each would do the same.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use tokio::{sync::OnceCell, time::Instant};

/// The latest results, each under the question that it answers.
pub struct Cache<K, V> {
    entries: RefCell<Vec<Rc<Entry<K, V>>>>,
}

struct Entry<K, V> {
    key: K,
    value: OnceCell<V>,
    ended: Cell<Option<Instant>>,
}

impl<K: PartialEq, V: Clone> Cache<K, V> {
    pub fn new() -> Self {
        Self { entries: RefCell::default() }
    }

    /// Joins the same work if it is under way or has ended after `since`, and otherwise does it.
    pub async fn get<F: Future<Output = V>>(
        &self,
        key: K,
        since: Instant,
        work: impl FnOnce() -> F,
    ) -> V {
        let entry = self.entry(key, since);
        let work = || async {
            let value = Box::pin(work()).await;
            entry.ended.set(Some(Instant::now()));
            value
        };
        entry.value.get_or_init(work).await.clone()
    }

    fn entry(&self, key: K, since: Instant) -> Rc<Entry<K, V>> {
        let mut entries = self.entries.borrow_mut();
        let oldest = Instant::now().checked_sub(KEPT_FOR).unwrap_or(since).min(since);
        entries.retain(|entry| match entry.ended.get() {
            Some(end) => end > if entry.key == key { since } else { oldest },
            // Work that nobody waits for any more was given up.
            None => Rc::strong_count(entry) > 1,
        });
        if let Some(entry) = entries.iter().find(|entry| entry.key == key) {
            return Rc::clone(entry);
        }
        let entry = Rc::new(Entry { key, value: OnceCell::new(), ended: Cell::new(None) });
        entries.push(Rc::clone(&entry));
        entry
    }
}

/// Longer than most rounds. With the size of the plan, this bounds the cache.
const KEPT_FOR: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_result_serves_only_rounds_that_began_before_it_ended() {
        let (cache, began) = (Cache::new(), Instant::now());
        let ask = async |key, since, answer| {
            cache.get(key, since, async || (sleep(Duration::from_secs(1)).await, answer).1).await
        };
        assert_eq!(
            tokio::join!(ask('a', began, 1), ask('a', began, 2), ask('b', began, 3)),
            (1, 1, 3)
        );
        assert_eq!(ask('a', began, 4).await, 1);
        assert_eq!(ask('a', Instant::now(), 5).await, 5);
    }
}
