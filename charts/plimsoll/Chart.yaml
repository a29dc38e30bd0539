apiVersion: v2
name: plimsoll
description: Audits a cluster on a schedule, and can back up and sweep its volumes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
