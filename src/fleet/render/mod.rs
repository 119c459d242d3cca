//! Writes a fleet's report as text and as tickets. Nothing here decides a verdict.

mod baseline;
mod pattern;
mod runtimes;
mod table;
mod text;
mod ticket;
