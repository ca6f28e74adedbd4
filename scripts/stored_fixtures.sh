#!/bin/bash
# Writes the checkpoints of versions 2 and 3, the plans, and the shards with two seals, with the program
# of commit 1c9ae07. tests/it/stored.rs has the same commands.
# Usage: scripts/stored_fixtures.sh PROGRAM
set -eu
program=$(realpath "$1")
cd "$(dirname "$0")/../tests/fixtures"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

sweep=(sweep network-v1.json --domain 0.5:1 --layer "0=fp16+acc=fp32" --target 'x*y')
prove=(prove network-v1.json --domain 0.5:1 --target 'x*y' --eps 1 --every-point)
worst=(worst network-v1.json --domain 0.5:1 --target 'x*y' --every-point --gap 0)

# The reference engine is slow enough to be stopped part of the way.
stop() {
    rm -f "$1"
    "$program" "${@:2}" --backend reference --threads 1 --time-limit 0.2 --checkpoint "$1" || [ $? = 75 ]
    rm "$1.lock"
}
stop checkpoint-v2.json "${sweep[@]}" --every-point
stop checkpoint-v3-prove.json "${prove[@]}"
stop checkpoint-v3-worst.json "${worst[@]}"

for shard in 0 1; do
    "$program" sweep network-v1.json --property corrections/real.vnnlib --backend cpu \
        --shard $shard/2 --report "shard-$shard-two-seals.json"
done

# These stand in for Slurm.
printf '#!/bin/sh\n' >"$scratch/squeue"
printf '#!/bin/sh\necho 7\n' >"$scratch/sbatch"
chmod +x "$scratch"/s*
plan() {
    PATH="$scratch:$PATH" "$program" submit --dir "$scratch/$1" --shards 2 -- "${@:2}"
    sed "s|\"$PWD\"|\".\"|" "$scratch/$1/plan.json" >"plan-$1.json"
}
plan v1 "${sweep[@]}"
plan v2 "${prove[@]}"
