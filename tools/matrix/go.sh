#!/bin/sh
# Releases of Go. From 1.21 on they come as modules, since conda-forge lags behind.
set -eu

matrix=${UNSPOOL_MATRIX:-/opt/unspool-matrix}
for release in 1.18 1.20; do
	"$(dirname "$0")/install.sh" "go-$release" "go-nocgo=$release"
done
"$(dirname "$0")/install.sh" go-bootstrap 'go-nocgo>=1.21'
for release in 1.21.13 1.22.12 1.23.12 1.24.9 1.25.3 1.26.8 1.27.5; do
	prefix=$matrix/go-${release%.*}
	if [ ! -x "$prefix/bin/go" ]; then
		echo "installing Go $release in $prefix" >&2
		root=$(GOMODCACHE=$matrix/go-modules GOTOOLCHAIN=go$release \
			"$matrix/go-bootstrap/bin/go" env GOROOT)
		ln -sfn "$root" "$prefix"
	fi
done
