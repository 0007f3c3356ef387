#!/usr/bin/env bash
# Submits a Slurm array that extracts the clips, and a job that trains once all of it has ended well.
#
#   launch/submit.sh WORKDIR [--config=NAME] [--config.FIELD=VALUE ...]
#
# SHARDS (8) is the array's size, and DEVICE (gpu, or cpu) is what training must run on.
# EXTRACT_OPTIONS and TRAIN_OPTIONS go to sbatch, as in EXTRACT_OPTIONS="--gpus=1 --time=8:00:00".
set -euo pipefail

if [[ $# -eq 0 || $1 == -* ]]; then
    echo "usage: $0 WORKDIR [--config=NAME] [--config.FIELD=VALUE ...]" >&2
    exit 2
fi
here=$(dirname "$0") workdir=$1
shift
export SHARDS=${SHARDS:-8} DEVICE=${DEVICE:-gpu}
[[ $DEVICE == gpu ]] && TRAIN_OPTIONS="--gpus=1 ${TRAIN_OPTIONS:-}"

# A misspelt setting fails here, and not after hours in the queue.
"${PYTHON:-python}" -m vadjax.extract --list-settings "$@" >/dev/null

# The options are split into words on purpose.
array=$(sbatch --parsable --array="0-$((SHARDS - 1))" ${EXTRACT_OPTIONS:-} "$here/extract.sbatch" "$@")
array=${array%%;*}
echo "extraction: job $array"
training=$(sbatch --parsable --dependency="afterok:$array" --kill-on-invalid-dep=yes \
    ${TRAIN_OPTIONS:-} "$here/train.sbatch" --workdir="$workdir" "$@")
echo "training: job ${training%%;*}"
