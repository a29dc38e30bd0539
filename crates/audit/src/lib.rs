//! Rules, RBAC evaluation, fixes and policy export. Knows nothing of the network or of output formats.
