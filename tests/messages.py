"""Sends a test's own daemon messages that no client of ours would."""
import contextlib
import json
import socket
import struct

from harness import DEADLINE_S

MESSAGE_MAX_BYTES = 16 << 20


@contextlib.contextmanager
def connection(host):
    """Gives a function that sends a message and returns the next one to come. Of a message that is
    too big, it sends only the lengths."""
    def ask(body, attachment_bytes=0):
        text = body if isinstance(body, str) else json.dumps({"api": 1, **body})
        client.sendall(struct.pack("II", len(text), attachment_bytes))
        if len(text) + attachment_bytes <= MESSAGE_MAX_BYTES:
            client.sendall(text.encode() + bytes(attachment_bytes))
        return json.loads(answer.read(struct.unpack("II", answer.read(8))[0]))

    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as answer:
        client.settimeout(DEADLINE_S)
        client.connect(str(next(host.lab.path.glob("gpulot-*/*.sock"))))
        yield ask


def exchange(host, body, attachment_bytes=0):
    with connection(host) as ask:
        return ask(body, attachment_bytes)
