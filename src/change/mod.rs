//! From `-f`, `-k` or `RELEASE CHART` to a change and the cluster that it meets.
