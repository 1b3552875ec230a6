#!/usr/bin/env bash
# Runs a job as it is in FLARE's POC mode, on synthetic site folders, and stops all that it started.
# Usage: poc.sh JOB_FOLDER RUN [PROJECT_YML]
set -euo pipefail
job=$(realpath "$1")
out=$2
project=$(realpath "${3:-$(dirname "$0")/localhost.yml}")  # POC's own project would listen on every interface.

scratch=$(mktemp -d)
export NVFLARE_POC_WORKSPACE=$scratch/poc
kits=$NVFLARE_POC_WORKSPACE/fedseg_localhost/prod_00
admin=$kits/admin@example.org

# POC records itself in the home folder, so give it one of its own.
flare() { HOME=$scratch nvflare "$@" >"$scratch/output" 2>&1 || { cat "$scratch/output" >&2; return 1; }; }

stop() {
    echo "Stopping POC"
    for kit in "$kits"/*/; do [[ -d $kit ]] && touch "$kit/shutdown.fl"; done
    for _ in {1..60}; do compgen -G "$kits/*/daemon_pid.fl" >/dev/null && sleep 1; done
    rm -rf "$scratch"
}
trap stop EXIT

echo "Preparing POC and synthetic site folders"
flare poc prepare -i "$project" --force
sites=("$kits"/site-*)
fedseg-prep demo --out "$scratch/sites" --sites ${#sites[@]} >/dev/null
for kit in "${sites[@]}"; do
    printf '{"format": 1, "datasets": {"instruments": "%s"}}\n' "$scratch/sites/${kit##*/}" >"$kit/local/fedseg_site.json"
done

echo "Starting the server and ${#sites[@]} sites"
flare poc start --timeout 120
flare job submit -j "$job" --startup-kit "$admin"
job_id=$(grep -oE -m1 '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}' "$scratch/output")
fedseg follow "$job_id" --kit "$admin" --out "$out/$job_id"
