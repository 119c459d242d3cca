//! The monitors, which run what `diagnose` asks for under deadlines and caps, and their board.
//! Nothing here decides a cause.

mod bench;
mod blocked;
mod board;
mod cache;
mod clients;
mod desk;
mod dns;
mod driver;
mod leads;
mod limits;
mod monitor;
mod once;
mod sequel;
mod target;
mod trace;
mod tracker;
mod turn;
mod visit;
mod word;

pub use self::{
    bench::Bench,
    board::Board,
    monitor::{Monitor, Seen},
    once::until_healthy,
    tracker::{Change, Tracker},
    word::{Facts, Watched, Word},
};
