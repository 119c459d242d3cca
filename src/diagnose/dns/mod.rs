//! Tells DNS faults apart.
//!
//! A round tests the servers (`survey`), looks each name up through one of them (`lookup`), asks
//! again to confirm (`requery`), and measures loss (`sample`). Then `judge` applies the `rules`.

mod choice;
mod facts;
mod health;
mod history;
mod judge;
mod libraries;
mod lines;
mod lookup;
mod requery;
mod round;
mod rules;
mod sample;
mod series;
mod step;
mod survey;
#[cfg(test)]
mod tests;
mod uncached;

pub use choice::Choice;
pub use history::DnsHistory;
pub use judge::judge;
pub use lookup::{Lookup, LookupResult, Resolver};
pub use requery::{Requery, RequeryResult};
pub use round::{Judged, Observed};
pub use sample::{Sample, wanted_of_kept_socket};
pub use series::DnsLog;
pub use survey::Survey;
