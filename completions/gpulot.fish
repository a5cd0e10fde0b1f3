# Completion for fish. `gpulot __complete` says what may come next.

function __gpulot_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l lines (command gpulot __complete $words "$typed" 2>/dev/null)
    switch "$lines[1]"
        case :files
            set -l flag (string match -r -- '^--[^=]*=' "$typed")
            printf '%s\n' "$flag"(__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$typed"))
        case ':command *'
            set -l skipped (string split ' ' -- $lines[1])[2]
            set -e words[1..$skipped]
            complete -C (string join ' ' -- (string escape -- $words) "$typed")
        case '*'
            string join \n -- $lines
    end
end

for program in gpulot gpulotd gpulot-kube gpulot-nomad
    complete -c $program -e
    complete -c $program -f -a '(__gpulot_complete)'
end
