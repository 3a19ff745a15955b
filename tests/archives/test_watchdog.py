"""The limit on a decoder's time, in a process of its own."""

import sys

from gpudetect.archives import watchdog
from tests.archives.helpers import finish

SCRIPT = """
import re, runpy, sys, time
Watchdog = runpy.run_path(sys.argv[1])["Watchdog"]
with Watchdog(0.5) as first:
    with Watchdog(0.5) as other, other.timing():
        pass
    time.sleep(0.8)
    print("waiting is not timed", flush=True)
    with first.timing():
        re.match("(a+)+b", "a" * 99)  # Holds the GIL for ever.
"""


def test_a_block_that_holds_the_gil_ends_the_process_and_other_time_does_not():
    done = finish([sys.executable, "-c", SCRIPT, watchdog.__file__])
    assert (done.returncode, done.stdout) == (1, "waiting is not timed\n")
    assert "in match" in done.stderr
