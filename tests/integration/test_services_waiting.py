"""Page moves, and all else that can make the daemon's workers wait. The loop must go on meanwhile."""

import itertools
import json
import signal
from contextlib import ExitStack

import pytest

from support.common import mask_cpus, wait_for
from support.tree import NODE_DIR

FAST = "[daemon]\ninterval = 100ms\n"
ALL, NODE_0, NODE_1 = "0-7", "0-3", "4-7"
XPS = "sys/class/net/eth1/queues/tx-0/xps_cpus"


@pytest.fixture
def processes(host):
    host.processes.events.enable()
    return host.processes


def start_service(processes, name, mib, node, kind="private"):
    pid = processes.start(name, f"/system.slice/{name}.service")
    processes.allocate(pid, mib, node, kind)
    return pid


def assert_the_loop_runs(programs, host):
    irq = host.devices["eth0"][0]
    wait_for(lambda: host.affinity(irq) <= host.nodes[0])
    host.set_affinity(irq, "7")
    wait_for(lambda: host.affinity(irq) <= host.nodes[0])
    assert programs.ask("status")["mode"] == "act"


# By service: its keys; the MiB, node and kind of its memory; and the node where that ends. Node 0 has 42 MiB free.
PAGE_MOVES = {
    "private": ("near = eth1", 20, 0, "private", 1),
    "spread": ("near = eth1\nspread = core", 20, 0, "private", 1),
    "shared": ("near = eth1", 20, 0, "shared", 0),
    "bound": ("near = eth1", 20, 0, "bound", 0),
    "huge": ("near = eth1", 20, 0, "huge", 0),
    "unwanted": ("near = eth1\nmove-memory = no", 20, 0, "private", 0),
    "some-threads": ("near = eth1\nthreads = some*", 20, 0, "private", 0),
    "flapping": ("near = bond0", 20, 0, "private", 0),
    "tight": ("near = eth0", 40, 1, "private", 1),
    "tight-forced": ("near = eth0\nforce = memory-fit", 40, 1, "private", 0),
    "too-large": ("near = eth0\nforce = memory-fit", 60, 1, "private", 1),
}


def test_pages_follow_once_their_own_target_has_settled(programs, host, processes):
    """The cases share the ten seconds of settling, during which other rules and threads come and go, and a bond flaps."""
    def findings():
        return {(finding["subject"], finding["code"]) for finding in programs.ask("status")["findings"]}

    def memory():
        return {name: processes.memory_mib(pid) for name, pid in pids.items()}

    def disturb_and_look():
        command = processes.start("command", "/user.slice")
        programs.ask("register", command, "--near=eth0")
        processes.exit(command)
        processes.clone(pids["spread"])
        host.fail_over("bond0", next(ports))
        return memory() == wanted and ("too-large", "page-move-failed") in findings()

    host.add_stacked("bond0", ["eth0", "eth1"], active="eth1")
    host.write(f"{NODE_DIR}/node0/meminfo", f"Node 0 MemTotal: 67108864 kB\nNode 0 MemFree: {42 * 1024} kB")
    host.write("etc/numatune.conf", FAST + "".join(f"[service {name}]\n{case[0]}\n" for name, case in PAGE_MOVES.items()))
    pids = {name: start_service(processes, name, *case[1:4]) for name, case in PAGE_MOVES.items()}
    wanted = {name: {node: mib} for name, (_, mib, _, _, node) in PAGE_MOVES.items()}
    before, ports = memory(), itertools.cycle(["eth0", "eth1"])

    programs.start(host.root)
    processes.wait_until_on(NODE_1, pids["private"])
    assert memory() == before
    wait_for(disturb_and_look, 60, lambda: (memory(), findings()), step=0.5)
    assert ("tight", "memory-fit") in findings()
    wait_for(lambda: programs.service("private")["memory"]["local_share"] == 1)
    assert programs.service("private")["memory"]["moved_bytes"] == 20 << 20 and memory() == wanted


def test_revert_returns_while_a_page_move_is_stuck(programs, host, processes):
    def half_moved():
        """One of the two is always blocked, by turns. So once one has moved, the move is stuck at the other."""
        with programs.frozen(daemon):
            if any(processes.memory_mib(pid) == {1: 8} for pid in pids):
                return True
            blocking.close()
            blocking.enter_context(processes.blocked(next(turns)))
        return False

    pids = [start_service(processes, "x", 8, 0) for _ in range(2)]
    turns = itertools.cycle(pids)
    host.write("etc/numatune.conf", f"{FAST}[service x]\nnear = eth1")
    daemon = programs.start(host.root)
    processes.wait_until_on(NODE_1, *pids)
    with ExitStack() as blocking:
        wait_for(half_moved, 60, step=0.05)
        assert {0: 8} in map(processes.memory_mib, pids)
        assert_the_loop_runs(programs, host)
        programs.ask("revert")
        assert processes.affinities(*pids) == [ALL, ALL]
        assert json.loads(host.read("run/numatune/state.json"))["paused"]
        programs.stop(daemon, signal.SIGKILL)
        programs.start(host.root)
        assert programs.ask("status")["mode"] == "paused" and processes.affinities(*pids) == [ALL, ALL]


def test_only_the_blocked_service_waits_and_it_says_so(programs, host, processes):
    stuck, healthy = start_service(processes, "stuck", 100, 0), start_service(processes, "healthy", 100, 0)
    host.write("etc/numatune.conf", f"{FAST}[service stuck]\nnear = eth1\n[service healthy]\nnear = eth1")
    with processes.blocked(stuck):
        daemon = programs.start(host.root)
        processes.wait_until_on(NODE_1, healthy)
        wait_for(lambda: "blocked" in programs.service("stuck")["reason"], show=lambda: programs.service("stuck"))
        assert programs.service("stuck")["state"] == "measuring" and processes.affinity(stuck) == ALL
        programs.stop(daemon)
        programs.start(host.root)
        assert_the_loop_runs(programs, host)
    processes.wait_until_on(NODE_1, stuck)


def test_a_hung_filesystem_holds_up_only_the_rule_that_names_it(programs, host, processes):
    store, web = processes.start("store", "/system.slice/store.service"), processes.start("web", "/system.slice/web.service")
    (host.root / "srv/data").mkdir(parents=True)
    (host.root / "srv/data/block").symlink_to("/dev/nvme0n1")
    host.write("etc/numatune.conf", f"{FAST}[service store]\nnear = file:/srv/data/block\n[service web]\nnear = eth0")
    with host.hung("srv"):
        programs.start(host.root)
        processes.wait_until_on(NODE_0, web)
        programs.wait_for_service("store", code="lookup-pending")
        assert processes.affinity(store) == ALL
    processes.wait_until_on(NODE_1, store)

    # The last answer serves for as long as the next one takes.
    with host.hung("srv"):
        programs.ask("reload")
        assert_the_loop_runs(programs, host)
        assert processes.affinity(store) == NODE_1
        programs.ask("revert")
        assert processes.affinities(store, web) == [ALL, ALL]


def test_the_network_lock_holds_up_only_routes_and_steering(programs, host, processes):
    routed, web = processes.start("routed", "/system.slice/routed.service"), processes.start("web", "/system.slice/web.service")
    host.write("proc/net/route", "Iface Destination Gateway Flags RefCnt Use Metric Mask\neth1 00000000 0 3 0 0 0 00000000")
    host.write("etc/numatune.conf",
               f"{FAST}[device eth1]\nxps = yes\n[service routed]\nnear = ip:default\n[service web]\nnear = eth0")
    with host.network_locked():
        daemon = programs.start(host.root)
        processes.wait_until_on(NODE_0, web)
        assert_the_loop_runs(programs, host)
        programs.wait_for_service("routed", code="lookup-pending")
        assert not mask_cpus(host.read(XPS))
    processes.wait_until_on(NODE_1, routed)
    wait_for(lambda: mask_cpus(host.read(XPS) or "0"))

    with host.network_locked():
        assert_the_loop_runs(programs, host)
        programs.stop(daemon)
    programs.oneshot(host.root, "--revert")
    assert not mask_cpus(host.read(XPS)) and processes.affinities(routed, web) == [ALL, ALL]


def test_a_one_shot_run_fails_for_what_it_could_not_wait_for(programs, host):
    host.write("etc/numatune.conf", "[device eth1]\nxps = yes")
    with host.network_locked():
        assert "waits for the kernel's network lock" in programs.oneshot(host.root, status=1)
    assert not mask_cpus(host.read(XPS)) and host.used("eth1") <= host.nodes[1]


def test_a_revert_follows_a_rename_and_holds_up_no_other_command(programs, host):
    host.write("etc/numatune.conf", f"{FAST}[device driver:i40e]\nxps = yes")
    programs.start(host.root)
    wait_for(lambda: mask_cpus(host.read(XPS)))
    with host.network_locked():
        revert = programs.spawn(programs.ctl, "revert", log="revert.log")
        wait_for(lambda: json.loads(host.read("run/numatune/state.json"))["paused"])
        programs.ask("reload")
        assert revert.poll() is None

        folder = f"{host.paths['eth1']}/net"
        (host.root / folder / "eth1").rename(host.root / folder / "lan1")
        (host.root / "sys/class/net/eth1").unlink()
        host.link("sys/class/net/lan1", f"{folder}/lan1")
    assert revert.wait(30) == 0 and not mask_cpus(host.read(XPS.replace("eth1", "lan1")))
