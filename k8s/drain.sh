#!/usr/bin/env bash
# A worker pod's preStop hook: move its replicas away, let them finish, and empty its spool.
# Usage: drain.sh CONFIG [options for `ray drain-node`]
config=$1
shift

# This fails when the whole cluster is being deleted, by which time it has had no traffic for long.
if timeout 30 ray drain-node --reason DRAIN_NODE_REASON_PREEMPTION --reason-message "the pod is stopping" \
  --deadline-remaining-seconds 960 "$@"; then
  while pgrep --full '^ray::ServeReplica' >/dev/null; do sleep 1; done
else
  sleep 2 # Routers ship twice a second.
fi
until hintgate flush --config "$config"; do sleep 5; done
