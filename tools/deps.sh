#!/bin/sh
# Installs those Debian packages of the given lists that are missing. It starts and enables no
# service: the packages' scripts find the programs of tools/no_services/ first.
set -eu

missing=
for package in $(sed 's/#.*//' "$@" | sort -u); do
	status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) || status=
	[ "$status" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing" >&2
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get -qq -o DPkg::Lock::Timeout=600 update
path=$(realpath "$(dirname "$0")/no_services"):/usr/sbin:/usr/bin:/sbin:/bin
# shellcheck disable=SC2086 # one word a package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
	-o DPkg::Path="$path" install -y --no-install-recommends $missing
