//! Load traces from Prometheus.
