"""Another maker's device plugin, as the kubelet sees it. It serves until its input ends.

usage: other_plugin.py '{"RESOURCE": ["ID", ...]}'
"""
import concurrent.futures
import json
import sys
import threading

from kube_stand_ins import grpc, message

FOLDER = "/var/lib/kubelet/device-plugins"


def serve(resource, ids, stopped):
    def list_and_watch(request, context):
        yield message("Devices")(
            devices=[{"id": id, "health": "Healthy"} for id in ids]).SerializeToString()
        stopped.wait()
    allocation = message("Allocations")(containers=[{}]).SerializeToString()
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [
        grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(lambda *_: allocation)})])
    name = f"{resource.replace('/', '-')}.sock"
    server.add_insecure_port(f"unix:{FOLDER}/{name}")
    server.start()
    with grpc.insecure_channel(f"unix:{FOLDER}/kubelet.sock") as kubelet:
        kubelet.unary_unary("/v1beta1.Registration/Register")(message("Registration")(
            version="v1beta1", socket_name=name, resource=resource).SerializeToString())
    return server


if __name__ == "__main__":
    stopped = threading.Event()
    servers = [serve(*offer, stopped) for offer in json.loads(sys.argv[1]).items()]
    sys.stdin.read()
    stopped.set()
    for server in servers:
        server.stop(None).wait()
