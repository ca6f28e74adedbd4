#!/usr/bin/env bash
# Decides one instance of VNN-COMP in the network's own types, and writes the result file.
set -uo pipefail
[[ $# == 6 && $1 == v1 ]] || { echo "usage: $0 v1 CATEGORY ONNX VNNLIB RESULT SECONDS" >&2; exit 2; }
network=$3 property=$4 result=$5 seconds=$6

# An earlier instance's result must not stand if the program never starts.
echo error >"$result" || exit 2
"$(dirname "$0")/../target/release/everyfloat" prove \
    --property="$property" --vnncomp="$result" --time-limit="$seconds" -- "$network"

# The competition reads the file only after exit code 0, which every verdict and a time-out must give.
code=$?
case $code in
    0 | 1 | 3 | 75) exit 0 ;;
    *) echo error >"$result"; exit "$code" ;;
esac
