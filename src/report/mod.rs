//! A report in each of its forms. Nothing here probes or judges.

pub mod explain;
pub mod plan;
pub mod style;
