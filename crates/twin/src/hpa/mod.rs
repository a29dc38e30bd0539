//! The horizontal pod autoscaler, replayed on a trace.
