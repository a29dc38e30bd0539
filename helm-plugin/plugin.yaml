name: plimsoll
version: 0.1.0
usage: plan a release, deploy it so that it cannot hang, or get it unstuck
description: Runs plimsoll's plan, deploy, status, recover and reconcile with this helm and its cluster.
command: $HELM_PLUGIN_DIR/run.sh
