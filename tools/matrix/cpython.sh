#!/bin/sh
# The CPython releases of `make matrix`, greenlets, PyInstaller, and py-spy to compare with.
set -eu

install=$(dirname "$0")/install.sh
for version in 3.9 3.10 3.11 3.12 3.13 3.14 3.15; do
	"$install" "python-$version" "python=$version"
done
# These are for the arm64 guest.
if [ "$(uname -m)" = x86_64 ]; then
	for version in 3.9 3.12 3.14; do
		"$install" "arm64/python-$version" --platform linux-aarch64 --no-pyc "python=$version"
	done
fi
for version in 3.13 3.14; do
	"$install" "python-${version}t" "python=$version=*_cp*t"
done
for version in 3.9 3.10 3.12 3.13 3.14; do
	"$install" "greenlet-$version" "python=$version" greenlet
done
"$install" greenlet-3.14t "python=3.14=*_cp*t" greenlet
for version in 0.4 1.1 2.0; do
	"$install" "greenlet-$version" python=3.9 pip
	"${UNSPOOL_MATRIX:-/opt/unspool-matrix}/greenlet-$version/bin/python3" -m pip install --quiet \
		--root-user-action ignore --only-binary :all: "greenlet==$version.*"
done
"$install" pyinstaller python=3.12 pyinstaller
"$install" py-spy py-spy
