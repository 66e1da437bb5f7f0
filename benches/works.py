"""The works, and the order in which one run takes them."""

import json
import sys
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import generate
import hosts
import peers
from cluster import new_cluster
from measure import Sample, measure
from peers import Peer
from setting import Command, Setting

ON_CLUSTER: list[str] = ["install", "reinstall", "plan", "diff"]
ON_CHARTS: list[str] = ["charts-install", "charts-reinstall"]
NAMES: list[str] = [*ON_CLUSTER, "check", *ON_CHARTS, "scale-check", "scale-install", *generate.MANY, "lock"]
TITLES: dict[str, str] = {
    "install": "First install, until all is ready",
    "reinstall": "Second install, nothing changed",
    "plan": "Plan, one object changed",
    "diff": "Diff, one object changed",
    "check": "Check (kubectl only parses)",
    "charts-install": "Charts: first install, until all is ready",
    "charts-reinstall": "Charts: second install, nothing changed",
    **{kind: f"Diff on an empty cluster, with many {kind}" for kind in generate.MANY},
    "scale-check": "Check the generated stack",
    "scale-install": "Install the generated stack",
    "lock": "`lock update`, nothing new",
}
CHANGED: str = "bench-changed"


@dataclass
class Results:
    # By work, then by row.
    samples: dict[str, dict[str, list[Sample]]] = field(default_factory=dict)
    lockstep_failed: bool = False

    def add(self, work: str, row: str, sample: Sample) -> None:
        self.samples.setdefault(work, {}).setdefault(row, []).append(sample)
        print(f"  {work}, {row}: {sample.failure or f'{sample.seconds:.2f} s'}", file=sys.stderr)
        if sample.failure:
            self.lockstep_failed |= row.startswith("lockstep")
            print(*(f"    {line[:200]}" for line in sample.output.splitlines()[-10:]), sep="\n", file=sys.stderr)
        sample.output = ""


def run(
    setting: Setting, results: Results, works: list[str], found: list[str], manifests: list[Path], operators: int
) -> None:
    for name in found:
        if set(works) & set(ON_CLUSTER):
            on_cluster(setting, results, works, name, manifests)
        if "check" in works and (check := peers.ALL[name](setting, manifests).check):
            results.add("check", name, measure(setting, check, setting.environment()))
    if "install" in works:
        with new_cluster(setting) as cluster:
            results.add("install", "the server's limit", cluster.measure(peers.server_limit(setting, manifests)))
    if kinds := [kind for kind in generate.MANY if kind in works]:
        with new_cluster(setting) as cluster:
            for kind, count in product(kinds, (200, 2000)):
                diff: Command = peers.lockstep(setting, [generate.many(setting.folder(), kind, count)]).diff or []
                results.add(kind, f"lockstep, {count}", cluster.measure(diff))
    for factor in (1, 10):
        scaled(setting, results, works, operators, factor)
    for bundles in (1, 20) if "lock" in works else ():
        lock_update(setting, results, bundles)


def on_cluster(setting: Setting, results: Results, works: list[str], name: str, manifests: list[Path]) -> None:
    """One cluster takes a tool's first install, its second, and then its previews of a change."""
    changed: Path = setting.folder() / "changed.yaml"

    def write_changed(value: str) -> None:
        changed.write_text(json.dumps(generate.resource("v1", "ConfigMap", "default", CHANGED, data={"key": value})))

    write_changed("before")
    peer: Peer = peers.ALL[name](setting, [*manifests, changed])
    previews: dict[str, Command | None] = {"plan": peer.plan, "diff": peer.diff}
    if not any(previews.get(work, work in ON_CLUSTER) for work in works):
        return
    with new_cluster(setting) as cluster:
        first: Sample = cluster.measure_until_ready(peer.install)
        if "install" in works or first.failure:
            results.add("install", name, first)
        if first.failure:
            return
        if "reinstall" in works:
            results.add("reinstall", name, cluster.measure(peer.reinstall))
        write_changed("after")
        for work, command in previews.items():
            if work in works and command:
                sample: Sample = cluster.measure(command, (peer.changed,))
                if CHANGED not in sample.output:
                    sample.failure = sample.failure or "missed the change"
                results.add(work, name, sample)


def on_charts(setting: Setting, results: Results, works: list[str], found: list[str], charts: list[Path]) -> None:
    if not charts or not set(works) & set(ON_CHARTS):
        return
    for name, command in peers.for_charts(setting, charts).items():
        if name in found:
            with new_cluster(setting) as cluster:
                results.add("charts-install", name, cluster.measure_until_ready(command))
                if "charts-reinstall" in works:
                    results.add("charts-reinstall", name, cluster.measure(command))


def scaled(setting: Setting, results: Results, works: list[str], operators: int, factor: int) -> None:
    if not {"scale-check", "scale-install"} & set(works):
        return
    peer: Peer = peers.lockstep(setting, [generate.stack(setting.folder(), operators * factor)])
    if "scale-check" in works and peer.check:
        results.add("scale-check", f"lockstep, {factor}x", measure(setting, peer.check, setting.environment()))
    if "scale-install" in works:
        with new_cluster(setting) as cluster:
            results.add("scale-install", f"lockstep, {factor}x", cluster.measure_until_ready(peer.install))


def lock_update(setting: Setting, results: Results, bundles: int) -> None:
    environment: dict[str, str] = setting.environment()
    with hosts.stack(setting, bundles) as stack:
        lock: Command = [setting.lockstep, "lock", "--stack", stack]
        sample: Sample = measure(setting, lock, environment)
        if not sample.failure:
            sample = measure(setting, [*lock, "update"], environment)
        results.add("lock", f"lockstep, {bundles} bundle{'s' * (bundles > 1)}", sample)
