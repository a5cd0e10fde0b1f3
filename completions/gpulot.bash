# shellcheck shell=bash
# Completion for bash. `gpulot __complete` says what may come next.

_gpulot() {
    local words=() starts=() i word glued=
    # bash splits words at = and :, as in --time=02:30:00.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] || ($glued && $word) ]]; then
            words[-1]+=$word
        else
            words+=("$word")
            starts+=("$i")
        fi
        [[ $word == [=:] ]] && glued=yes || glued=
    done

    # It replaces only what follows the last such split.
    local kept=${words[-1]%"${words[-1]##*[=:]}"} line
    COMPREPLY=()
    while IFS=$'\t' read -r line _; do
        case $line in
        :files) compopt -o default ;;
        :command*)
            i=${starts[${line#* }]}
            if declare -F _command_offset >/dev/null; then
                _command_offset "$i"
            elif ((i == COMP_CWORD)); then
                mapfile -t COMPREPLY < <(compgen -c -- "${words[-1]}")
                compopt -o default
            else
                compopt -o default
            fi
            ;;
        *) COMPREPLY+=("${line#"$kept"}") ;;
        esac
    done < <(command gpulot __complete "${words[@]}" 2>/dev/null)
}

complete -F _gpulot gpulot gpulotd gpulot-kube gpulot-nomad
