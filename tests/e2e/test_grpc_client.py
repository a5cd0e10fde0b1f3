"""Our gRPC client against a server made with gRPC's own library."""
import concurrent.futures
import os
import subprocess
import threading

import pytest

from harness import BUILD, DEADLINE_S

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
import grpc  # noqa: E402


def hold(request, context):
    ended = threading.Event()
    if context.add_callback(ended.set):
        ended.wait(DEADLINE_S)
    return request


METHODS = {
    "Same": grpc.unary_unary_rpc_method_handler(lambda request, context: request),
    "Thrice": grpc.unary_stream_rpc_method_handler(lambda request, context: iter([request] * 3)),
    "Double": grpc.unary_unary_rpc_method_handler(lambda request, context: request * 2),
    "Hold": grpc.unary_unary_rpc_method_handler(hold),
    "Refuse": grpc.unary_unary_rpc_method_handler(
        lambda request, context: context.abort(grpc.StatusCode.NOT_FOUND, "100% déjà vu")),
    "Deadline": grpc.unary_unary_rpc_method_handler(lambda request, context: context.abort(
        grpc.StatusCode.ABORTED, f"{round(context.time_remaining() / 3600)} hours")),
}


@pytest.fixture
def socket_path(lab):
    path = lab.fresh("socket")
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(2),
                         [grpc.method_handlers_generic_handler("echo", METHODS)])
    server.add_insecure_port(f"unix:{path}")
    server.start()
    yield path
    server.stop(None).wait()


@pytest.mark.parametrize("method, size, timeout_ms, kind, expected", [
    ("Same", 0, 0, "once", "reply 0\nstatus 0 \n"),
    ("Same", 3_000_000, 0, "once", "reply 3000000\nstatus 0 \n"),
    ("Thrice", 100_000, 0, "stream", "reply 100000\n" * 3 + "status 0 \n"),
    ("Double", 3_000_000, 0, "once", "status 8 a message of 6000010 bytes is over the limit"),
    ("Refuse", 0, 0, "once", "status 5 100% déjà vu\n"),
    ("Other", 0, 0, "once", "status 12 "),
    ("Deadline", 0, 2 * 3600_000, "once", "status 10 2 hours\n"),
    ("Deadline", 0, 30 * 3600_000, "once", "status 10 30 hours\n"),
    ("Hold", 0, 50, "once", "status 4 "),
])
def test_call(socket_path, method, size, timeout_ms, kind, expected):
    done = subprocess.run([BUILD / "tests" / "grpc_caller", socket_path, f"/echo/{method}",
                           str(size), str(timeout_ms), kind], stdout=subprocess.PIPE,
                          encoding="utf-8", timeout=DEADLINE_S, check=True)
    assert done.stdout.startswith(expected), done.stdout
