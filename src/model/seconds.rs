//! Writes a duration to JSON as a number of seconds.

use std::time::Duration;

use serde::{Serialize, Serializer};

pub(super) fn seconds<D, S>(duration: &D, serializer: S) -> Result<S::Ok, S::Error>
where
    D: Copy + Into<Option<Duration>>,
    S: Serializer,
{
    let duration: Option<Duration> = (*duration).into();
    duration.map(|duration| duration.as_micros() as f64 / 1e6).serialize(serializer)
}
