"""What each daemon costs on the 112-CPU capture, or on a generated host of that size."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.rivals import DAEMONS, Bench, Daemon, compare, complete_for_irqbalance, show_goal, write_table
from support.common import BUILD, CAPTURES, cpus, wait_for
from support.tree import Host, Tree

CAPTURE = CAPTURES / "nto-r750-112cpu.tgz"
PASSES, WIDTH = 10, 112


def make_tree(root: Path) -> Tree:
    if CAPTURE.exists():
        subprocess.run([sys.executable, CAPTURES / "unpack", CAPTURE, root, "--misplace"], check=True)
        return Tree(root)
    host = Host(root, cores=28)
    for index in range(16):
        host.add_nic(f"eth{index}", index % 2, 112)
    complete_for_irqbalance(host)
    return host


def local_cpus_of_queues(tree: Tree, names: dict[int, str]) -> dict[int, set[int]]:
    return {int(vector.name): cpus(tree.read(f"sys/devices/system/node/node{int((device / 'numa_node').read_text())}/cpulist"))
            for device in tree.root.glob("sys/bus/pci/devices/*") for vector in device.glob("msi_irqs/*")
            if "-TxRx-" in names[int(vector.name)] and ":" not in names[int(vector.name)]}


def per_pass(daemon: Daemon, names: dict[int, str], firing: list[int]) -> float:
    """Milliseconds of CPU for each one-second interval."""
    tree, start, before = daemon.tree, time.monotonic(), daemon.cpu_seconds()
    while time.monotonic() < start + PASSES:
        if firing:
            tree.counts.update({irq: 250 for irq in firing})
            tree.ticks += 50
            tree.softirq.update({cpu: 10 for cpu in range(WIDTH)})
            tree.write_stat(range(WIDTH))
            write_table(tree, WIDTH, names)
        time.sleep(0.5)
    return (daemon.cpu_seconds() - before) / (time.monotonic() - start) * 1000


def measure(name: str, root: Path, build: Path = BUILD) -> list[float]:
    tree = make_tree(root)
    names = dict(sorted((int(path.parent.name), path.read_text().strip()) for path in root.glob("sys/kernel/irq/*/actions")))
    queues = local_cpus_of_queues(tree, names)

    start, daemon = time.monotonic(), Daemon(name, tree, 10, build=build)
    placed = time.monotonic() - start
    try:
        # numatune says when it is ready; either way the files have the last word.
        wait_for(lambda: all(set() < daemon.affinity(irq) <= local for irq, local in queues.items()),
                 0 if name == "numatune" else 60)
        placed = placed if name == "numatune" else time.monotonic() - start
    finally:
        daemon.close()

    daemon = Daemon(name, tree, bus=True, build=build)
    try:
        time.sleep(3.5)
        idle = per_pass(daemon, names, [])
        figures = [placed * 1000, idle, per_pass(daemon, names, list(queues)), daemon.memory()]
        if name == "numatune":
            times = []
            for _ in range(11):
                time.sleep(0.4)
                start = time.monotonic()
                daemon.programs.run(daemon.programs.ctl, "status")
                times.append((time.monotonic() - start) * 1000)
            print(f"numatunectl status: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")
        return figures
    finally:
        daemon.close()


def run(bench: Bench) -> None:
    print(f"host: {CAPTURE.name if CAPTURE.exists() else 'generated'}")
    rows = [("Start to all queues placed", "ms"), ("Idle pass", "ms"), ("Pass with every queue firing", "ms"),
            ("Private memory", "MiB")]
    ours, theirs = (measure(name, bench.scratch / name) for name in DAEMONS)
    for (what, unit), *values in zip(rows, ours, theirs):
        compare(what, unit, values)
    ratio = theirs[2] / ours[2]
    show_goal("A pass with every queue firing", f"{ratio:.1f} times cheaper than irqbalance", "10 times", ratio >= 10)

    if bench.against:
        print(f"-- {bench.against}:", flush=True)
        for (what, unit), *values in zip(rows, measure("numatune", bench.scratch / "other", bench.against), theirs):
            compare(what, unit, values)
