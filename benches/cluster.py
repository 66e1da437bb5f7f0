"""A new sandbox, and what a command asks of it."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import Sample, measure
from setting import Command, Setting

WRITES: frozenset[str] = frozenset({"create", "update", "patch", "delete", "deletecollection"})
Json = dict[str, Any]


class Cluster:
    def __init__(self, setting: Setting, kubeconfig: str, server: str, audit_log: Path) -> None:
        self.setting: Setting = setting
        self.environment: dict[str, str] = setting.environment() | {
            "KUBECONFIG": kubeconfig,
            "LOCKSTEP_SANDBOX": server,
        }
        self.port: int = int(server.rpartition(":")[2])
        self.audit_log: Path = audit_log
        self.seen: set[str] = set()
        self.ended: float = 0

    def measure(self, command: Command, good_exits: tuple[int, ...] = (0,)) -> Sample:
        self.new_requests()
        counts: list[int] = [self.connections()]
        sample: Sample = measure(
            self.setting, command, self.environment, good_exits, lambda: counts.append(self.connections())
        )
        self.ended = time.monotonic()
        requests: list[Json] = self.new_requests()
        sample.requests = len(requests)
        sample.rejected_writes = sum(map(is_rejected_write, requests))
        sample.connections = max(counts) - counts[0]
        return sample

    def measure_until_ready(self, command: Command) -> Sample:
        """Adds the time that workloads still need once the command has ended."""
        sample: Sample = self.measure(command)
        waited: float = 0
        while not sample.failure and not self.is_ready():
            time.sleep(0.1)
            waited = time.monotonic() - self.ended
            if waited > self.setting.limit:
                sample.failure = "workloads never became ready"
        sample.seconds += waited
        return sample

    def is_ready(self) -> bool:
        listing: Command = ["kubectl", "get", "deployments,statefulsets,daemonsets,jobs", "-A", "-o", "json"]
        return all(map(is_ready, json.loads(self.setting.output(listing, self.environment))["items"]))

    def new_requests(self) -> list[Json]:
        # The server logs a request after it has answered, and a watch both when it starts and when it ends.
        time.sleep(0.1)
        events: Iterator[Json] = map(json.loads, self.audit_log.read_text().split("\n")[:-1])
        new: dict[str, Json] = {event["auditID"]: event for event in events if event["auditID"] not in self.seen}
        self.seen.update(new)
        return list(new.values())

    def connections(self) -> int:
        """Those that are established to the API server's port."""
        return Path("/proc/net/tcp").read_text().count(f":{self.port:04X} 01 ")


def is_rejected_write(event: Json) -> bool:
    code: int = event.get("responseStatus", {}).get("code", 0)
    is_review: bool = event.get("objectRef", {}).get("resource", "").endswith("reviews")
    is_write: bool = event["verb"] in WRITES and "dryRun=" not in event["requestURI"] and not is_review
    return is_write and code >= 400 and code != 429


def is_ready(workload: Json) -> bool:
    status: Json = workload.get("status", {})
    if workload["kind"] == "Job":
        return bool(status.get("succeeded") or workload["spec"].get("suspend"))
    is_daemon_set: bool = workload["kind"] == "DaemonSet"
    wanted: int = status.get("desiredNumberScheduled", 0) if is_daemon_set else workload["spec"]["replicas"]
    ready: int = status.get("numberReady" if is_daemon_set else "readyReplicas", 0)
    return "observedGeneration" in status and ready >= wanted


@contextmanager
def new_cluster(setting: Setting) -> Iterator[Cluster]:
    audit_log: Path = setting.folder() / "audit.log"
    command: Command = [setting.lockstep, "sandbox", "--audit-log", audit_log]
    command += ["--round-trip", setting.round_trip, "--pod-start", setting.pod_start]
    # The cluster lives until `cat` loses its input, however this process ends.
    command += ["--", "sh", "-c", 'echo "$LOCKSTEP_SANDBOX $KUBECONFIG"; exec cat']
    pipe: int = subprocess.PIPE
    with subprocess.Popen(command, env=setting.environment(), stdin=pipe, stdout=pipe, text=True) as sandbox:
        line: str = sandbox.stdout.readline() if sandbox.stdout else ""
        server, _, kubeconfig = line.strip().partition(" ")
        if not kubeconfig:
            raise RuntimeError("the sandbox did not start; its reason is above")
        yield Cluster(setting, kubeconfig, server, audit_log)
