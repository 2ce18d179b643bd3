"""Whether cost follows the work, on trees. Each figure is printed beside its goal."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from bench.rivals import Bench, Daemon, show_goal
from support.common import BUILD
from support.programs import NAME, PATH
from support.tree import Host

HOUR, PATIENCE = 3600, 60
# Longer than a service's target takes to settle, after which its memory is looked at once.
WARM_UP = 12
CALLS = {"Summarize": [NAME, "Summarize"], "Describe": [NAME, "Describe"],
         "GetAll": ["org.freedesktop.DBus.Properties", "GetAll", "s", NAME],
         "GetManagedObjects": ["org.freedesktop.DBus.ObjectManager", "GetManagedObjects"]}


@contextmanager
def new_host(bench: Bench, rules: str) -> Iterator[Host]:
    host = Host(Path(mkdtemp(dir=bench.scratch)), cores=16)
    host.add_nic("eth0", 1)
    host.processes.events.enable()
    host.write("etc/numatune.conf.d/bench.conf", rules)
    yield host
    shutil.rmtree(host.root)


def call(daemon: Daemon, method: str) -> None:
    daemon.programs.busctl("--quiet", "--timeout=120", "call", NAME, PATH, *CALLS[method])


def wait_until_idle(daemon: Daemon) -> bool:
    """Returns False if it is still at work after PATIENCE."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        before = daemon.cpu_seconds()
        time.sleep(0.5)
        if daemon.cpu_seconds() - before < 0.001:
            return True
    return False


def per_interval(hosts: list[tuple[Host, Path]], interval: int) -> list[float]:
    """Milliseconds of CPU in each of ten intervals, for daemons of these builds that run side by side."""
    with ExitStack() as stack:
        daemons = [stack.enter_context(closing(Daemon("numatune", host, interval, build=build))) for host, build in hosts]
        time.sleep(WARM_UP)
        before = [daemon.cpu_seconds() for daemon in daemons]
        time.sleep(10 * interval)
        after = [daemon.cpu_seconds() for daemon in daemons]
    return [(later - earlier) * 1000 / 10 for earlier, later in zip(before, after)]


def among_bystanders(bench: Bench, build: Path, match: str) -> tuple[float, str]:
    rules = f"[service x]\n{match}\nnear = eth0"
    with new_host(bench, rules) as crowded, new_host(bench, rules) as quiet:
        for host, count in [(crowded, 5000), (quiet, 50)]:
            host.add_process("server", "/system.slice/x.service", ["worker"] * 3)
            for index in range(count):
                host.add_process("other", f"/system.slice/other{index // 10}.service")
        large, small = per_interval([(crowded, build), (quiet, build)], 1)
    return large / small, f"{large:.2f} against {small:.2f} ms"


def with_instances(bench: Bench, build: Path, keys: str, count: int) -> list[float]:
    """Seconds of CPU for the start, with whatever it puts off, and for a call of GetManagedObjects. Empty if it never rests."""
    with new_host(bench, f"[service w]\nunit = w@*.service\n{keys}") as host:
        for index in range(count):
            host.add_process("worker", f"/system.slice/system-w.slice/w@{index}.service")
        with closing(Daemon("numatune", host, HOUR, bus=True, build=build)) as daemon:
            time.sleep(WARM_UP)
            if not wait_until_idle(daemon):
                return []
            start, calls = daemon.cpu_seconds(), []
            for _ in range(3):
                before = daemon.cpu_seconds()
                call(daemon, "GetManagedObjects")
                calls.append(daemon.cpu_seconds() - before)
                wait_until_idle(daemon)
            return [start, statistics.median(calls)]


def share_while_polled(daemon: Daemon, method: str) -> float:
    def poll() -> None:
        while time.monotonic() < start + 5:
            call(daemon, method)

    wait_until_idle(daemon)
    start, before = time.monotonic(), daemon.cpu_seconds()
    with ThreadPoolExecutor(3) as pool:
        for client in [pool.submit(poll) for _ in range(3)]:
            client.result()
    return (daemon.cpu_seconds() - before) / (time.monotonic() - start)


def bystanders(bench: Bench, build: Path) -> None:
    for match in ("unit = x", "process = server"):
        ratio, detail = among_bystanders(bench, build, match)
        show_goal(f"An interval with `{match}`, among 5,000 processes against 50", f"{ratio:.1f} times ({detail})",
                  "under 2 times", ratio < 2)


def instances(bench: Bench, build: Path) -> None:
    for keys, kind in [("near = eth0", "instances"), ("near = eth0\npreferred = 1", "instances with a policy")]:
        many, few = (with_instances(bench, build, keys, count) for count in (4000, 400))
        if not (many and few):
            show_goal(f"Start, 4,000 {kind} against 400", f"still at work after {PATIENCE} s", "at most 15 times", False)
        for what, large, small in zip(["Start", "GetManagedObjects"], many, few):
            show_goal(f"{what}, 4,000 {kind} against 400", f"{large / small:.1f} times ({large:.3f} against {small:.3f} s)",
                      "at most 15 times", large / small <= 15)


def polling(bench: Bench, build: Path) -> None:
    with new_host(bench, "") as host:
        for index in range(1, 1000):
            host.add_nic(f"eth{index}", index % 2, 1)
        with closing(Daemon("numatune", host, 10, bus=True, build=build)) as daemon:
            for method in CALLS:
                share = share_while_polled(daemon, method)
                show_goal(f"Three clients call {method} without pause, 1,000 devices", f"{share:.0%} busy", "at most 20%",
                          share <= 0.2)


def idle_threads(bench: Bench) -> None:
    def measure(build: Path) -> float:
        with new_host(bench, "[service x]\nnear = eth0") as host:
            for _ in range(15):
                host.add_process("server", "/system.slice/x.service", ["worker"] * 1999)
            return per_interval([(host, build)], 2)[0]

    what, goal, cost = "An interval with 30,000 idle matched threads", "a twentieth of the first release's", measure(BUILD)
    if bench.against:
        other = measure(bench.against)
        show_goal(what, f"{cost:.1f} against {other:.1f} ms: 1/{other / cost:.1f}", goal, cost <= other / 20)
    else:
        show_goal(what, f"{cost:.1f} ms; compare with --against", goal, None)


def on_each_build(measure: Callable[[Bench, Path], None], bench: Bench) -> None:
    measure(bench, BUILD)
    if bench.against:
        print(f"-- {bench.against}:", flush=True)
        measure(bench, bench.against)


PARTS: dict[str, Callable[[Bench], None]] = {
    "bystanders": partial(on_each_build, bystanders), "threads": idle_threads,
    "instances": partial(on_each_build, instances), "polling": partial(on_each_build, polling)}
