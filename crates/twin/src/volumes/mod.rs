//! Which volumes are abandoned, and which may be swept.
