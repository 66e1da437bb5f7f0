"""What all measurements share: the binary, the programs, scratch space and the simulated delays."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

Command = list[str | Path]


@dataclass
class Setting:
    lockstep: Path
    scratch: Path
    round_trip: str
    pod_start: str
    limit: int

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def path(self) -> str:
        """PATH, then the folders of the programs that lockstep fetched."""
        programs: list[str] = subprocess.check_output([self.lockstep, "tools"], text=True).splitlines()
        return os.pathsep.join([os.environ["PATH"], *(str(Path(program).parent) for program in programs)])

    def environment(self) -> dict[str, str]:
        """With a new home: no cache is warm, and the user's kubeconfig and proxies are out of reach."""
        return {"PATH": self.path, "HOME": str(self.folder()), "HELMFILE_UPGRADE_NOTICE_DISABLED": "1"}

    def output(self, command: Command, environment: dict[str, str] | None = None) -> str:
        """Runs a command that is not measured, and must succeed."""
        return subprocess.check_output(command, env=environment or self.environment(), text=True, timeout=self.limit)
