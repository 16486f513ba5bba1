#compdef unspool
# Completion of unspool for zsh, from `unspool completion zsh`.

# _unspool_value KIND [CHOICE...]
_unspool_value() {
	local -a expl pids labels names earlier
	local folder name
	if [[ $1 == (list|processes) ]]; then
		earlier=(${(s:,:)${(M)PREFIX##*,}})
		compset -P '*,'
	fi
	case $1 in
	text) _message -e values value ;;
	file) _files ;;
	folder) _files -/ ;;
	choice) _wanted values expl value compadd -- ${@:2} ;;
	list) _wanted values expl value compadd -qS , -- ${${@:2}:|earlier} ;;
	pid | processes)
		for folder in /proc/<->(N); do
			IFS= read -r name 2>/dev/null <$folder/comm || continue
			pids+=(${folder:t}) names+=("$name") labels+=("${folder:t} ${(V)name}")
		done
		local failed=1
		_wanted processes expl pid compadd -ld labels -a pids && failed=0
		[[ $1 == processes ]] && _wanted processes-names expl name compadd -a names && failed=0
		return failed
		;;
	esac
}

_unspool() {
	local -a subcommands specs
	local runs_command=0 dashes=${words[(i)--]}
	if ((CURRENT == 2)); then
		_unspool_table ''
		_arguments $specs '1:command:{_describe command subcommands}'
		return
	fi
	# This sets the variables above for that command.
	_unspool_table "$words[2]"
	if ((runs_command && dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
	else
		shift words
		((CURRENT--))
		_arguments -s -S $specs
	fi
}

# zsh runs this file as the function _unspool when it finds it in $fpath. A user may also source it.
_unspool_start() {
	if [[ $funcstack[2] == _unspool ]]; then
		_unspool "$@"
	else
		compdef _unspool unspool
	fi
}
