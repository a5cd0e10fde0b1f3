"""The Tab key, in real shells, with the installed scripts."""
import pytest

from installed import install, user_of
from terminal import Terminal

# Each has its prompt only once it is ready.
SHELLS = {
    "bash": ("bash --rcfile rc", ". /usr/share/bash-completion/bash_completion; PS1='ready> '"),
    "bash-alone": ("bash --rcfile rc",
                   ". $PREFIX/share/bash-completion/completions/gpulot; PS1='ready> '"),
    "zsh": ("zsh -d", "fpath+=($PREFIX/share/zsh/site-functions); autoload -U compinit; "
                      "compinit -u; bindkey -e; PS1='ready> '"),
    "fish": ("fish -C 'source rc'", "set fish_autosuggestion_enabled 0; "
                                    "function fish_prompt; printf 'ready> '; end"),
}

# What is typed, and what Tab adds.
LINES = [
    ("gpulot subm", "it"),
    ("gpulot run --same-m", "odel"),
    ("gpulot run --where 'memory > 1G' --time 02:30:00 --policy b", "inpack"),
    ("gpulot run --compute-mode=e", "xclusive_process"),
    ("gpulot daemon sto", "p"),
    ("gpulot release ", "2"),
    ("gpulot submit --each swe", "ep.txt"),
    ("gpulot submit --each=swe", "ep.txt"),
    ("gpulot run --gpus=2 -- printen", "v"),
    ("gpulot run -- cat swe", "ep.txt"),
    ("gpulot replay --depa", "rtures"),
    ("gpulot slu", "rm"),
    ("gpulot slurm ch", "eck"),
    ("gpulot slurm check --json swe", "ep.txt"),
    ("gpulot-kube sch", "eduler"),
]


class Shell(Terminal):
    def __init__(self, host, command):
        self.host, self.socket = host, host.lab.fresh("tmux")
        self.tmux("new-session", "-d", "-x", 120, "-y", 24, command)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(lab, shell):
    prefix = install(lab.fresh("prefix"))
    host = user_of(lab, prefix)
    # tmux runs as whoever runs the tests.
    host.uid = None
    host.env.update(PREFIX=str(prefix), XDG_DATA_DIRS=f"{prefix}/share:/usr/share")
    command, settings = SHELLS[shell]
    for name, text in {"rc": settings, ".zshrc": settings, "sweep.txt": ""}.items():
        (host.home / name).write_text(text)
    # Or fish would first read every man page on the machine.
    (host.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    host.await_state(host.submit("--gpus", "2", "--", "sleep", "600"), "running")
    host.call("hold", host.submit("--name", "a: name", "--", "true"))

    terminal = Shell(host, command)
    terminal.shows("ready>")
    for typed, added in LINES:
        terminal.press("-l", f"{typed}\t@")
        terminal.shows(f"ready> {typed}{added} @")
        terminal.press("C-u")
        terminal.shows(without=["@"])
