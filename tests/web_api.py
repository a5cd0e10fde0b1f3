"""Runs `gpulot web`, and holds every reply that a test gets to the OpenAPI description."""
import collections
import http.client
import json
import re
import urllib.parse

import jsonschema

from harness import DEADLINE_S, ROOT

DESCRIPTION = json.loads((ROOT / "src/web/page/openapi.json").read_text())
PREFIX = DESCRIPTION["servers"][0]["url"]
# What a browser would like to obey, in a job's name or its log.
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;<b>"

Reply = collections.namedtuple("Reply", "status headers body")
Event = collections.namedtuple("Event", "id type data")


def resolved(part):
    """With references followed, and with no key allowed that the description does not name."""
    if isinstance(part, list):
        return [resolved(item) for item in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        _, _, kind, name = part["$ref"].split("/")
        return resolved(DESCRIPTION["components"][kind][name])
    closed = {"additionalProperties": False} if "properties" in part else {}
    return {**closed, **{key: resolved(value) for key, value in part.items()}}


OPERATIONS = {(method.upper(), path): resolved(operation)
              for path, methods in DESCRIPTION["paths"].items()
              for method, operation in methods.items()}


def validate(value, schema):
    jsonschema.Draft202012Validator(schema).validate(value)


def check_reply(method, path, reply):
    """What is not described must be an error."""
    template = re.sub(r"^/jobs/[^/]+", "/jobs/{id}", "/" + path.partition("?")[0])
    responses = OPERATIONS.get((method, template), {"responses": {}})["responses"]
    assert str(reply.status) in responses or reply.status >= 400, (method, path, reply)
    response = responses.get(str(reply.status)) or resolved({"$ref": "#/c/responses/Error"})
    media_type = reply.headers["Content-Type"].partition(";")[0]
    schema = response["content"][media_type]["schema"]
    validate(json.loads(reply.body) if media_type == "application/json" else reply.body.decode(
        errors="replace"), schema)


class Stream:
    """An open request for events."""

    def __init__(self, connection):
        self.connection, self.response = connection, connection.getresponse()
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["Content-Type"] == "text/event-stream"

    def next(self):
        fields = {}
        while (line := self.response.readline().decode()) != "\n":
            assert line, "the stream has ended"
            name, _, fields[name] = line.rstrip("\n").partition(": ")
        event = Event(fields.get("id"), fields.get("event", "message"), json.loads(fields["data"]))
        validate(event.data, EVENT_SCHEMAS[event.type])
        return event

    def until(self, **keys):
        """The events, less heartbeats, up to the first event or heartbeat that has these keys."""
        seen = []
        while True:
            event = self.next()
            found = keys.items() <= event.data.items()
            if found or event.type == "message":
                seen.append(event)
            if found:
                return seen


EVENT_SCHEMAS = {kind: resolved({"$ref": f"#/c/schemas/{name}"})
                 for kind, name in {"message": "Event", "daemon": "Heartbeat"}.items()}


class Web:
    def __init__(self, host, *flags, port=0):
        self.host = host
        self.process = host.start("web", *(() if port is None else ("--port", port)), *flags)
        self.url = self.process.stdout.readline().rstrip("\n")
        assert self.url, self.process.stderr.read()
        parts = urllib.parse.urlsplit(self.url)
        self.port, self.address = parts.port, parts.hostname
        self.token = parts.query.removeprefix("token=")

    def stop(self):
        """It must exit cleanly, having printed its one line. A sanitized one checks for leaks."""
        if self.process.returncode is None:
            self.process.terminate()
            out, err = self.process.communicate(timeout=DEADLINE_S)
            assert (self.process.returncode, out) == (0, ""), err

    def send(self, method, target, headers=None):
        """Returns the connection. In `headers`, None leaves one out."""
        connection = http.client.HTTPConnection(self.address, self.port, timeout=DEADLINE_S)
        self.host.lab.undo.append(connection.close)
        merged = {"Authorization": self.token and f"Bearer {self.token}", **(headers or {})}
        connection.request(method, target,
                           headers={name: value for name, value in merged.items() if value})
        return connection

    def fetch(self, method, target, headers=None):
        connection = self.send(method, target, headers)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def call(self, method, path, status=200, headers=None):
        """Checks the status unless `status` is None."""
        reply = self.fetch(method, f"{PREFIX}/{path}", headers)
        assert status in (None, reply.status), reply
        check_reply(method, path, reply)
        return reply

    def get(self, path, **options):
        return json.loads(self.call("GET", path, **options).body)

    def post(self, path, **options):
        return json.loads(self.call("POST", path, **options).body)

    def events(self, query="", last_id=None):
        return Stream(self.send("GET", f"{PREFIX}/events{query}", {"Last-Event-ID": last_id}))
