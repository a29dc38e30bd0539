//! Child processes that end by their deadline.
