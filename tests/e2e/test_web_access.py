"""Whom `gpulot web` answers, what it shows them, and what they can take of it."""
import contextlib
import json
import os
import re
import socket

import pytest

from clusters import frozen
from harness import DEADLINE_S, ROOT, cards, until
from system_daemon import Machine
from web_api import OPERATIONS, PREFIX
from workloads import occupy

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs several users")


def connect(web, request=b""):
    client = socket.socket()
    web.host.lab.undo.append(client.close)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(DEADLINE_S)
    client.connect((web.address, web.port))
    client.sendall(request)
    return client


def request_for(web, path):
    return f"GET {PREFIX}/{path}?token={web.token} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def test_it_prints_one_address_with_a_new_token(lab, serve):
    host = lab.host(cards(1))
    one, two = serve(host), serve(host)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}", one.url)
    assert one.token != two.token
    assert serve(host, "--public", "--address", "127.0.0.2").url.startswith("http://127.0.0.2:")
    assert "Address already in use" in host.call("web", "--port", one.port, status=1).stderr
    for flags in (["--port", "65536"], ["--allow-host", "https://gpus.example"]):
        assert flags[0] in host.call("web", *flags, status=2).stderr
    assert serve(host, port=None).port != serve(host, port=None).port


def test_every_endpoint_needs_the_token(lab, serve):
    host = lab.host(cards(1))
    job = host.submit("--hold", "--", "true")
    web = serve(host)
    for method, path in OPERATIONS:
        reply = web.call(method, path[1:].format(id=job), 401, {"Authorization": None})
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert host.state(job) == "held"
    for wrong in (web.token[:-1], web.token + "0", web.token[:-1] + "x", "x" + web.token[1:], ""):
        web.get(f"server?token={wrong}", status=401, headers={"Authorization": None})
        web.get("server", status=401, headers={"Authorization": f"Bearer {wrong}"})
    web.get(f"server?token={web.token}", headers={"Authorization": None})
    web.get("server", headers={"Authorization": f"bearer {web.token}"})


@pytest.mark.parametrize("flags", [[], ["--public"]])
def test_host_and_origin_are_checked(lab, serve, flags):
    web = serve(lab.host(cards(1)), "--allow-host", "gpus.example,other.example", *flags)
    for host, origin, status in [
        ("localhost:8000", None, 200), ("[::1]:1", None, 200), ("192.0.2.1", None, 200),
        (socket.gethostname(), None, 200), ("GPUs.example", "https://gpus.example", 200),
        ("localhost:8000", "http://localhost:8000", 200), ("elsewhere.example", None, 403),
        ("localhost.elsewhere.example", None, 403), ("127.0.0.1.elsewhere.example:80", None, 403),
        ("localhost:8000", "http://localhost:8001", 403), ("localhost", "null", 403),
        ("localhost", "http://elsewhere.example", 403),
    ]:
        headers = {"Host": host, "Origin": origin}
        web.get("server", status=status, headers=headers)
        assert web.fetch("GET", "/", headers).status == status
    assert connect(web, b"GET / HTTP/1.0\r\n\r\n").makefile().readline().split()[1] == "400"


def test_the_page_is_served_under_a_strict_policy(lab, serve):
    web = serve(lab.host(cards(1)))
    for file in (ROOT / "src/web/page").iterdir():
        reply = web.fetch("GET", f"/{file.name}", {"Authorization": None})
        assert reply.body == file.read_bytes()
        assert reply.headers["Content-Type"] != "application/octet-stream"
    headers = web.fetch("GET", "/").headers
    policy = dict(rule.split(" ", 1) for rule in headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert headers["Referrer-Policy"] == "no-referrer"
    for target in ("/../CMakeLists.txt", "/%2e%2e/main.c", "/etc/passwd", "/api/v2/status"):
        assert json.loads(web.fetch("GET", target).body)["kind"] == "not_found"


def test_a_public_server_changes_nothing_and_shows_nothing_private(lab, serve):
    host = lab.host(cards(1))
    folder = host.home / "secret-folder"
    folder.mkdir()
    options = {"cwd": folder, "env": {"KEY": "secret-value"}}
    (folder / "lines").write_text("echo secret-line\n")
    for flags in (["--", "secret-program"], ["--", "./secret-program"], ["--each", "lines"],
                  ["--output", "secret-folder/none/out", "--", "true"],
                  ["--notify", "echo secret-notice", "--", "echo", "secret-argument"]):
        host.call("wait", host.submit("--name", "work", *flags, **options), status=None)
    host.submit("--hold", "--name", "work", "--grid", "log=a,b", "--", "secret", "{log}", **options)
    private, public = serve(host), serve(host, "--public")
    assert public.token == "" and public.get("server")["user"] is None
    for path in ["status", "jobs?all", "jobs/6/why", "overview",
                 *(f"jobs/{job}" for job in range(1, 7))]:
        assert b"secret" in private.call("GET", path).body, path
        assert b"secret" not in public.call("GET", path).body, path
    assert "secret" in str(private.events("?since=1h").until(id="6"))
    assert "secret" not in str(public.events("?since=1h").until(id="6"))
    assert public.get("jobs/6.1")["parameters"] == {"log": "a"}
    assert "public" in public.get("jobs/5/log", status=403)["error"]
    for action in ("cancel", "hold", "release", "requeue"):
        assert "public" in public.post(f"jobs/6/{action}", status=403)["error"]
    assert host.show(6)["members"] == {"held": 2}


def test_a_public_server_withholds_what_a_prolog_said_of_a_file(lab, serve):
    host = lab.host(cards(1), config="prolog: {command: 'ls /secret-folder'}")
    host.submit("--", "true")
    private, public = serve(host), serve(host, "--public")
    until(lambda: b"secret" in private.call("GET", "status").body, "the host to be drained")
    for path in ("status", "nodes", "overview", "jobs/1", "jobs/1/why"):
        assert b"secret" not in public.call("GET", path).body, path


@needs_root
def test_the_daemon_decides_what_each_user_may_do(lab, serve):
    machine = Machine(lab, cards(1))
    job = machine.one.submit("--hold", "--", "echo", "secret")
    other = serve(machine.two)
    assert other.get(f"jobs/{job}")["command"] is None
    assert "belongs to daemon" in other.get(f"jobs/{job}/log", status=403)["error"]
    assert "belongs to daemon" in other.post(f"jobs/{job}/cancel", status=403)["error"]
    assert serve(machine.root).get(f"jobs/{job}")["command"] == ["echo", "secret"]
    assert serve(machine.root, "--public").get(f"jobs/{job}") == machine.two.show(job)
    serve(machine.one).post(f"jobs/{job}/cancel")

    machine.root.call("daemon", "stop")
    machine.daemon.wait()
    assert "cannot be reached" in other.get("status", status=503)["error"]
    machine.start()
    assert other.get(f"jobs/{job}")["state"] == "cancelled"


def test_requests_and_connections_are_bounded(lab, serve):
    web = serve(lab.host(cards(1)))
    for request in (b"GET / HTTP/1.1\r\nX: " + b"x" * 17000 + b"\r\n\r\n", b"\0\xff\r\n\r\n",
                    b"POST /api/v1/jobs/1/cancel HTTP/1.1\r\nContent-Length: 2000\r\n\r\n"):
        assert connect(web, request).recv(10) == b"HTTP/1.1 4"
    stream = web.events()
    stream.next()
    stalled = [connect(web, b"GET /") for _ in range(450)]
    with contextlib.suppress(ConnectionResetError):
        assert stalled[0].recv(1) == b""
    assert web.get("status")["running"] == 0
    until(lambda: len(os.listdir(f"/proc/{web.process.pid}/fd")) < 400, "descriptors to be closed")
    web.host.call("run", "--", "true")
    assert stream.until(event="job_end"), "a stream is not displaced by those that stall"


def test_streams_and_waiting_requests_are_bounded(lab, serve):
    host = lab.host(cards(1))
    host.call("status")
    web = serve(host)

    def overflows(path, what):
        """Requests for a daemon that is suspended wait only for some seconds."""
        for _ in range(128):
            connect(web, request_for(web, path))
        web.get("server")
        return f"too many {what}" in web.get(path, status=503)["error"]
    with frozen(host.daemon_pid()):
        assert overflows("events", "streams")
        until(lambda: overflows("status", "requests"))
    until(lambda: web.call("GET", "status", status=None).status == 200)


def test_a_slow_client_holds_up_nobody(lab, serve):
    host = lab.host(cards(1))
    job = occupy(host, before="head -c 20000000 /dev/zero").id
    web = serve(host)
    slow = [connect(web, request_for(web, f"jobs/{job}/log")) for _ in range(2)]
    for client in slow:
        assert client.recv(12) == b"HTTP/1.1 200"
    assert web.call("GET", f"jobs/{job}/log", 206, {"Range": "bytes=-3"}).body == bytes(3)
    slow[0].close()
    assert web.get(f"jobs/{job}")["state"] == "running"
