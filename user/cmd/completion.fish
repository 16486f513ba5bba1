# Completion of unspool for fish, from `unspool completion fish`.

function __unspool_at_start
    test (count (commandline -opc)) = 1
end

# Whether the cursor is among the options of this command.
function __unspool_in --argument-names command
    set -l words (commandline -opc)
    test "$words[2]" = $command; and not contains -- -- $words
end

function __unspool_after_dashes --argument-names command
    set -l words (commandline -opc)
    test "$words[2]" = $command; and contains -- -- $words
end

# Completes the command line that follows `--`.
function __unspool_command
    set -l words (commandline -opc)
    set -e words[1..(contains --index -- -- $words)]
    set -l line (string escape -- $words) (commandline -ct)
    complete --do-complete="$line"
end

function __unspool_processes --argument-names kind
    for folder in /proc/*
        string match -qr '^/proc/\d+$' $folder; and test -r $folder/comm; or continue
        read -l name <$folder/comm; or continue
        string match -qr '[[:cntrl:]]' -- $name; and set name '?'
        printf '%s\t%s\n' (string replace /proc/ '' $folder) $name
        test $kind = pid -o "$name" = '?'; or printf '%s\tprocess\n' $name
    end 2>/dev/null
end

# __unspool_value KIND [CHOICE...]
function __unspool_value --argument-names kind
    set -l typed (commandline -ct | string replace -r -- '^(--[\w-]+=|-\w)' '')
    set -l earlier (string replace -r -- '[^,]*$' '' "$typed")
    switch $kind
        case folder
            __fish_complete_directories "$typed" ''
        case choice
            printf '%s\n' $argv[2..]
        case list
            for choice in $argv[2..]
                contains -- $choice (string split -- , "$earlier"); or echo "$earlier$choice"
            end
        case pid
            __unspool_processes pid
        case processes
            printf '%s\n' "$earlier"(__unspool_processes processes)
    end
end
