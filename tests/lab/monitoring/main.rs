//! The alerts and dashboards, through promtool, Prometheus and Alertmanager.
