#!/usr/bin/env python3
"""Measures lockstep and its peers on the same manifests, and prints a Markdown table.

Progress goes to stderr. Example: benches/bench.py manifests.yaml --works install,diff --runs 3
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import generate
import peers
import table
import works
from setting import Setting

ROOT: Path = Path(__file__).resolve().parent.parent


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("the least is 1")
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("manifests", nargs="*", type=Path, help="files or folders; with none, the generated stack")
    parser.add_argument("--charts", nargs="+", type=Path, default=[], help="folders of charts, for the works on charts")
    parser.add_argument("--works", default=",".join(works.NAMES), help="what to measure")
    parser.add_argument("--peers", default=",".join(peers.NAMES), help="whom to measure, if found on PATH")
    parser.add_argument("--runs", type=positive, default=3, help="runs of each, taken in turn")
    parser.add_argument("--round-trip", default="30ms", help="latency to the API server")
    parser.add_argument("--pod-start", default="3s", help="how long a pod takes to become ready")
    parser.add_argument("--operators", type=positive, default=10, help="the size of the generated stack at 1x")
    parser.add_argument("--limit", type=positive, default=900, help="seconds after which a command counts as failed")
    parser.add_argument("--lockstep", type=Path, help="the binary; with none, a release build of this checkout")
    given: argparse.Namespace = parser.parse_args()
    for flag, known in (("works", works.NAMES), ("peers", peers.NAMES)):
        setattr(given, flag, getattr(given, flag).split(","))
        if unknown := set(getattr(given, flag)) - set(known):
            parser.error(f"--{flag} has no {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    for path in [*given.manifests, *given.charts, *filter(None, [given.lockstep])]:
        if not path.exists():
            parser.error(f"{path} does not exist")
    return given


def release_build() -> Path:
    target: Path = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
    subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", target], cwd=ROOT, check=True)
    return target / "release" / "lockstep"


def main() -> int:
    given: argparse.Namespace = arguments()
    lockstep: Path = given.lockstep.resolve() if given.lockstep else release_build()
    with tempfile.TemporaryDirectory(prefix="lockstep-bench-") as scratch:
        setting = Setting(lockstep, Path(scratch), given.round_trip, given.pod_start, given.limit)
        found: list[str] = [name for name in given.peers if name in ("lockstep", "kubectl") or shutil.which(name)]
        manifests: list[Path] = [path.resolve() for path in given.manifests]
        manifests = manifests or [generate.stack(setting.folder(), given.operators)]
        results = works.Results()
        for run in range(given.runs):
            print(f"run {run + 1} of {given.runs}", file=sys.stderr)
            works.run(setting, results, given.works, found, manifests, given.operators)
            works.on_charts(setting, results, given.works, found, [path.resolve() for path in given.charts])
        print(table.render(results))
        print(table.conditions(setting, given, found))
    return int(results.lockstep_failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (subprocess.CalledProcessError, RuntimeError) as error:
        sys.exit(f"error: {error}")
