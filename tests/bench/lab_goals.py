"""Whether cost follows the work on a real kernel, and how soon a foreign write is undone. The daemon runs as its unit."""

import re
import time
from collections.abc import Callable
from contextlib import closing

from bench.rivals import Bench, show_goal
from support.guest import BROKER, NODE, Guest

EVENTS_ONLY = "[daemon]\ninterval = 1h\n"
UNIT_RULE, PROCESS_RULE = "[service t-app]\nnear = lan1\n", "[service app]\nprocess = broker\nnear = lan1\n"
# Longer than a service's target takes to settle, after which its memory is looked at once.
WARM_UP = 15
INTERVALS, REPAIR_LIMIT, RIVAL_SECONDS = 10, 15, 20
DISTURBANCES = {
    "Four unrelated scopes start": "for i in 1 2 3 4; do systemd-run --quiet --scope sleep 1; done",
    "Ten veth pairs come and go":
        "for i in $(seq 10); do ip link add a$i type veth peer name b$i; sleep 0.5; ip link del a$i; done"}


def cpu_seconds(guest: Guest) -> float:
    return int(guest.read("/sys/fs/cgroup/system.slice/numad-tune.service/cpu.stat").split()[1]) / 1e6


def add_bystanders(guest: Guest, count: int) -> None:
    guest.write("/run/crowd.sh", 'for i in $(seq "$1"); do sleep infinity & done; wait\n')
    unit = guest.run_unit(f"t-crowd{count}", f"sh /run/crowd.sh {count}", "TasksMax=infinity")
    guest.until(lambda: len(guest.read(f"/sys/fs/cgroup/system.slice/{unit}/cgroup.procs").split()) > count, 900)


def settle(guest: Guest, rules: str) -> None:
    guest.reload(rules)
    guest.until(lambda: guest.runs_on("t-app.service", NODE[1]))
    time.sleep(WARM_UP)


def count_process_reads(guest: Guest, action: Callable[[], object]) -> int:
    """How often the daemon opens a file of a process other than itself meanwhile. Tracing it spoils its CPU time."""
    pid = guest.main_pid()
    tracer = guest.run_unit("t-strace", f"strace -f -qq -e trace=file -o /run/trace -p {pid}")
    guest.until(lambda: "TracerPid:\t0\n" not in guest.read(f"/proc/{pid}/status"))
    action()
    guest.sh(f"systemctl stop {tracer}; systemctl reset-failed")
    return sum(int(found) != pid for found in re.findall(r'"/?proc/(\d+)[/"]', guest.read("/run/trace")))


def process_rule_interval(guest: Guest) -> tuple[float, float]:
    """Milliseconds of CPU, and files of processes opened."""
    settle(guest, f"[daemon]\ninterval = 2s\n{PROCESS_RULE}")
    before = cpu_seconds(guest)
    time.sleep(2 * INTERVALS)
    cost = (cpu_seconds(guest) - before) * 1000 / INTERVALS
    return cost, count_process_reads(guest, lambda: time.sleep(2 * INTERVALS)) / INTERVALS


def disturbance(guest: Guest, what: str, command: str) -> None:
    def disturb() -> None:
        guest.sh(command)
        time.sleep(3)

    def passes() -> int:
        """A report may itself lead to a pass, which is left time to run."""
        guest.report()
        time.sleep(3)
        return int(guest.report()["counters"]["passes"])

    first_pass = passes()
    time.sleep(3)
    before = cpu_seconds(guest)
    disturb()
    cost = cpu_seconds(guest) - before
    n_passes = guest.report()["counters"]["passes"] - first_pass
    time.sleep(3)
    n_reads = count_process_reads(guest, disturb)
    show_goal(f"{what}, among 2,000 processes", f"{n_passes} passes, {n_reads} reads, {cost:.2f} s of CPU",
              "no pass, and no process read", n_passes == n_reads == 0)


def bystanders(guest: Guest) -> None:
    guest.reset()
    guest.run_unit("t-app", f"{BROKER} idle=3")
    add_bystanders(guest, 50)
    guest.start(EVENTS_ONLY)
    few_ms, few_reads = process_rule_interval(guest)
    guest.reload(EVENTS_ONLY)
    add_bystanders(guest, 1950)
    many_ms, many_reads = process_rule_interval(guest)
    show_goal("An interval with a `process` rule, among 2,000 processes against 50",
              f"{many_reads:.0f} against {few_reads:.0f} reads, {many_ms:.0f} against {few_ms:.0f} ms",
              "a sweep of fixed size: under 2 times the reads", many_reads < 2 * max(few_reads, 1))

    # A restart, because the tick that is already due would outlast a reload.
    guest.write("/etc/numatune.conf", EVENTS_ONLY + UNIT_RULE)
    guest.sh("systemctl restart numad-tune")
    settle(guest, EVENTS_ONLY + UNIT_RULE)
    for what, command in DISTURBANCES.items():
        disturbance(guest, what, command)


def busiest_irqs(guest: Guest) -> list[int]:
    def counts() -> dict[int, int]:
        return {irq: sum(map(int, guest.read(f"/sys/kernel/irq/{irq}/per_cpu_count").split(","))) for irq in guest.irqs("lan1")}

    before = counts()
    # The daemon, too, needs an interval to see which are busy.
    time.sleep(12)
    after = counts()
    return sorted(after, key=lambda irq: before[irq] - after[irq])


def repair(guest: Guest, what: str, command: str) -> None:
    seconds = guest.call("time_repair", command, {"lan1": sorted(NODE[1])}, REPAIR_LIMIT)
    show_goal(what, f"over {REPAIR_LIMIT} s" if seconds is None else f"{seconds:.2f} s", "within 1 s",
              seconds is not None and seconds <= 1)


def rival(guest: Guest, irq: int) -> None:
    """It takes the interrupt back whenever it has lost it."""
    path, end, corrections = f"/proc/irq/{irq}/smp_affinity_list", time.monotonic() + RIVAL_SECONDS, 0
    guest.set_affinity(irq, "0")
    while time.monotonic() < end:
        if guest.read(path) != "0":
            corrections += 1
            guest.set_affinity(irq, "0")
        time.sleep(0.05)
    show_goal(f"A rival insists for {RIVAL_SECONDS} s", f"{corrections} corrections", "not fought: at most 5", corrections <= 5)


def foreign_writes(guest: Guest) -> None:
    guest.reset()
    guest.start()
    guest.until(guest.aligned)
    traffic = guest.traffic(12 + 3 * REPAIR_LIMIT + RIVAL_SECONDS + 10)
    try:
        # Each case has an interrupt of its own, since three corrections make one contested.
        first, second, third, fourth = busiest_irqs(guest)[:4]
        repair(guest, "A busy interrupt's smp_affinity_list is rewritten", f"echo 0 >/proc/irq/{first}/smp_affinity_list")
        repair(guest, "Its smp_affinity is", f"echo 1 >/proc/irq/{second}/smp_affinity")
        repair(guest, "The same after the kernel has dropped its caches",
               f"echo 2 >/proc/sys/vm/drop_caches; echo 0 >/proc/irq/{third}/smp_affinity_list")
        rival(guest, fourth)
    finally:
        traffic.wait()


def run(bench: Bench) -> None:
    with closing(Guest()) as guest:
        foreign_writes(guest)
        bystanders(guest)


def run_newer_kernel(bench: Bench) -> None:
    with closing(Guest("--kernel", "6.12")) as guest:
        foreign_writes(guest)
