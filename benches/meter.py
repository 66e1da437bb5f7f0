"""meter.py FILE COMMAND...: runs the command, and writes its exit code, seconds, CPU seconds and peak KiB to FILE.

A child's peak memory starts at its parent's, so this small process stands between the benchmark and the command.
"""

import os
import sys
import time

if __name__ == "__main__":
    start: float = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
    seconds: float = time.monotonic() - start
    with open(sys.argv[1], "w") as out:
        print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=out)
