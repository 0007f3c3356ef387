#!/usr/bin/env bash
# Installs this checkout on every worker of a Cloud TPU VM, sweeps there, and fetches the results.
#
#   launch/tpu.sh NAME ZONE WORKDIR --config=tae_avenue --config.data.root=/mnt/avenue ...
#
# The VM must exist, with the data at one path on all workers. It is neither created nor deleted.
set -euo pipefail

if [[ $# -lt 3 || $1 == -* || $2 == -* || $3 == -* ]]; then
    echo "usage: $0 NAME ZONE WORKDIR [flags of vadjax sweep]" >&2
    exit 2
fi
name=$1 zone=$2 workdir=$3
shift 3
tpu() { gcloud compute tpus tpu-vm "$@" --zone="$zone"; }

wheels=$(mktemp -d)
trap 'rm -r "$wheels"' EXIT
"${PYTHON:-python}" -m pip wheel --quiet --no-deps --wheel-dir="$wheels" "$(dirname "$0")/.."
wheel=$(basename "$wheels"/*.whl)
tpu scp "$wheels/$wheel" "$name:" --worker=all

# uv brings a Python that is new enough, which the VM's own may not be.
tpu ssh "$name" --worker=all --command="set -e
python3 -m pip install --quiet --user uv
test -d vadjax-env || python3 -m uv venv --python=3.12 vadjax-env
python3 -m uv pip install --python=vadjax-env --reinstall-package=vadjax './${wheel}[tpu]'"

# The workers' shell reads the command again, so each word is quoted for it.
remote=vadjax-runs/$(printf %s "$workdir" | tr -c 'A-Za-z0-9_-' _)
tpu ssh "$name" --worker=all --command="$(printf '%q ' vadjax-env/bin/python -m vadjax.sweep \
    --hosts=auto --require-device=tpu --workdir="$remote" "$@")"

mkdir -p "$workdir"
tpu scp "$name:$remote/*.json" "$workdir" --worker=0
