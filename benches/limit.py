"""The server's limit: sends objects 16 at a time, CRDs first, and waits for nothing. Usage: limit.py OBJECTS.json"""

import base64
import json
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

Json = dict[str, Any]
CONFIG: Json = json.loads(subprocess.check_output(["kubectl", "config", "view", "--raw", "--flatten", "-o", "json"]))
CLUSTER: Json = CONFIG["clusters"][0]["cluster"]
TLS: ssl.SSLContext = ssl.create_default_context(
    cadata=base64.b64decode(CLUSTER["certificate-authority-data"]).decode()
)
LOGIN: dict[str, str] = {"Authorization": f"Bearer {CONFIG['users'][0]['user']['token']}"}
FIRST: tuple[str, ...] = ("Namespace", "CustomResourceDefinition")


@cache
def connection(_thread: int) -> HTTPSConnection:
    return HTTPSConnection(CLUSTER["server"].removeprefix("https://"), context=TLS)


def send(method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
    own: HTTPSConnection = connection(threading.get_ident())
    own.request(method, path, body, LOGIN | ({"Content-Type": "application/apply-patch+yaml"} if body else {}))
    reply = own.getresponse()
    return reply.status, reply.read()


@cache
def resource(root: str, kind: str) -> Json:
    """A kind is there only some time after its CRD."""
    for _ in range(200):
        status, body = send("GET", root)
        for one in json.loads(body)["resources"] if status == 200 else []:
            if one["kind"] == kind and "/" not in one["name"]:
                return dict(one)
        time.sleep(0.1)
    sys.exit(f"error: {root} has no {kind}")


def apply(value: Json) -> None:
    root: str = f"/{'apis' if '/' in value['apiVersion'] else 'api'}/{value['apiVersion']}"
    found: Json = resource(root, value["kind"])
    scope: str = f"/namespaces/{value['metadata'].get('namespace', 'default')}" if found["namespaced"] else ""
    path: str = f"{root}{scope}/{found['name']}/{value['metadata']['name']}?fieldManager=limit&force=true"
    status, body = send("PATCH", path, json.dumps(value))
    if status >= 400:
        print(f"{status} for {path}: {body[:200]!r}")


def main() -> None:
    # With no backend, a webhook would refuse the rest.
    values: list[Json] = json.loads(Path(sys.argv[1]).read_text())
    values = [value for value in values if not value["kind"].endswith("WebhookConfiguration")]
    values.sort(key=lambda value: FIRST.index(value["kind"]) if value["kind"] in FIRST else len(FIRST))
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(apply, values))


if __name__ == "__main__":
    main()
