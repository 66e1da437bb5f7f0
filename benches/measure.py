"""One run of one command."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from setting import Command, Setting


@dataclass
class Sample:
    seconds: float = 0
    cpu_seconds: float = 0
    peak_mib: float = 0
    # These three are None with no cluster.
    requests: int | None = None
    rejected_writes: int | None = None
    connections: int | None = None
    failure: str | None = None
    output: str = ""


def measure(
    setting: Setting,
    command: Command,
    environment: dict[str, str],
    good_exits: tuple[int, ...] = (0,),
    meanwhile: Callable[[], None] = lambda: None,
) -> Sample:
    """Calls `meanwhile` ten times a second while the command runs."""
    folder: Path = setting.folder()
    metered: Command = [sys.executable, "-IS", Path(__file__).with_name("meter.py"), folder / "figures", *command]
    with (folder / "output").open("wb") as output:
        meter = subprocess.Popen(
            metered, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        for _ in range(setting.limit * 10):
            with suppress(subprocess.TimeoutExpired):
                meter.wait(0.1)
                break
            meanwhile()
    finally:
        if meter.poll() is None:
            os.killpg(meter.pid, signal.SIGKILL)
    said: str = (folder / "output").read_text(errors="replace")
    if meter.wait() != 0:
        return Sample(failure=f"no end in {setting.limit} s" if meter.returncode < 0 else "did not start", output=said)
    code, seconds, cpu_seconds, peak_kib = map(float, (folder / "figures").read_text().split())
    failure: str | None = None if code in good_exits else f"exit {code:.0f} after {seconds:.1f} s"
    return Sample(seconds, cpu_seconds, peak_kib / 1024, failure=failure, output=said)
