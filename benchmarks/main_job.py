"""Time and memory of whole commands, worker processes included."""

import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

import psutil
from shared_data import find, text_like
from sklearn.datasets import dump_svmlight_file

RISKBOUND = "-m", "riskbound"


def measure(*arguments):
    """Seconds, and the peak of the summed resident memory in GB."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *arguments], **quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e9


if __name__ == "__main__":
    pixels = "--feature-range", "0,255", "--eps", "5%"
    folder = TemporaryDirectory()
    text = f"{folder.name}/text.svm"
    X, y = text_like(100_000, 100_000)
    X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
    dump_svmlight_file(X, y, text)
    commands = {
        "`--help`": ["--help"],
        "MNIST 5 v 6, 13,189 rows": ["certify", find("mnist.npz"), "--classes", "5,6", *pixels],
        "sparse, 100,000 x 100,000": ["certify", text, "--eps", "0.0001"],
        "MNIST, all 70,000 rows": ["certify", find("mnist.npz"), *pixels],
    }
    print("| command | time | memory |\n| --- | --- | --- |")
    for name, arguments in commands.items():
        print(
            "| {} | {:.1f} s | {:.2f} GB |".format(name, *measure(*RISKBOUND, *arguments)),
            flush=True,
        )
