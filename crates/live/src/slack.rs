//! Posts to a Slack webhook.
