//! A real Prometheus that finds and scrapes the agents.
