#!/bin/sh
# Profile the demo program, in a guest if nothing can be sampled here: tools/demo.sh BUILD JDK
set -eu

unspool=$1/unspool
classes=$1/workloads/hotspot

if [ -z "${UNSPOOL_GUEST:-}" ] && ! "$unspool" doctor >/dev/null 2>&1; then
	echo "unspool cannot sample here, so the demo runs in a QEMU guest" >&2
	tools/deps.sh tools/packages/guest.txt
	exec vmtests/guest.py -- "$0" "$@"
fi

data=$(mktemp -d)
trap 'rm -r "$data"' EXIT
seconds=${UNSPOOL_GUEST:+20}
set -- "$2/bin/java" -cp "$classes" -Djava.library.path="$classes" Demo "${seconds:-4}"
echo "\$ unspool record -- $*"
"$unspool" record -o "$data/demo.data" -- "$@"

# Prints the hottest of the stacks that match, a frame a line.
show() {
	printf '\n%s\n' "$1"
	grep -E "$2" "$data/demo.folded" | awk '{ print $NF, $0 }' | sort -rn | head -n 1 |
		sed -E 's/^[0-9]+ //; s/ [0-9]+$//' | tr ';' '\n' | sed 's/^/    /'
}

"$unspool" report "$data/demo.data" --format folded --kinds --lines -o "$data/demo.folded"
echo
echo "Whole stacks, from the root: _[0] interpreted, _[1] C1, _[j] C2, _[i] inlined, _[k] kernel"
show "Java calls C, and libc calls Java again:" 'Demo\.sortInC.*Demo\.compare'
if grep -qF '_[k]' "$data/demo.folded"; then
	show "Java calls C, which calls the kernel:" 'Demo\.fillInC.*_\[k\]'
else
	printf '\nAs root, the demo also shows a stack that goes on into the kernel.\n'
fi
