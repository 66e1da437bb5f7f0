"""The results as Markdown."""

import argparse
import os
import platform
import re
import shlex
import sys
from pathlib import Path
from statistics import median

import peers
import relay
from measure import Sample
from setting import Command, Setting
from works import NAMES, TITLES, Results

COLUMNS: dict[str, str] = {
    "seconds": "Seconds",
    "requests": "Requests",
    "rejected_writes": "Rejected writes",
    "connections": "Connections",
    "cpu_seconds": "CPU seconds",
    "peak_mib": "Peak MiB",
}


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    if not values:
        return ""
    low, middle, high = map(figure, (min(values), median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def render(results: Results) -> str:
    rows: list[list[str]] = [["Work", "Tool", "Time ratio", *COLUMNS.values()], ["---"] * (3 + len(COLUMNS))]
    for work in NAMES:
        baseline: float | None = None
        for row, samples in results.samples.get(work, {}).items():
            good: list[Sample] = [sample for sample in samples if not sample.failure]
            failures: list[str] = [sample.failure for sample in samples if sample.failure]
            verdicts: list[str] = [f"{len(failures)} of {len(samples)} failed: {failures[0]}"] if failures else []
            if good:
                seconds: float = median(sample.seconds for sample in good)
                baseline = baseline or seconds
                verdicts.insert(0, figure(seconds / baseline))
            columns: list[list[float | None]] = [[getattr(sample, key) for sample in good] for key in COLUMNS]
            cells: list[str] = [spread([value for value in column if value is not None]) for column in columns]
            rows.append([TITLES[work], row, "; ".join(verdicts), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def hardware() -> str:
    model: re.Match[str] | None = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib: float = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    processor: str = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, {gib:.0f} GiB, Linux {platform.release()}"


def conditions(setting: Setting, given: argparse.Namespace, found: list[str]) -> str:
    def version(command: Command) -> str:
        number: re.Match[str] | None = re.search(r"\d+\.\d+[\w.+-]*", setting.output(command))
        return f"{Path(command[0]).name} {number[0] if number else '(no version)'}"

    commands: list[Command] = [[setting.lockstep, "--version"], ["kube-apiserver", "--version"], ["etcd", "--version"]]
    commands += [command for name, command in peers.VERSIONS.items() if name in found]
    commands += [["helm", "version"]] if "helmfile" in found else []
    notes: list[str] = [
        f"Command: `{shlex.join(sys.argv)}`",
        f"Hardware: {hardware()}. The cluster shares it.",
        f"Versions: {', '.join(map(version, commands))}.",
        f"Runs: {given.runs}, taken in turn. Figures are medians and ranges; a ratio is to a work's first row.",
        f"Each tool has a new sandbox in each run, with a round trip of {setting.round_trip} and pods that start in "
        f"{setting.pod_start}. One ConfigMap is added to the manifests, to be the object that changes.",
        "No operator runs in a sandbox, so lockstep skips the waits that only one could end: a custom resource's "
        "status, a CRD or patch target that is made at run time, and the 2 s that a pod with no probe must stay up. "
        "It still waits for CRDs, workloads and webhooks.",
        "A first install lasts until the tool has ended and every workload is ready. A rejected write is a real one "
        "that is answered with 400 or above, 429 aside. Connections are the most seen open at once, at ten looks a "
        "second. Peak memory is that of the largest process, and reads no lower than about 9 MiB.",
        f"At 1x the generated stack has {given.operators} operators, each with 50 objects, 3 CRDs and a webhook. For "
        f"`lock update`, each bundle has a git repository and an image, {relay.ROUND_TRIP * 1000:.0f} ms away.",
    ]
    missing: list[str] = [name for name in given.peers if name not in found]
    notes += [f"Not on PATH, and not measured: {', '.join(missing)}."] if missing else []
    return "\n".join(f"- {note}" for note in notes)
