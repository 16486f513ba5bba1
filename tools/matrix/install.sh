#!/bin/sh
# Install one runtime version from conda-forge for `make matrix`, unless it is there already.
#
#   tools/matrix/install.sh jdk-21 openjdk=21
set -eu

if [ $# -lt 2 ]; then
	echo "usage: $0 NAME-VERSION CONDA-SPEC..." >&2
	exit 2
fi
prefix=${UNSPOOL_MATRIX:-/opt/unspool-matrix}/$1
shift

# The history gets its entry last, so an interrupted installation is made again.
if grep -qs '^+' "$prefix/conda-meta/history"; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "$0: micromamba is needed to install $*" >&2
	exit 1
fi
echo "installing $* in $prefix" >&2
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
