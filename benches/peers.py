"""How each tool is asked to do each work."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from setting import Command, Setting


@dataclass
class Peer:
    install: Command
    reinstall: Command
    plan: Command | None = None
    diff: Command | None = None
    check: Command | None = None
    # What `plan` and `diff` exit with when they find a change.
    changed: int = 0


def file_flags(manifests: list[Path]) -> Command:
    return [word for path in manifests for word in ("-f", str(path))]


def lockstep(setting: Setting, manifests: list[Path]) -> Peer:
    def command(name: str) -> Command:
        return [setting.lockstep, name, "--name", "bench", "--timeout", f"{setting.limit}s", *file_flags(manifests)]

    return Peer(command("install"), command("install"), command("plan"), command("diff"), command("check"))


def kubectl(_: Setting, manifests: list[Path]) -> Peer:
    files: Command = ["-R", *file_flags(manifests)]
    apply: Command = ["kubectl", "apply", "--server-side", "--force-conflicts", *files]
    diff: Command = ["kubectl", "diff", "--server-side", "--force-conflicts", *files]
    parse: Command = ["kubectl", "label", "--local", "-o", "name", "bench=yes", *files]
    return Peer(["sh", "-c", 'until "$@"; do :; done', "sh", *apply], apply, diff=diff, check=parse, changed=1)


def kapp(_: Setting, manifests: list[Path]) -> Peer:
    """Tuned: with its defaults, kapp spends most of its time between polls."""
    deploy: Command = ["kapp", "deploy", "--app", "bench", "--namespace", "default", "--yes", *file_flags(manifests)]
    deploy += ["--apply-concurrency", "32", "--wait-concurrency", "32"]
    deploy += ["--apply-check-interval", "200ms", "--wait-check-interval", "500ms"]
    return Peer(deploy, deploy, [*deploy, "--diff-run"], [*deploy, "--diff-run", "--diff-changes"])


def objects(setting: Setting, path: Path) -> Iterator[dict[str, Any]]:
    text: str = setting.output(["kubectl", "patch", "--local", "-R", "-f", path, "--type=merge", "-p={}", "-o=json"])
    position: int = text.find("{")
    while position >= 0:
        value, end = json.JSONDecoder().raw_decode(text, position)
        yield value
        position = text.find("{", end)


def helmfile(setting: Setting, manifests: list[Path]) -> Peer:
    """Each path is one release, which needs the one before it. `helmfile diff` needs a plugin, and is left out."""
    root: Path = setting.folder()
    releases: list[dict[str, Any]] = []
    for number, path in enumerate(manifests):
        chart: Path = root / f"part-{number}"
        for folder in ("crds", "objects", "templates"):
            (chart / folder).mkdir(parents=True)
        (chart / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": chart.name, "version": "1.0.0"}))
        # Read as files, so that Helm does not take braces in a manifest for a template.
        template: str = '{{ range $_, $text := .Files.Glob "objects/*" }}\n---\n{{ toString $text }}\n{{ end }}\n'
        (chart / "templates" / "all.yaml").write_text(template)
        for position, value in enumerate(objects(setting, path)):
            folder = "crds" if value["kind"] == "CustomResourceDefinition" else "objects"
            (chart / folder / f"{position}.yaml").write_text(json.dumps(value, ensure_ascii=False))
        needs: list[str] = [f"default/{release['name']}" for release in releases[-1:]]
        releases.append({"name": chart.name, "chart": str(chart), "namespace": "default", "needs": needs})
    defaults: str = json.dumps({"wait": True, "timeout": setting.limit})
    (root / "helmfile.yaml").write_text(f"helmDefaults: {defaults}\nreleases: {json.dumps(releases)}\n")
    sync: Command = ["helmfile", "--file", root / "helmfile.yaml", "sync", "--skip-deps"]
    return Peer(sync, sync)


def server_limit(setting: Setting, manifests: list[Path]) -> Command:
    file: Path = setting.folder() / "objects.json"
    file.write_text(json.dumps([value for path in manifests for value in objects(setting, path)]))
    return [sys.executable, Path(__file__).with_name("limit.py"), file]


def for_charts(setting: Setting, charts: list[Path]) -> dict[str, Command]:
    """Each chart is a release in a namespace of its own, with the values in CHART.values.yaml if that is there."""
    root: Path = setting.folder()
    bundles: list[dict[str, Any]] = []
    releases: list[dict[str, Any]] = []
    for chart in charts:
        values: list[str] = [str(file) for file in [chart.with_name(f"{chart.name}.values.yaml")] if file.exists()]
        names: dict[str, Any] = {"name": chart.name, "namespace": chart.name}
        bundles.append(names | {"helm": {"chart": str(chart), "valuesFiles": values}})
        releases.append(names | {"chart": str(chart), "values": values})
    (root / "lockstep.yaml").write_text(json.dumps({"name": "bench", "bundles": bundles}))
    setting.output([setting.lockstep, "lock", "--quiet", "--skip-images", "--stack", root])
    defaults: str = json.dumps({"wait": True, "waitForJobs": True, "timeout": setting.limit})
    (root / "helmfile.yaml").write_text(f"helmDefaults: {defaults}\nreleases: {json.dumps(releases)}\n")
    return {
        "lockstep": [setting.lockstep, "install", "--stack", root, "--timeout", f"{setting.limit}s"],
        "helmfile": ["helmfile", "--file", root / "helmfile.yaml", "sync", "--skip-deps"],
    }


ALL: dict[str, Callable[[Setting, list[Path]], Peer]] = {
    peer.__name__: peer for peer in (lockstep, kubectl, kapp, helmfile)
}
NAMES: list[str] = list(ALL)
VERSIONS: dict[str, Command] = {
    "kubectl": ["kubectl", "version", "--client"],
    "kapp": ["kapp", "version"],
    "helmfile": ["helmfile", "--version"],
}
