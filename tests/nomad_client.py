"""Talks to gpulot-nomad as Nomad does, through gRPC's own library."""
import functools
import os
import subprocess
import tempfile

import msgpack
from google.protobuf import descriptor_pb2, message_factory

from harness import DEADLINE_S, ROOT

# The tests fork while channels are open, but only to exec.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
import grpc  # noqa: E402

COOKIE = "e4327c2e01eabfd75a8a67adb114fb34a757d57eee7728d857a8cec6e91a7255"
BASE = "/hashicorp.nomad.plugins.base.proto.BasePlugin/"
DEVICE = "/hashicorp.nomad.plugins.device.DevicePlugin/"


@functools.cache
def messages():
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(["protoc-c", f"--descriptor_set_out={out.name}", "nomad.proto"],
                       cwd=ROOT / "src" / "nomad", check=True)
        return message_factory.GetMessages(
            descriptor_pb2.FileDescriptorSet.FromString(out.read()).file)


def message(name):
    return messages()[f"nomad.{name}"]


def groups(fingerprint):
    """{"nvidia/gpu/NAME": [ids]}"""
    return {f"{group.vendor}/{group.type}/{group.name}": [device.id for device in group.devices]
            for group in fingerprint.groups}


def sick(fingerprint):
    """{id: reason} of the unhealthy devices."""
    return {device.id: device.health_reason
            for group in fingerprint.groups for device in group.devices if not device.healthy}


class Plugin:
    """One run of the plugin on a host of the harness, past its handshake."""

    def __init__(self, host, env=None):
        self.log_file = host.lab.fresh("log")
        with self.log_file.open("w") as log:
            self.process = host.start(program="gpulot-nomad", stderr=log, env={
                "NOMAD_PLUGIN_MAGIC_COOKIE": COOKIE, "TMPDIR": str(host.lab.path), **(env or {})})
        greeting = self.process.stdout.readline().strip().split("|")
        assert greeting[:3] + greeting[4:] == ["1", "2", "unix", "grpc"], self.log()
        self.socket_path = greeting[3]
        self.channel = grpc.insecure_channel(f"unix:{self.socket_path}")
        host.lab.undo.append(self.channel.close)
        self.fingerprints = self.latest = None

    def log(self):
        return self.log_file.read_text()

    def call(self, path, request=b""):
        return self.channel.unary_unary(path)(request, timeout=DEADLINE_S)

    def stream(self, path, reply, request=b""):
        method = self.channel.unary_stream(path, response_deserializer=message(reply).FromString)
        return method(request, timeout=2 * DEADLINE_S)

    def configure(self, **config):
        packed = msgpack.packb({"fingerprint_period": "100ms", **config})
        self.call(BASE + "SetConfig", message("Config")(msgpack=packed).SerializeToString())
        return self

    def fingerprint(self, condition=lambda fingerprint: True):
        """The fingerprint in force, or else the next, that meets the condition."""
        if self.fingerprints is None:
            self.fingerprints = self.stream(DEVICE + "Fingerprint", "Fingerprint")
        while self.latest is None or not condition(self.latest):
            self.latest = next(self.fingerprints)
        return self.latest

    def stats(self, interval_ms=100):
        interval = {"seconds": interval_ms // 1000, "nanos": interval_ms % 1000 * 10**6}
        request = message("StatsRequest")(interval=interval)
        return self.stream(DEVICE + "Stats", "Stats", request.SerializeToString())

    def reservation(self, *ids):
        request = message("ReserveRequest")(ids=ids).SerializeToString()
        return message("Reservation").FromString(self.call(DEVICE + "Reserve", request)).task

    def reserve(self, *ids):
        """The task's environment."""
        return dict(self.reservation(*ids).environment)

    def shut_down(self):
        self.call("/plugin.GRPCController/Shutdown")
        assert self.process.wait(DEADLINE_S) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()


def refusal(action, *args, **more):
    """The words with which the plugin fails a call."""
    try:
        action(*args, **more)
    except grpc.RpcError as failure:
        assert failure.code() not in (grpc.StatusCode.UNAVAILABLE,
                                      grpc.StatusCode.DEADLINE_EXCEEDED), failure
        return failure.details()
    raise AssertionError("the call succeeded")
