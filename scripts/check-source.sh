#!/usr/bin/env bash
# Checks types and the order of imports. Neither tool can follow setuptools' package-dir mapping,
# so they get a copy of the sources in the installed layout.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$PWD
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cp -R polyrec "$tree"
cp -R core index ingest pipeline service training "$tree/polyrec"
cd "$tree"
PYTHONPATH=$tree lint-imports --config "$project/pyproject.toml" --no-cache
mypy --config-file "$project/pyproject.toml" --cache-dir "$project/.mypy_cache" -p polyrec
