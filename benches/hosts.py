"""A locked stack whose bundles each have a git repository and an image, on distant loopback hosts."""

import hashlib
import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import generate
import relay
from generate import Json
from setting import Command, Setting

RELEASES: tuple[str, ...] = ("v1.0.0", "v1.1.0")


@contextmanager
def server(setting: Setting, words: list[str]) -> Iterator[int]:
    """Runs a server, with PORT in its words replaced by the free port that it yields."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port: int = reserved.getsockname()[1]
    command: list[str] = [word.replace("PORT", str(port)) for word in words]
    quiet: int = subprocess.DEVNULL
    with subprocess.Popen(command, env=setting.environment(), stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            else:
                raise RuntimeError(f"`{' '.join(command)}` ended at once")
            yield port
        finally:
            process.terminate()


def push_image(port: int, name: str, tag: str, commit: str) -> None:
    def send(method: str, path: str, body: bytes, media_type: str) -> None:
        request = Request(
            f"http://127.0.0.1:{port}/v2/{name}/{path}", body, {"Content-Type": media_type}, method=method
        )
        build_opener(ProxyHandler({})).open(request).close()

    labels: Json = {"Labels": {"org.opencontainers.image.revision": commit}}
    config: bytes = json.dumps({"os": "linux", "architecture": "amd64", "config": labels}).encode()
    digest: str = f"sha256:{hashlib.sha256(config).hexdigest()}"
    send("POST", f"blobs/uploads/?digest={digest}", config, "application/octet-stream")
    described: Json = {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest, "size": len(config)}
    media_type: str = "application/vnd.oci.image.manifest.v1+json"
    manifest: Json = {"schemaVersion": 2, "mediaType": media_type, "config": described, "layers": []}
    send("PUT", f"manifests/{tag}", json.dumps(manifest).encode(), media_type)


def release(setting: Setting, repository: Path, image: str, tag: str) -> str:
    """Commits and tags a manifest, and returns the commit."""
    repository.mkdir(exist_ok=True)
    manifest: Json = generate.deployment("default", repository.name, f"{image}:{tag}")
    (repository / "deploy.yaml").write_text(json.dumps(manifest))
    git: Command = ["git", "-C", repository, "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", tag], ["tag", tag]):
        setting.output([*git, *words])
    return setting.output([*git, "rev-parse", "HEAD"]).strip()


@contextmanager
def stack(setting: Setting, bundles: int) -> Iterator[Path]:
    """Yields the folder of the stack file."""
    root: Path = setting.folder()
    daemon: str = f"{setting.output(['git', '--exec-path']).strip()}/git-daemon"
    with ExitStack() as running:
        serve_git: list[str] = [daemon, "--listen=127.0.0.1", "--port=PORT", "--export-all", f"--base-path={root}"]
        git: int = running.enter_context(server(setting, serve_git))
        registry: int = running.enter_context(
            server(setting, ["crane", "registry", "serve", "--address=127.0.0.1:PORT"])
        )
        far_git, far_registry = (running.enter_context(relay.distant(port)) for port in (git, registry))
        entries: list[Json] = []
        for name in (f"bundle-{number}" for number in range(bundles)):
            image: str = f"127.0.0.1:{far_registry}/{name}"
            for tag in RELEASES:
                push_image(registry, name, tag, release(setting, root / name, image, tag))
            source: Json = {"name": name, "git": f"git://127.0.0.1:{far_git}/{name}", "version": "^1"}
            entries.append(source | {"manifests": "deploy.yaml", "images": [{"name": image, "tag": "v{version}"}]})
        (root / "lockstep.yaml").write_text(json.dumps({"name": "bench", "bundles": entries}, indent=1))
        yield root
