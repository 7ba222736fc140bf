"""Time and memory of whole commands, worker processes included."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
from shared_data import find


def measure(*arguments):
    """Seconds, and the peak of the summed resident memory in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "riskbound", *arguments], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e9


if __name__ == "__main__":
    pixels = "--feature-range", "0,255", "--eps", "5%"
    commands = {
        "`--help`": ["--help"],
        "the demo": ["certify", "breast-cancer", "--eps", "0.1sd"],
        "spambase": ["certify", find("spambase.csv.gz"), "--eps", "0.1sd"],
        "MNIST 5 v 6, 13,189 rows": ["certify", find("mnist.npz"), "--classes", "5,6", *pixels],
    }
    print("| command | time | memory |\n| --- | --- | --- |")
    for name, arguments in commands.items():
        print("| {} | {:.1f} s | {:.2f} GB |".format(name, *measure(*arguments)), flush=True)
