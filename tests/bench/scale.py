"""How time and memory grow: each size beside a tenth of it."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from bench.rivals import Bench, Daemon, complete_for_irqbalance
from support.common import wait_for
from support.tree import Host


def large_host(root: Path, tenths: int) -> Host:
    host = Host(root, nodes=16 if tenths == 10 else 2, cores=32 if tenths == 10 else 26, nodes_per_socket=2)
    for index in range(20 * tenths):
        host.add_nic(f"eth{index}", index % len(host.nodes), 99)
    return host


def many_rules(root: Path, tenths: int) -> Host:
    host = Host(root)
    host.add_nic("eth0", 1)
    host.write("etc/numatune.conf.d/many.conf", "".join(f"[service s{n}]\nnear = eth0\n" for n in range(100 * tenths)))
    for index in range(100 * tenths):
        host.add_process("x", f"/system.slice/s{index}.service")
    return host


def many_interfaces(root: Path, tenths: int) -> Host:
    host = Host(root)
    host.add_nic("eth0", 1)
    for index in range(200 * tenths):
        host.add_stacked(f"vlan{index}", ["eth0"])
    host.write("etc/numatune.conf.d/many.conf", "[device vlan*]\nsmt = no")
    return host


def many_threads(root: Path, tenths: int) -> Host:
    host = Host(root)
    for _ in range(tenths):
        host.add_process("x", "/system.slice/x.service", ["worker"] * 1999)
    host.write("etc/numatune.conf.d/many.conf", "[service x]\nspread = node")
    return host


SIZES: dict[str, Callable[[Path, int], Host]] = {
    "1,024 CPUs and 20,000 interrupts": large_host, "1,000 rules, each with a process": many_rules,
    "2,000 interfaces": many_interfaces, "20,000 matched threads": many_threads}


def first_pass(host: Host) -> str:
    daemon = Daemon("numatune", host, 10)
    try:
        return f"{daemon.cpu_seconds() * 1000:7.0f} ms, peak {daemon.memory('VmHWM:'):5.1f} MiB"
    finally:
        daemon.close()


def irqbalance_on(host: Host) -> None:
    complete_for_irqbalance(host)
    last, start = host.devices["eth1"][0], time.monotonic()
    daemon = Daemon("irqbalance", host)
    try:
        wait_for(lambda: set() < daemon.affinity(last) <= host.nodes[1], 300, step=0.1)
        print(f"{'  irqbalance, to its first placement':<36}{time.monotonic() - start:7.1f} s, of which CPU "
              f"{daemon.cpu_seconds():.1f} s, peak {daemon.memory('VmHWM:'):.1f} MiB")
    finally:
        daemon.close()


def run(bench: Bench) -> None:
    for what, make in SIZES.items():
        figures = []
        for tenths in (10, 1):
            figures.append(first_pass(make(bench.scratch / "t", tenths)))
            shutil.rmtree(bench.scratch / "t")
        print(f"{what:<36}{figures[0]}; a tenth:{figures[1]}", flush=True)
        if make is large_host:
            irqbalance_on(make(bench.scratch / "t", 10))
            shutil.rmtree(bench.scratch / "t")
