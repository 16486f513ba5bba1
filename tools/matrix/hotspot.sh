#!/bin/sh
# The JDKs of `make matrix`, or only those that are named. Debian's package is the JDK 17.
set -eu

[ $# -gt 0 ] || set -- 8 11 21 22 23 24 25
for version; do
	"$(dirname "$0")/install.sh" "jdk-$version" "openjdk=$version"
done
