#!/bin/sh
# Print the licences of all that is in the static build, given the linker's map of it.
set -eu

if [ $# != 1 ]; then
	echo "usage: $0 MAP" >&2
	exit 2
fi

# The system's archives that gave a member, and the data that is built in.
files="$(grep -oE '^/[^ (]+\.a\(' "$1" | tr -d '(' | sort -u | xargs realpath)
/usr/lib/locale/C.utf8/LC_CTYPE /lib/terminfo/x/xterm"
# shellcheck disable=SC2086 # one word a file
owners=$(dpkg-query --search $files)
packages=$(echo "$owners" | sed 's/: .*//' | sort -u)

echo "==== unspool"
cat "$(dirname "$0")/../../LICENSE"
for package in $packages; do
	dpkg-query -W -f '\n==== ${Package}, from the Debian source ${source:Package} ${source:Version}\n' "$package"
	cat "/usr/share/doc/${package%:*}/copyright"
done
# Debian's copyright files refer to these.
for licence in Apache-2.0 GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3; do
	printf '\n==== /usr/share/common-licenses/%s\n' $licence
	cat /usr/share/common-licenses/$licence
done
