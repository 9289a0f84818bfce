# shellcheck shell=bash
# Completion for quern and quern-lua. Commands, options and choices are read from --help.
_quern() {
    local program=${COMP_WORDS[0]/#\~/$HOME} line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* } command=${COMP_WORDS[1]} help=(--help) words=''
    [[ $program == *quern-lua ]] || help=("$command" --help)
    if [[ $program != *quern-lua && $command == gc ]] && ((COMP_CWORD > 2)); then
        help=(gc "${COMP_WORDS[2]}" --help)
    fi

    if [[ $program != *quern-lua && $COMP_CWORD == 1 ]]; then
        words=$("$program" --help | sed -nE 's/^  ([a-z]+) +[A-Z].*/\1/p')
    elif [[ $word == --*=* ]]; then
        words=$("$program" "${help[@]}" 2>/dev/null | grep -F -- " ${word%%=*}=" |
            sed -nE 's/^ +(-., )?--[a-z-]+=([a-z-]+(\|[a-z-]+)+).*/\2/p' | tr '|' ' ')
        word=${word#*=}
    elif [[ $word == -* ]]; then
        words=$("$program" "${help[@]}" 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z-]+=?).*/\2/p')
    elif [[ $command =~ ^(top|control)$ && $COMP_CWORD == 2 ]]; then
        words=$(find /proc/[0-9]*/fd -lname '/memfd:quern-live-*' 2>/dev/null | cut -d/ -f3)
    elif [[ $command == control && $COMP_CWORD == 3 ]]; then
        words='dump zero on off status'
    elif [[ $command == gc && $COMP_CWORD == 2 ]]; then
        words='replay bench breaking-point compare'
    fi

    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -o default -F _quern quern quern-lua
