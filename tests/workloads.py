"""Commands for tests to run as jobs."""
import os
import select
import time

from harness import DEADLINE_S, until


class Gate:
    """A job that reports that it has started, and runs until it is opened."""

    def __init__(self, lab, before="", after="", code=0):
        self.path = lab.fresh("gate")
        self.fifo = self.path.with_suffix(".fifo")
        os.mkfifo(self.fifo)
        self.fifo.chmod(0o666)
        self.fd = os.open(self.fifo, os.O_RDWR)
        lab.undo.append(lambda: os.close(self.fd))
        script = (f'{before}\necho "$$ $PPID $GPULOT_GPUS" >> "$0"\n'
                  f'until read -r _ < "$0.fifo"; do :; done\n{after}\nexit {code}')
        self.command = ["--", "sh", "-c", script, str(self.path)]

    def starts(self):
        """One (pid, supervisor's pid, UUIDs) for each time that it has started."""
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        return [(int(pid), int(parent), [uuid for uuid in uuids.split(",") if uuid])
                for pid, parent, uuids in (line.split(" ") for line in lines)]

    def started(self, count=1):
        until(lambda: len(self.starts()) >= count, f"start {count} of {self.path}")
        self.pid, self.supervisor, self.uuids = self.starts()[count - 1]
        return self

    def open(self, count=1):
        os.write(self.fd, b"\n" * count)


def occupy(host, *flags, **options):
    """Submits a job that runs until its gate is opened, and waits for it to start."""
    gate = Gate(host.lab, **options)
    gate.id = host.submit(*flags, *gate.command)
    return gate.started()


def enqueue(host, *flags, **options):
    """As `occupy`, without waiting."""
    gate = Gate(host.lab, **options)
    gate.id = host.submit(*flags, *gate.command)
    return gate


def stubborn_child(path):
    """Shell text that leaves a child in a session of its own, deaf to TERM. It writes its pid."""
    return (f"setsid sh -c 'trap \"\" TERM; echo $$ > {path}; exec sleep 600' >/dev/null 2>&1 &\n"
            f"until [ -s {path} ]; do sleep 0.01; done")


def read_until(fd, text):
    """Reads from a pipe or terminal until `text` has come, and returns all that did."""
    fd = fd if isinstance(fd, int) else fd.fileno()
    seen, deadline = b"", time.monotonic() + DEADLINE_S
    while text.encode() not in seen:
        ready = select.select([fd], [], [], max(0, deadline - time.monotonic()))[0]
        more = os.read(fd, 1) if ready else b""
        assert more, f"{text!r} did not come after {seen!r}"
        seen += more
    return seen.decode(errors="replace")


def exclusive_use(folder):
    """Shell text that holds each of its cards by a lock which ends with its processes, and notes
    any card that it finds held."""
    return (f'fd=3; for card in $(echo "$GPULOT_GPUS" | tr , " "); do '
            f'eval "exec $fd>> {folder}/$card"; '
            f'flock -n $fd || echo "$card" >> {folder}/clashes; fd=$((fd + 1)); done')
