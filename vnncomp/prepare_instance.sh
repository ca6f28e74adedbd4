#!/usr/bin/env bash
# everyfloat reads an instance as it is, so this only makes sure that the program was built.
set -euo pipefail
[[ $# == 4 && $1 == v1 ]] || { echo "usage: $0 v1 CATEGORY ONNX VNNLIB" >&2; exit 2; }

program=$(dirname "$0")/../target/release/everyfloat
[[ -x $program ]] || { echo "$program is missing; run install_tool.sh v1 first" >&2; exit 1; }
