#!/usr/bin/env bash
# Builds everyfloat for VNN-COMP, after installing Rust if the machine has none.
set -euo pipefail
[[ $# == 1 && $1 == v1 ]] || { echo "usage: $0 v1" >&2; exit 2; }
cd "$(dirname "$0")/.."

PATH=$PATH:$HOME/.cargo/bin
if ! command -v cargo >/dev/null; then
    as_root=$([[ $EUID == 0 ]] || echo sudo)
    $as_root apt-get update
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y rustup gcc libc6-dev
    rustup default stable
fi
cargo build --locked --release --target-dir target
target/release/everyfloat --version
