//! The user's own helm.
