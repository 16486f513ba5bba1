#!/bin/bash
# Check the format and run the linters: on the given files, or else on all of them.
#
#   tools/lint.sh [--fix] [FILE...]
set -euo pipefail

RUFF_VERSION=0.17.8 # pinned, since each release formats a little differently

fix=
if [ "${1:-}" = --fix ]; then
	fix=1
	shift
fi
root=$(realpath "$(dirname "$0")/..")
paths=()
[ $# = 0 ] || mapfile -t paths < <(realpath --relative-to="$root" "$@")
cd "$root"
files=()
while read -r file; do
	[ ! -f "$file" ] || files+=("$file")
done < <(git ls-files --cached --others --exclude-standard -- "${paths[@]}")

failed=0

# check PATTERN COMMAND...: run the command on the files whose path matches, if there are any.
check() {
	local file selected=()
	for file in "${files[@]}"; do
		[[ ! $file =~ $1 ]] || selected+=("$file")
	done
	[ ${#selected[@]} = 0 ] || "${@:2}" "${selected[@]}" || failed=1
}

# shellcheck disable=SC2317 # called through check()
ruff() {
	local home=${XDG_CACHE_HOME:-$HOME/.cache}/unspool/ruff-$RUFF_VERSION
	# Debian 12 has no package of it.
	[ -x "$home/bin/ruff" ] || /usr/bin/python3 -m pip install --quiet --upgrade \
		--root-user-action=ignore --target "$home" "ruff==$RUFF_VERSION" || return
	"$home/bin/ruff" --quiet "$@"
}

# tidy host|bpf|toy FILE...: a file is read for the architecture that its path names, or for x86-64.
# shellcheck disable=SC2317 # called through check()
tidy() {
	local arch file own flags selected status=0
	for arch in x86_64 arm64; do
		selected=()
		for file in "${@:2}"; do
			[[ $file == *arm64* ]] && own=arm64 || own=x86_64
			[ "$own" != "$arch" ] || selected+=("$file")
		done
		[ ${#selected[@]} != 0 ] || continue
		mapfile -t flags < <(make -s ARCH="$arch" "tidy-flags-$1")
		printf '%s\n' "${selected[@]}" |
			xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- "${flags[@]}" -fno-caret-diagnostics ||
			status=1
	done
	return "$status"
}

if [ "$fix" ]; then
	check '\.(c|h|cc)$' clang-format -i
	check '\.py$' ruff check --fix-only
	check '\.py$' ruff format
fi
check '\.(c|h|cc)$' clang-format --dry-run --Werror
check '\.[ch]$' tools/check_layers.py
check '^(user|bpf/unwind|tests/(unit|replay|fuzz))/.*\.c$' tidy host
check '^bpf/(copy/|dispatch/|hooks/|peek/)?[^/]*\.c$' tidy bpf
check '^tests/toy_runtime/.*/.*\.c$' tidy toy
check '\.(ba)?sh$|^\.ci/(run|steps/[^.]*)$' shellcheck --external-sources --exclude=SC2013
check '\.py$' ruff check
check '\.py$' ruff format --diff
check '^(tools|vmtests)/.*\.py$|^tests/live/(harness|stacks|conftest)\.py$' \
	/usr/bin/python3 -m mypy --no-error-summary
exit $failed
