# Completion of unspool for bash, from `unspool completion bash`.
# shellcheck shell=bash

# _unspool_offer TYPED WORD...: offer each word that begins with what was typed. The words may be
# names that other users chose, so they are quoted, and never go through `compgen -W`, which
# would run a $(...) in them.
_unspool_offer() {
	local word
	for word in "${@:2}"; do
		printf -v word %q "$word"
		word=${word//\\,/,}
		[[ $word != "$1"* ]] || COMPREPLY+=("$word")
	done
}

# The same for the last item of a list with commas.
_unspool_offer_item() {
	local earlier=${1%"${1##*,}"} word items=()
	for word in "${@:2}"; do
		[[ ,$earlier == *,"$word",* ]] || items+=("$earlier$word")
	done
	_unspool_offer "$1" "${items[@]}"
}

# _unspool_value TYPED KIND [CHOICE...]
_unspool_value() {
	local pids=(/proc/[0-9]*) names=() name folder
	case $2 in
	file) compopt -o default 2>/dev/null ;;
	folder) compopt -o dirnames 2>/dev/null ;;
	choice) _unspool_offer "$1" "${@:3}" ;;
	list) _unspool_offer_item "$1" "${@:3}" ;;
	pid) _unspool_offer "$1" "${pids[@]#/proc/}" ;;
	processes)
		for folder in "${pids[@]}"; do
			IFS= read -r name 2>/dev/null <"$folder/comm" && names+=("$name")
		done
		_unspool_offer_item "$1" "${pids[@]#/proc/}" "${names[@]}"
		;;
	esac
}

# _unspool_command INDEX TYPED: complete the command line that begins at that word.
_unspool_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	else
		((COMP_CWORD > $1)) || mapfile -t COMPREPLY < <(compgen -c -- "$2")
		compopt -o default 2>/dev/null
	fi
}

_unspool() {
	local typed=${2-${COMP_WORDS[COMP_CWORD]}} before=${COMP_WORDS[COMP_CWORD - 1]}
	local command=${COMP_WORDS[1]} value=text flags='' runs_command=0 index words
	COMPREPLY=()
	((COMP_CWORD > 1)) || command=
	# bash splits --flag=value into three words.
	[[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
	# This sets the three variables for that command, after that word.
	_unspool_table "$command" "$before"
	for ((index = 2; index < COMP_CWORD; index++)); do
		[[ ${COMP_WORDS[index]} == -- ]] || continue
		if ((runs_command)); then
			_unspool_command $((index + 1)) "$typed"
			return
		fi
		flags=
	done
	[[ $typed != -* || ! $flags ]] || value="choice $flags"
	IFS=' ' read -ra words <<<"$value"
	_unspool_value "$typed" "${words[@]}"
	return 0
}

complete -F _unspool unspool
