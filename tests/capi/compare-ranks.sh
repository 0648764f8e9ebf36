#!/usr/bin/env bash
# Fails unless a command prints the same on one rank of Open MPI as on two.
set -euo pipefail

on_ranks() {
  # Open MPI does not free all that it allocates.
  ASAN_OPTIONS=detect_leaks=0 mpirun --allow-run-as-root --oversubscribe --mca pml ob1 \
    --mca btl self,vader --mca oob_tcp_if_include lo --mca plm isolated -n "$@"
}

alone=$(on_ranks 1 "$@")
together=$(on_ranks 2 "$@")
echo "one rank: $alone; two ranks: $together"
[[ -n $alone && $alone == "$together" ]]
