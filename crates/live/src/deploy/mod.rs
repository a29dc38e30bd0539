//! A Helm deploy that cannot hang or stay locked.
