//! Load traces for autoscaler replay.
