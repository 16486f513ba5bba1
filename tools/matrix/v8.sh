#!/bin/sh
# The Node.js releases of `make matrix`.
set -eu

for version in 18 22 24 25 26; do
	"$(dirname "$0")/install.sh" "node-$version" "nodejs=$version"
done
