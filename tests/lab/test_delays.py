"""Nothing that hangs holds up the daemon, and nothing that goes on elsewhere puts off its work."""

import json

import pytest

from support.common import cpu_mask
from support.guest import ALL, BROKER, EVENTS_ONLY, FAST, MEGABYTE, NODE

# A call that hangs must fail its test, and not the whole run.
PATIENTLY = "timeout -s KILL 30"
FROZEN_FILE = "/mnt/frozen/file"


class FrozenFilesystem:
    """Whoever writes to its file sleeps until the thaw, and cannot be killed."""

    def __init__(self, guest):
        self.guest = guest
        guest.undo("umount /mnt/frozen; rm /tmp/frozen.img")
        guest.sh(f"""mkdir -p /mnt/frozen; mke2fs -q -t ext4 /tmp/frozen.img 8M; mount /tmp/frozen.img /mnt/frozen
                     head -c 4096 /dev/zero >{FROZEN_FILE}; fsfreeze --freeze /mnt/frozen""")

    def wait_until_blocked(self, pid, function):
        self.guest.until(lambda: "disk sleep" in self.guest.read(f"/proc/{pid}/status")
                         and function in self.guest.read(f"/proc/{pid}/stack"), 60)

    def thaw(self):
        self.guest.attempt("fsfreeze --unfreeze /mnt/frozen")


@pytest.fixture
def frozen(guest):
    filesystem = FrozenFilesystem(guest)
    yield filesystem
    filesystem.thaw()


@pytest.fixture
def no_balancing(guest):
    """Only numatune moves pages."""
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", "0")


def check_that_the_daemon_works(guest):
    """It answers, repairs an interrupt, and places a unit that its rules put near lan1."""
    guest.sh(f"{PATIENTLY} numatunectl status")
    guest.set_affinity(guest.receive_irqs("lan1")[0], "0")
    unit = guest.run_unit("t-app", BROKER)
    guest.until(lambda: guest.aligned() and guest.runs_on(unit, NODE[1]))


@pytest.mark.both_kernels
def test_revert_returns_while_a_page_move_is_stuck(guest, frozen, no_balancing):
    unit, pid = guest.start_on_node_0(f"private=400 await-move hold-memory-lock={FROZEN_FILE}", 395 * MEGABYTE)
    guest.start("[service t-app]\nnear = lan1\n")
    daemon = guest.main_pid()
    frozen.wait_until_blocked(pid, "madvise")
    assert guest.service("t-app")["memory"]["moving"]

    guest.sh(f"{PATIENTLY} numatunectl revert")
    assert guest.runs_on(unit, ALL, 2) and guest.main_pid() == daemon
    assert json.loads(guest.read("/run/numatune/state.json"))["paused"]

    guest.sh(f"kill -9 {daemon}")
    frozen.thaw()
    guest.until(lambda: guest.main_pid() not in (0, daemon) and guest.attempt("systemctl is-active numad-tune")[0] == 0)
    assert guest.report()["mode"] == "paused" and guest.runs_on(unit, ALL)


@pytest.mark.both_kernels
def test_only_the_blocked_service_waits_to_be_measured(guest, frozen):
    def only_one_waits():
        entry = guest.service("t-blocked")
        return guest.runs_on(other, NODE[1]) and entry["state"] == "measuring" and "blocked" in entry["reason"]

    # The memory of a smaller service is not looked at before it is moved.
    blocked = guest.run_unit("t-blocked", f"{BROKER} private=80 hold-memory-lock={FROZEN_FILE}")
    other = guest.run_unit("t-other", f"{BROKER} private=80 name=filled")
    frozen.wait_until_blocked(guest.main_pid(blocked), "madvise")
    guest.until(lambda: guest.threads(other, "filled"))
    guest.start(FAST + "[service t-blocked]\nnear = lan1\n[service t-other]\nnear = lan1\n")
    guest.until(only_one_waits)
    assert guest.runs_on(blocked, ALL, 2)

    guest.sh(f"{PATIENTLY} systemctl restart numad-tune")
    guest.until(only_one_waits)
    frozen.thaw()
    guest.until(lambda: guest.runs_on(blocked, NODE[1]))


def test_a_file_selector_on_a_hung_filesystem(guest):
    guest.write("/mnt/hung/data", "")
    guest.run_unit("t-db", BROKER)
    guest.start(FAST + "[service t-db]\nnear = file:/mnt/hung/data\n[service t-app]\nnear = lan1\n")
    # Nobody serves this mount, so every lookup waits until its descriptor is closed.
    guest.undo("umount -l /mnt/hung")
    guest.write("/tmp/hang", """exec 3<>/dev/fuse
                                mount -ic -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung /mnt/hung
                                exec sleep 300""")
    hang = guest.run_unit("t-hang", "sh /tmp/hang")
    try:
        guest.until(lambda: "/mnt/hung" in guest.read(f"/proc/{guest.main_pid()}/mountinfo"))
        guest.sh(f"{PATIENTLY} numatunectl reload")
        check_that_the_daemon_works(guest)
        guest.sh(f"{PATIENTLY} numatunectl revert; {PATIENTLY} systemctl stop numad-tune")
        assert guest.runs_on("t-app.service", ALL)
    finally:
        guest.sh(f"systemctl stop {hang}")


@pytest.mark.both_kernels
def test_a_held_network_lock(guest, frozen):
    routed = guest.run_unit("t-routed", BROKER)
    guest.start(FAST + "[device lan1]\nxps = yes\n[service t-routed]\nnear = ip:198.18.1.1\n[service t-app]\nnear = lan1\n")
    guest.until(lambda: guest.runs_on(routed, NODE[0]))
    holder = guest.run_unit("t-holder", f"{BROKER} hold-network-lock={FROZEN_FILE}")
    frozen.wait_until_blocked(guest.main_pid(holder), "ethtool")
    # A NIC's reset comes with events, which send the daemon to look at it.
    guest.write("/sys/class/net/lan1/uevent", "change")
    guest.write("/sys/class/net/lan1/device/../uevent", "bind")

    check_that_the_daemon_works(guest)
    assert guest.runs_on(routed, NODE[0])
    frozen.thaw()
    guest.sh("numatunectl revert")
    assert guest.runs_on(routed, ALL) and guest.runs_on("t-app.service", ALL)


def test_pages_move_while_other_rules_come_and_go(guest, no_balancing):
    _, pid = guest.start_on_node_0("private=40", 38 * MEGABYTE)
    guest.start("[service t-app]\nnear = lan1\n")
    guest.write("/tmp/runs", "for i in $(seq 60); do numatunectl run --near=lan0 -- sleep 2; sleep 1; done")
    runs = guest.run_unit("t-runs", "sh -e /tmp/runs")
    guest.until(lambda: guest.pages(pid)[1] >= 38 * MEGABYTE)
    assert guest.threads(runs)


def test_pages_move_while_threads_come_and_go(guest, no_balancing):
    _, pid = guest.start_on_node_0("private=40 churn", 38 * MEGABYTE)
    guest.start("[service t-app]\nnear = lan1\nspread = core\n")
    guest.until(lambda: guest.pages(pid)[1] >= 38 * MEGABYTE)


@pytest.mark.both_kernels
@pytest.mark.parametrize("file, text, drop_caches", [("smp_affinity_list", "0", False),
                                                     ("smp_affinity", cpu_mask({0}, 8), True)], ids=["list", "mask-uncached"])
def test_a_busy_interrupt_is_repaired_without_waiting_for_the_interval(guest, file, text, drop_caches):
    def counts():
        return {irq: sum(map(int, guest.read(f"/sys/kernel/irq/{irq}/per_cpu_count").split(",")))
                for irq in guest.receive_irqs("lan1")}

    before = counts()
    guest.run_unit("t-ping", "ping -q -i 0.01 -w 90 198.18.2.1", "CPUAffinity=4")
    busy = guest.until(lambda: [irq for irq, count in counts().items() if count > before[irq] + 100])[0]
    guest.start(EVENTS_ONLY)
    guest.until(guest.aligned)
    # The passes that follow a start would find the change too, so let them go by.
    started = counts()[busy]
    guest.until(lambda: counts()[busy] > started + 300)

    if drop_caches:
        # An entry that was used lately survives the first round.
        guest.sh("for round in 1 2 3; do echo 2 >/proc/sys/vm/drop_caches; done")
    guest.write(f"/proc/irq/{busy}/{file}", text)
    guest.until(guest.aligned, 20)
    assert guest.report()["counters"]["irq_moves"]["drift"] == 1
