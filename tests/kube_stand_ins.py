"""A kubelet and an API server that do as a test says, for what the real ones will not do on demand.
"""
import collections
import concurrent.futures
import copy
import functools
import http.server
import json
import os
import re
import ssl
import subprocess
import tempfile
import threading
import urllib.error
import urllib.parse
import urllib.request

from google.protobuf import descriptor_pb2, message_factory

from harness import DEADLINE_S, ROOT, until

# The tests fork while channels are open, but only to exec.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
import grpc  # noqa: E402

NUMBER, MEMORY = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"
GRANT = "volcano.sh/vgpu-ids-new"


@functools.cache
def messages():
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(["protoc-c", f"--descriptor_set_out={out.name}", "kubelet.proto"],
                       cwd=ROOT / "src" / "kube" / "device", check=True)
        return message_factory.GetMessages(
            descriptor_pb2.FileDescriptorSet.FromString(out.read()).file)


def message(name):
    return messages()[f"kubelet.{name}"]


def share_pod(name, memory_mib, grant=None, node=None):
    """With a `node`, as our scheduler leaves it."""
    limits = {NUMBER: "1", MEMORY: str(memory_mib)}
    return {"metadata": {"name": name, "namespace": "lab", "uid": f"uid-{name}",
                         "annotations": {GRANT: grant} if grant else {}},
            "spec": {"schedulerName": "gpulot", "nodeName": node or "",
                     "containers": [{"name": "main", "resources": {"limits": limits}}]},
            "status": {"conditions": [{"type": "PodScheduled", "status": "True"}] if node else []}}


class Program:
    """One run of gpulot-kube on a host of the harness."""

    def __init__(self, host, *args, env=None):
        self.log_file = host.lab.fresh("log")
        with self.log_file.open("w") as log:
            self.process = host.start(*args, program="gpulot-kube", stderr=log, env=env)

    def log(self):
        return self.log_file.read_text()

    def await_log(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not ended, self.log()
            return match
        return until(found, pattern)

    def fetch(self, title, path, body=None, tls=None):
        """The status and the text of a reply."""
        port = self.await_log(rf"serving {title} on port (\d+)\n")[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=tls))
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            reply = opener.open(f"http{'s' if tls else ''}://127.0.0.1:{port}{path}", data,
                                DEADLINE_S)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.read().decode()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(DEADLINE_S) == 0, self.log()


class Endpoint:
    """A registered plugin, as the kubelet sees it."""

    def __init__(self, path):
        self.channel = grpc.insecure_channel(
            f"unix:{path}", [("grpc.use_local_subchannel_pool", 1)])
        self.stream = self.channel.unary_stream(
            "/v1beta1.DevicePlugin/ListAndWatch",
            response_deserializer=message("Devices").FromString)(
                b"", timeout=2 * DEADLINE_S, wait_for_ready=True)
        self.latest = None

    def devices(self, condition=lambda devices: True):
        """{id: device}, once it meets the condition."""
        while self.latest is None or not condition(self.latest):
            self.latest = {device.id: device for device in next(self.stream).devices}
        return self.latest

    def await_healthy(self, ids):
        self.devices(lambda now: {id for id in now if now[id].health == "Healthy"} == set(ids))

    def call(self, method, request, reply):
        return message(reply).FromString(self.channel.unary_unary(
            f"/v1beta1.DevicePlugin/{method}")(request.SerializeToString(), timeout=DEADLINE_S))

    def allocate(self, *ids):
        request = message("IdsByContainer")(containers=[{"ids": ids}])
        return self.call("Allocate", request, "Allocations").containers[0]

    def variables(self, *ids):
        return {pair.key: pair.value for pair in self.allocate(*ids).variables}

    def refusal(self, *ids):
        try:
            return f"allowed: {self.allocate(*ids)}"
        except grpc.RpcError as error:
            return error.details()

    def prefer(self, available, size, required=()):
        request = message("Choices")(
            containers=[{"available": available, "required": required, "size": size}])
        return sorted(self.call("GetPreferredAllocation", request,
                                "IdsByContainer").containers[0].ids)


class Kubelet:
    def __init__(self, lab):
        self.folder = lab.fresh("k")
        for part in ("device-plugins", "pod-resources", "plugins_registry"):
            (self.folder / part).mkdir(parents=True)
        self.holdings = {}  # {pod: {resource: ids}}, of its container "main"
        self.claims = {}  # {pod: (claim, device, CDI id)}, likewise
        self.start()
        lab.undo.append(self.stop)

    def start(self):
        self.endpoints = {}
        for socket in self.folder.glob("device-plugins/*"):
            socket.unlink(missing_ok=True)
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [
            grpc.method_handlers_generic_handler(
                service, {method: grpc.unary_unary_rpc_method_handler(handler)})
            for service, method, handler in (("v1beta1.Registration", "Register", self.register),
                                             ("v1.PodResourcesLister", "List", self.list))])
        for part in ("device-plugins", "pod-resources"):
            self.server.add_insecure_port(f"unix:{self.folder / part}/kubelet.sock")
        self.server.start()

    def stop(self):
        self.server.stop(None).wait()
        for endpoint in self.endpoints.values():
            endpoint.channel.close()

    def register(self, request, context):
        asked = message("Registration").FromString(request)
        assert asked.version == "v1beta1"
        self.endpoints[asked.resource] = Endpoint(
            self.folder / "device-plugins" / asked.socket_name)
        return b""

    def list(self, request, context):
        return message("Pods")(pods=[{
            "name":
            pod,
            "space":
            "lab",
            "containers": [{
                "name":
                "main",
                "devices": [{
                    "resource": resource,
                    "ids": ids
                } for resource, ids in held.items()]
            }]
        } for pod, held in copy.deepcopy(self.holdings).items()] + [{
            "name":
            pod,
            "space":
            "lab",
            "containers": [{
                "name":
                "main",
                "claims": [{
                    "name":
                    claim,
                    "devices": [{
                        "driver": "gpu.nvidia.com",
                        "device": device,
                        "cdi_devices": [{
                            "name": id
                        }]
                    }]
                }]
            }]
        } for pod, (claim, device, id) in dict(self.claims).items()]).SerializeToString()

    def plugin(self, host, *flags, env=None):
        """Starts `gpulot-kube node`."""
        self.endpoints.clear()
        return Program(host, "node", "--kubelet-dir", self.folder, "--state-dir",
                       self.folder / "state", "--health-interval=20ms", *flags, env=env)

    def endpoint(self, resource="nvidia.com/gpu"):
        return until(lambda: self.endpoints.get(resource), f"{resource} to be registered")


def certificate(lab, name="IP:127.0.0.1"):
    """A self-signed one, and its key."""
    files = lab.fresh("certificate"), lab.fresh("key")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                    f"/CN={files[0].name}", "-addext", f"subjectAltName={name}", "-out",
                    files[0], "-keyout", files[1]], check=True, capture_output=True)
    return files


def merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Retry-After", "1")
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode() + b"\n")

    def do_GET(self):
        api = self.server
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        line = f"{self.command} {self.path}"
        with api.changed:
            api.requests.append(line)
            fault = next((fault for fault in api.faults if re.search(fault[0], line)), None)
            known = self.headers["Authorization"] == f"Bearer {api.token}"
            if not (known or self.connection.getpeercert()):
                return self.answer(401, {"message": "Unauthorized"})
            if fault:
                api.faults.remove(fault)
                if fault[1] is None:
                    return api.changed.wait_for(lambda: api.epoch)
                return self.answer(fault[1], {"message": "as the test says"})
            if "watch" not in query:
                return self.answer(*api.respond(self.command, url.path.split("/"), query, body))
            self.answer(200, None)
            sent, epoch = int(query["resourceVersion"]), api.epoch
            while True:
                for kind, event in api.events[sent:]:
                    if url.path.endswith(kind):
                        self.wfile.write(json.dumps(event).encode() + b"\n")
                sent = len(api.events)
                api.changed.wait()
                if epoch != api.epoch:
                    return self.wfile.write(api.last_words)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


class ApiServer(http.server.ThreadingHTTPServer):
    """`faults` are (pattern of a request's line, status), each for one request; None is silence."""

    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lab, self.token, self.token_file = lab, "first", lab.fresh("token")
        self.token_file.write_text("first\n")
        self.authority, self.key = certificate(lab)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.authority, self.key)
        tls.load_verify_locations(self.authority)
        tls.verify_mode = ssl.CERT_OPTIONAL
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.objects = collections.defaultdict(dict)
        self.version, self.has_consumable_capacity = "34", True
        self.events, self.requests, self.faults = [], [], []
        self.changed, self.epoch = threading.Condition(), 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        lab.undo += [self.server_close, self.shutdown, self.end_watches]

    def handle_error(self, request, client_address):
        """Clients hang up when they like."""

    def kubeconfig(self, cluster=None, user=None):
        file = self.lab.fresh("kubeconfig")
        file.write_text(json.dumps({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": {
                "server": f"https://127.0.0.1:{self.server_port}",
                **(cluster or {"certificate-authority": self.authority.name})}}],
            "users": [{"name": "u", "user": user or {"tokenFile": str(self.token_file)}}]}))
        return f"--kubeconfig={file}"

    def end_watches(self, last_words=b""):
        with self.changed:
            self.epoch, self.last_words = self.epoch + 1, last_words
            self.changed.notify_all()

    def put(self, kind, item, event="MODIFIED"):
        with self.changed:
            item["metadata"]["resourceVersion"] = str(len(self.events) + 1)
            self.objects[kind][item["metadata"]["name"]] = item
            if kind != "pods" or item["spec"]["nodeName"]:
                self.events.append((kind, {"type": event, "object": copy.deepcopy(item)}))
            self.changed.notify_all()
        return item

    def delete(self, kind, name):
        with self.changed:
            self.put(kind, self.objects[kind][name], "DELETED")
            del self.objects[kind][name]

    def messages(self):
        """Those of the events that have been posted."""
        with self.changed:
            return [event["message"] for event in self.objects["events"].values()]

    def respond(self, method, parts, query, body):
        if parts[-1] == "version":
            return 200, {"major": "1", "minor": self.version}
        path = parts[3:] if parts[1] == "api" else parts[4:]
        path = path[2:] if path[:1] == ["namespaces"] else path
        kind, name, subresource = [*path, None, None, None][:3]
        if not name:
            return self.create(kind, query, body) if method == "POST" else self.list(kind, query)
        item = self.objects[kind].get(name)
        if not item:
            return 404, {"message": f"{name} was not found"}
        if subresource == "binding":
            merge(item, {
                "metadata": body["metadata"],
                "spec": {
                    "nodeName": body["target"]["name"]
                }
            })
        elif subresource == "eviction" and "dryRun" not in query:
            item["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        elif method == "PATCH":
            merge(item, body)
        elif method == "PUT":
            if body["metadata"].get("resourceVersion") != item["metadata"]["resourceVersion"]:
                return 409, {}
            item = body
        else:
            if method == "DELETE":
                self.delete(kind, name)
            return 200, item
        return 200, self.put(kind, item)

    def create(self, kind, query, item):
        metadata = item["metadata"]
        metadata.setdefault("name", f"{metadata.get('generateName')}{len(self.events)}")
        if metadata["name"] in self.objects[kind]:
            return 409, {}
        if kind == "resourceslices" and not self.has_consumable_capacity:
            for device in item["spec"]["devices"]:
                device.pop("allowMultipleAllocations", None)
        return 201, item if "dryRun" in query else self.put(kind, item)

    def list(self, kind, query):
        if not kind:
            return 404, {}
        bound_only = "spec.nodeName" in query.get("fieldSelector", "") and kind == "pods"
        items = [item for item in self.objects[kind].values()
                 if not bound_only or item["spec"]["nodeName"]]
        start = int(query.get("continue", "at=0").removeprefix("at="))
        end = start + int(query.get("limit", len(items)))
        return 200, {"items": items[start:end], "metadata": {
            "resourceVersion": str(len(self.events)),
            "continue": f"at={end}" if end < len(items) else ""}}
