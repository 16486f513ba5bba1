#!/bin/sh
# The Ruby releases of `make matrix`, and rbspy to compare with.
set -eu

install=$(dirname "$0")/install.sh
for version in 3.1 3.2 3.3 3.4 4.0; do
	"$install" "ruby-$version" "ruby=$version"
done
"$install" rbspy rbspy
