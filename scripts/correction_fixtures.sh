#!/bin/bash
# Writes the shards and checkpoints of tests/fixtures/corrections, with the program of version 0.1.
# Usage: scripts/correction_fixtures.sh PROGRAM
set -eu
program=$(realpath "$1")
cd "$(dirname "$0")/../tests/fixtures/corrections"

write() {
    local name=$1 sweep=("$program" sweep ../network-v1.json "${@:2}")
    for shard in 0 1; do
        "${sweep[@]}" --backend cpu --shard $shard/2 --report "$name-$shard.json"
    done
    # The reference engine is slow enough to be stopped part of the way.
    rm -f "$name.checkpoint"
    "${sweep[@]}" --backend reference --every-point --threads 1 --time-limit 0.1 \
        --checkpoint "$name.checkpoint" || [ $? = 75 ]
    rm "$name.checkpoint.lock"
}

write real --property real.vnnlib
write typed --property typed.vnnlib
write bias --format fp16+acc=bf16+order=bias-first --domain 0.5:1
