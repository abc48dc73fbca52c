#!/usr/bin/env bash
# Start one Dask worker for each GPU of this host, and stop them all together. Source dask-tls.sh first.
#
#   gpu-workers.sh tls://scheduler:8786          every GPU that nvidia-smi lists
#   gpu-workers.sh tls://scheduler:8786 0 2      only these
set -euo pipefail

scheduler=${1:?Give the address of the Dask scheduler.}
shift
gpus=${*:-$(nvidia-smi --query-gpu=uuid --format=csv,noheader)}

# shellcheck disable=SC2046
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
for gpu in $gpus; do
    # Each worker sees one GPU, and the resource keeps it to one batch at a time.
    CUDA_VISIBLE_DEVICES=$gpu dask worker "$scheduler" \
        --nworkers 1 --nthreads 1 --resources GPU=1 --memory-limit 0 --no-dashboard --preload cstg.workers.cuda_watch &
done
wait
