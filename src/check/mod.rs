//! The monitors, which run what `diagnose` asks for under deadlines and caps, and their board.
//! Nothing here decides a cause.

mod address_state;
mod blocked;
mod board;
mod cache;
mod clients;
mod context;
mod dns;
mod driver;
mod follow_ups;
mod leads;
mod limits;
mod logins;
mod monitor;
mod once;
mod permit;
mod policy;
mod prober;
mod target;
mod trace;
mod tracker;
mod word;

pub use self::{
    board::Board,
    context::ProbeContext,
    monitor::{Monitor, Observations},
    once::until_healthy,
    tracker::{Change, Tracker},
    word::{Facts, Watched, Word},
};
