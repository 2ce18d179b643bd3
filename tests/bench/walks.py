"""How much of the time the daemon spends in a process's page tables, however hard it is asked.

The daemon runs on a tree, so it changes nothing. The tree's numa_maps is a link to that of a real process, so each walk is
the running kernel's. The service's node is full, so no page moves."""

import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from bench.goals import call, new_host
from bench.rivals import Bench, Daemon, show_goal
from support.common import BUILD
from support.openings import Openings
from support.tree import NODE_DIR, Host

SIZES_MIB, WALKS, PAUSE, PATIENCE = (256, 2560), 3, 0.5, 600
HOLDER = """import mmap, sys
memory = mmap.mmap(-1, int(sys.argv[1]) << 20, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
for offset in range(0, len(memory), mmap.PAGESIZE):
    memory[offset] = 1
print(flush=True)
sys.stdin.read()"""


@dataclass
class Turn:
    time: float
    walks: int
    worker_seconds: float


@dataclass
class Subject:
    name: str
    judged: bool
    host: Host
    daemon: Daemon
    openings: Openings
    turns: list[Turn] = field(default_factory=list)

    def worker_seconds(self) -> float:
        """The CPU time of all of the daemon's threads but its loop, which is asleep."""
        pid = self.daemon.process.pid
        return self.daemon.cpu_seconds() - int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9


def set_up(stack: ExitStack, bench: Bench, build: Path, mib: int) -> Subject:
    holder = stack.enter_context(subprocess.Popen([sys.executable, "-c", HOLDER, str(mib)], stdin=subprocess.PIPE,
                                                  stdout=subprocess.PIPE))
    assert holder.stdout and holder.stdout.readline()
    host = stack.enter_context(new_host(bench, ""))
    host.write(f"{NODE_DIR}/node1/meminfo", "Node 1 MemTotal: 67108864 kB\nNode 1 MemFree: 0 kB")
    pid = host.add_process("x", "/system.slice/x.service")
    host.processes.allocate(pid, mib, 0)
    link, numa_maps = host.root / f"proc/{pid}/numa_maps", Path(f"/proc/{holder.pid}/numa_maps")
    link.unlink()
    link.symlink_to(numa_maps)
    daemon = stack.enter_context(closing(Daemon("numatune", host, bus=True, build=build)))
    return Subject(f"{mib} MiB" + ("" if build == BUILD else f", {build}"), build == BUILD, host, daemon,
                   stack.enter_context(closing(Openings(numa_maps))))


def pester(subject: Subject, turn: int) -> None:
    """A rule with a new name makes a new workload, of whose memory nothing is known."""
    subject.host.write("etc/numatune.conf.d/bench.conf", f"[service rule{turn}]\nunit = x.service\nnear = eth0")
    subject.daemon.programs.ask("reload")
    call(subject.daemon, "Describe")


def take_turn(subjects: list[Subject], number: int) -> None:
    before = [(subject.openings.count(), subject.worker_seconds()) for subject in subjects]
    began = time.monotonic()
    for subject in subjects:
        pester(subject, number)
    time.sleep(PAUSE)
    for subject, (walks, seconds) in zip(subjects, before):
        subject.turns.append(Turn(began, subject.openings.count() - walks, subject.worker_seconds() - seconds))


def report(subject: Subject) -> None:
    """Each walk is set against the time until the next, so the last one only marks the end."""
    *walked, last = [turn for turn in subject.turns if turn.walks]
    other_work = statistics.median([turn.worker_seconds for turn in subject.turns if not turn.walks] or [0])
    seconds, walks = sum(turn.worker_seconds - other_work for turn in walked), sum(turn.walks for turn in walked)
    span = last.time - walked[0].time
    show_goal(f"Time in the page tables of {subject.name}",
              f"{100 * seconds / span:.3f}%, in {walks} walks of {1000 * seconds / walks:.1f} ms, {span / walks:.1f} s apart",
              "at most 0.1%", seconds / span <= 0.001 if subject.judged else None)


def run(bench: Bench) -> None:
    with ExitStack() as stack:
        subjects = [set_up(stack, bench, build, mib) for build in filter(None, [BUILD, bench.against]) for mib in SIZES_MIB]
        began, turns = time.monotonic(), 0
        while min(subject.openings.count() for subject in subjects) <= WALKS and time.monotonic() < began + PATIENCE:
            take_turn(subjects, turns)
            turns += 1

    print(f"{turns} reloads and as many calls of Describe(), in {time.monotonic() - began:.0f} s")
    for subject in subjects:
        report(subject)
