"""Pages on a real kernel. All of these share one boot, whose node 2 has memory and no CPUs."""

import re
from collections import Counter

import pytest

from support.guest import ALL, BROKER, EVENTS_ONLY, MEGABYTE, NODE

pytestmark = [pytest.mark.both_kernels, pytest.mark.boot("--memory-node")]
FAR = 2


@pytest.fixture(autouse=True)
def no_balancing(guest):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", "0")


def start(guest, name, words):
    """A broker that fills its memory on node 0, and is then free to run anywhere."""
    unit = guest.run_unit(name, f"taskset -c 0-3 {BROKER} {words} name=filled", "LimitMEMLOCK=infinity")
    guest.until(lambda: guest.threads(unit, "filled"))
    pid = guest.main_pid(unit)
    guest.sh(f"taskset -apc 0-7 {pid}")
    return pid


def megabytes(guest, pid, policy=""):
    """By node, of the large anonymous mappings under this policy."""
    pages = Counter()
    for line in guest.read(f"/proc/{pid}/numa_maps").splitlines():
        if line.split()[1].startswith(policy) and re.search(r" anon=\d{4}", line):
            pages.update({int(node): int(count) for node, count in re.findall(r" N(\d)=(\d+)", line)})
    return {node: round(count / MEGABYTE) for node, count in pages.items() if count >= MEGABYTE // 2}


def rules(*names):
    return EVENTS_ONLY + "".join(f"[service {name}]\nnear = lan1\n" for name in names)


def explanation(guest, name):
    return " ".join(guest.sh(f"numatunectl explain {name}").split())


def test_pages_that_the_program_placed_stay_and_so_does_far_memory(guest):
    mbind = start(guest, "t-mbind", "private=96 interleave=3 private=16")
    far = start(guest, "t-far", f"private=96 demote={1 << FAR} private=16 lock")
    threads = start(guest, "t-threads", "thread-prefers=1 private=16")
    prefers = start(guest, "t-prefers", "prefer=1 private=96")
    interleaved = megabytes(guest, mbind, "interleave")
    assert set(interleaved) == {0, 1} and megabytes(guest, far) == {0: 16, FAR: 96}

    guest.start(rules("t-threads", "t-prefers", "t-mbind", "t-far"))
    guest.until(lambda: all(guest.service(name)["memory"]["moved_bytes"] >= 16 << 20
                            and not guest.service(name)["memory"]["moving"] for name in ("t-mbind", "t-far")), 90)
    assert megabytes(guest, mbind, "interleave") == interleaved and megabytes(guest, mbind, "default") == {1: 16}
    assert megabytes(guest, far) == {1: 16, FAR: 96}
    assert megabytes(guest, threads) == {0: 16} and megabytes(guest, prefers) == {0: 96}
    assert all(guest.runs_on(f"t-{name}.service", NODE[1]) for name in ("mbind", "far", "threads"))
    assert guest.runs_on("t-prefers.service", ALL)

    assert "stays on node 0, because it is interleaved by a policy of its own" in explanation(guest, "t-mbind")
    assert "96M of its memory stays on node 2, because it is on a node without CPUs" in explanation(guest, "t-far")
    assert "stays on node 0, because it is placed by a policy of its own" in explanation(guest, "t-threads")
    assert "cannot follow, because it is placed by a policy of its own" in explanation(guest, "t-prefers")
    assert not [finding for finding in guest.report()["findings"] if finding["subject"] in ("t-mbind", "t-far")]


def test_huge_pages_move_in_large_batches_past_a_busy_one_and_are_counted(guest):
    pid = start(guest, "t-app", "huge=200 hold=10")
    assert int(guest.sh(f"awk '/^AnonHuge/ {{ print $2 }}' /proc/{pid}/smaps_rollup")) >= 190 << 10
    guest.start(rules())
    guest.run_unit("t-trace", f"strace -f -o /tmp/moves -e trace=move_pages -p {guest.main_pid()}")
    guest.until(lambda: "TracerPid:\t0" not in guest.read(f"/proc/{guest.main_pid()}/status"))
    guest.reload(rules("t-app"))
    guest.until(lambda: megabytes(guest, pid) == {0: 2, 1: 198} and not guest.service("t-app")["memory"]["moving"], 90)

    assert 198 * MEGABYTE <= guest.report()["counters"]["pages_moved"] <= 199 * MEGABYTE
    guest.sh("systemctl stop t-trace")
    batches = [int(size) for size in re.findall(r"move_pages\(\d+, (\d+), \[[^]]*\], \[", guest.read("/tmp/moves"))]
    # Besides the full ones there are the last, the rest of the one with the busy page, and later tries of that page.
    assert sum(size >= 32 * MEGABYTE for size in batches) >= 5 and len(batches) <= 10, batches


def test_without_the_daemon_only_plan_and_explain_walk_page_tables(guest):
    def walks(verb):
        out = guest.attempt(f"strace -f -o /tmp/opened -e trace=openat numatunectl {verb}")[1]
        return f"proc/{pid}/numa_maps" in guest.read("/tmp/opened"), out

    pid = start(guest, "t-app", "prefer=1 private=96")
    guest.write("/etc/numatune.conf", rules("t-app"))
    assert not [verb for verb in ("status", "services", "metrics", "verify") if walks(verb)[0]]
    assert [note["code"] for note in guest.service("t-app")["notes"]] == ["memory-unexamined"]
    for verb in ("--json plan", "explain t-app"):
        walked, out = walks(verb)
        assert walked and "memory-stuck" in out

    guest.write("/etc/numatune.conf", "[service t-app]\ninterleave = 0-1\n")
    assert guest.service("t-app")["code"] == "restart-needed"
    guest.write("/etc/numatune.conf", "[service t-app]\npreferred = 0\n")
    assert guest.service("t-app")["state"] == "aligned"
