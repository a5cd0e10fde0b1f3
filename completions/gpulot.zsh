#compdef gpulot gpulotd gpulot-kube gpulot-nomad
# Completion for zsh. `gpulot __complete` says what may come next.

local -a lines
lines=(${(f)"$(command gpulot __complete "${(@Q)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})

case $lines[1] in
:files)
    compset -P 1 '--*='
    _files
    ;;
:command*)
    shift ${lines[1]#* } words
    ((CURRENT -= ${lines[1]#* }))
    _normal
    ;;
*)
    lines=(${${lines%$'\t'}/$'\t'/:})
    _describe gpulot lines
    ;;
esac
