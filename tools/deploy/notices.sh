#!/bin/sh
# Print the licences of all that is in the static build, given the linker's map of it. A cross
# build also gives the folder in which its libraries were unpacked.
set -eu

if [ $# != 1 ] && [ $# != 2 ]; then
	echo "usage: $0 MAP [SYSROOT]" >&2
	exit 2
fi

# notices ROOT FILE...: of the packages under ROOT that own these files.
notices() {
	root=$1
	shift
	[ $# != 0 ] || return 0
	owners=$(dpkg-query --admindir="$root/var/lib/dpkg" --search "$@")
	for package in $(echo "$owners" | sed 's/: .*//' | sort -u); do
		dpkg-query --admindir="$root/var/lib/dpkg" -W -f \
			'\n==== ${Package}, from the Debian source ${source:Package} ${source:Version}\n' "$package"
		cat "$root/usr/share/doc/${package%:*}/copyright"
	done
}

# The archives that gave a member.
archives=$(grep -oE '^/[^ (]+\.a\(' "$1" | tr -d '(' | sort -u | xargs realpath)
sysroot=$(realpath -m "${2:-/none}")

echo "==== unspool"
cat "$(dirname "$0")/../../LICENSE"
# The last two files are the data that is built in.
# shellcheck disable=SC2046 # one word a file
notices "" $(echo "$archives" | grep -vF "$sysroot/") /usr/lib/locale/C.utf8/LC_CTYPE /lib/terminfo/x/xterm
# shellcheck disable=SC2046
notices "$sysroot" $(echo "$archives" | sed -n "s|^$sysroot/|/|p")
# Debian's copyright files refer to these.
for licence in Apache-2.0 GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3; do
	printf '\n==== /usr/share/common-licenses/%s\n' $licence
	cat /usr/share/common-licenses/$licence
done
