//! A blocking API client with a deadline on every call.
