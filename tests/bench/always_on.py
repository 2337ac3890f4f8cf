"""always_on.py [PROCESSES]: the live pipeline and the rotating recorder must not grow.

Both record the same work: a million short processes, beside a JIT runtime that never stops
compiling. This prints each tool's peak of anonymous memory and of descriptors in each quarter of
the run, and fails if the last quarter needs clearly more than the second and third.
"""
import os
import re
import subprocess
import sys
import tempfile
import time

HERE = os.path.dirname(os.path.abspath(__file__))
EVENTS = "-q -e cpu-clock -F 999 -g"
WORK = f"""
node --perf-basic-prof {HERE}/compiling.js & node=$!
seq $0 | xargs -n1 -P2 true
touch done; kill $node; wait; rm /tmp/perf-$node.map
"""
PIPELINE = f"""
pfx-record {EVENTS} pfx-record {EVENTS} --switch-output=2s --switch-max-files 3 \\
    sh -c '{WORK}' $0 | pfx-decode | pfx-filter --comms node,true,xargs | pfx-symbolize -q | pfx-fmt
"""


def children(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        return file.read().split()


def usage(pid):
    with open(f"/proc/{pid}/status") as file:
        size = int(re.search(r"RssAnon:\s+(\d+)", file.read())[1])
    return size / 1000, len(os.listdir(f"/proc/{pid}/fd"))


def watch(processes):
    """The usage of each tool over time, by its name."""
    shell = subprocess.Popen(["bash", "-o", "pipefail", "-c", PIPELINE, str(processes)],
                             stdout=subprocess.DEVNULL)
    time.sleep(1)
    tools = dict(zip(("pfx-record", "pfx-decode", "pfx-filter", "pfx-symbolize", "pfx-fmt"),
                     children(shell.pid)))
    tools["pfx-record --switch-output"] = children(tools["pfx-record"])[0]
    history = {name: [] for name in tools}
    while shell.poll() is None and not os.path.exists("done"):
        for name, pid in tools.items():
            history[name].append(usage(pid))
        time.sleep(0.2)
    if shell.wait():
        sys.exit("failed: the pipeline")
    return history


def quarters(values):
    return [max(values[len(values) * i // 4:len(values) * (i + 1) // 4]) for i in range(4)]


def grows(peaks, slack):
    return peaks[3] > 1.1 * max(peaks[1:3]) + slack


def main(processes=1_000_000):
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["XDG_CACHE_HOME"] = directory
        history = watch(processes)
    print(f"\n| {processes:,} processes | MB in each quarter | descriptors |\n|---|---|---|")
    growing = []
    for name, usages in history.items():
        memory, descriptors = map(quarters, zip(*usages))
        print(f"| {name} | {', '.join(f'{size:.1f}' for size in memory)} "
              f"| {', '.join(map(str, descriptors))} |")
        if grows(memory, 2) or grows(descriptors, 4):
            growing.append(name)
    if growing:
        sys.exit(f"still growing: {', '.join(growing)}")


main(*map(int, sys.argv[1:]))
