//! What the API server does to a pod that a controller creates.

pub mod pod_security;
