#!/bin/sh
# helm takes -n and its --kube-* flags for itself, and passes them on as variables. Only these commands read those, and
# another would quietly act on the wrong namespace.
case ${1:---help} in
plan | deploy | status | recover | reconcile | --version) ;;
-h | --help | help)
  echo "usage: helm plimsoll plan|deploy|status|recover|reconcile RELEASE [CHART] [flags]"
  exit 0
  ;;
*)
  echo "error: the plugin runs plan, deploy, status, recover and reconcile; for the rest, run plimsoll itself" >&2
  exit 2
  ;;
esac
command -v plimsoll >/dev/null || {
  echo "error: the plugin needs plimsoll on the PATH" >&2
  exit 2
}
exec plimsoll "$@"
