"""A real terminal for tests: a tmux server of their own."""
import shlex
import subprocess
import unicodedata

from harness import DEADLINE_S, until


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


class Terminal:
    """Runs gpulot with `words` in one pane, and then says how it exited."""

    def __init__(self, host, *words, columns=80, rows=24, env=None, then="true"):
        self.host, self.socket = host, host.lab.fresh("tmux")
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        command = shlex.join(["env", *settings, "gpulot", *words])
        self.tmux("new-session", "-d", "-x", columns, "-y", rows,
                  f"{command}; echo exited $?; {then}; exec sleep 600")

    def tmux(self, *words):
        return subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, words)],
            env={**self.host.env, "LANG": "C.UTF-8", "SHELL": "/bin/sh"}, cwd=self.host.home,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, encoding="utf-8", check=True,
            timeout=DEADLINE_S, user=self.host.uid, group=self.host.uid).stdout

    def screen(self, *flags):
        """With -e, it has its colours' codes; with -J, lines that overflowed are joined again."""
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, *texts, without=()):
        """Waits until the screen has all of `texts`, and returns it."""
        seen = ""

        def ready():
            nonlocal seen
            seen = self.screen()
            return all(text in seen for text in texts) and not any(text in seen for text in without)
        try:
            until(ready)
        except AssertionError:
            raise AssertionError(f"wanted {texts} without {without} on\n{seen}") from None
        return seen

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)
