//! Which cluster a command asks, and reading its state.
