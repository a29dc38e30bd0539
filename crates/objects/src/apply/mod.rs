//! What the API server stores when an object is applied: merges, defaults and validation.
