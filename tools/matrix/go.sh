#!/bin/sh
# Releases of Go. They come as modules, since conda-forge lags behind.
set -eu

matrix=${UNSPOOL_MATRIX:-/opt/unspool-matrix}
"$(dirname "$0")/install.sh" go-bootstrap 'go-nocgo>=1.21'
for release in 1.22.12 1.26.8 1.27.5; do
	prefix=$matrix/go-${release%.*}
	if [ ! -x "$prefix/bin/go" ]; then
		echo "installing Go $release in $prefix" >&2
		root=$(GOMODCACHE=$matrix/go-modules GOTOOLCHAIN=go$release \
			"$matrix/go-bootstrap/bin/go" env GOROOT)
		ln -sfn "$root" "$prefix"
	fi
done
