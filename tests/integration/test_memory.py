"""Which pages stay, what that means for the threads, and how seldom anybody looks."""

import errno
from contextlib import closing

import pytest

from support.common import wait_for
from support.openings import Openings
from support.tree import NODE_DIR, Host

FAST = "[daemon]\ninterval = 100ms\n"
NODE_0, NODE_1 = "0-3", "4-7"
FAR, GIB = 2, 1024
# A walk of this many seconds is followed by a rest that outlasts any test.
COSTLY = 100


@pytest.fixture
def processes(host):
    host.processes.events.enable()
    return host.processes


def add_far_node(host, distances=(20, 20)):
    """Node 2 has memory and no CPUs, at these distances from nodes 0 and 1."""
    host.nodes[FAR], host.sockets[FAR] = set(), FAR
    host.add_node(FAR)
    for name in ("online", "possible", "has_memory"):
        host.write(f"{NODE_DIR}/{name}", "0-2")
    for node, row in enumerate([(10, 32, distances[0]), (32, 10, distances[1]), (*distances, 10)]):
        host.write(f"{NODE_DIR}/node{node}/distance", " ".join(map(str, row)))


def set_meminfo(host, node, free, idle_cache=0, active_cache=0):
    sizes = {"MemTotal": 64 * GIB, "MemFree": free, "Active(file)": active_cache, "Inactive(file)": idle_cache}
    host.replace(f"{NODE_DIR}/node{node}/meminfo", "\n".join(f"Node {node} {key}: {mib * 1024} kB" for key, mib in sizes.items()))


def start(processes, name, *mappings, policy=""):
    """Each mapping is what allocate() takes after the PID."""
    pid = processes.start(name, f"/system.slice/{name}.service")
    if policy:
        processes.set_policy(pid, policy)
    for mapping in mappings:
        processes.allocate(pid, *mapping)
    return pid


def look(programs, host, keys="near = eth1"):
    host.write("etc/numatune.conf", f"[service x]\n{keys}")
    return programs.look(host.root, "status", status=None)


def reasons(entries):
    return {entry["code"]: entry["reason"] for entry in entries}


POLICIES = ["bind:0", "prefer:0", "prefer (many):0", "interleave:0-1", "weighted interleave:0-1", "local", "prefer=static:0",
            "bind=relative|balancing:0", "unknown"]


def test_only_pages_that_nobody_has_placed_follow(programs, host, processes):
    """The cases share the ten seconds of settling. Each service's last process has pages that do move, so once they have,
    the mover has come by the others."""
    def case(wanted, *mappings, policy="", keys="near = eth1", goal=1):
        name = f"case{len(rules)}"
        rules.append(f"[service {name}]\n{keys}\nforce = memory-stuck\n")
        pid = start(processes, name, *mappings, policy=policy)
        expected[pid], witnesses[start(processes, name, (4, 0))] = wanted, {goal: 4}
        return pid

    def memory(pids):
        return {pid: processes.memory_mib(pid) for pid in pids}

    rules, expected, witnesses = [], {}, {}
    add_far_node(host)
    for policy in POLICIES:
        case({0: 8, 1: 2}, (8, 0, "private", policy), (2, 0))
        case({0: 8}, (8, 0), policy=policy)
    preferring = "near = eth1\npreferred = 1"
    case({0: 8, 1: 2}, (8, 0, "private", "prefer:0"), (2, 0), policy="prefer:1", keys=preferring)
    case({0: 8}, (8, 0), policy="prefer=static:1", keys=preferring)
    case({0: 8}, (8, 0, "private", "prefer:1"), keys=preferring)
    processes.set_policy(processes.clone(case({0: 8}, (8, 0))), "prefer:0")
    processes.set_policy(processes.clone(case({1: 8}, (8, 0))), "default")

    case({1: 2, FAR: 8}, (8, FAR), (2, 0))
    case({FAR: 10}, (8, FAR), (2, 0), keys="near = eth1\npreferred = 2", goal=FAR)
    processes.lock(case({1: 8}, (8, 0)), 8)
    processes.lock(case({0: 80, 1: 2}, (80, 0), (2, 0)), 80, device="/dev/vfio/7")

    host.write("etc/numatune.conf", FAST + "".join(rules))
    programs.start(host.root)
    wait_for(lambda: memory(witnesses) == witnesses, 60, lambda: memory(witnesses), step=0.2)
    assert memory(expected) == expected


def test_pages_under_the_rules_earlier_policy_follow_a_failover(programs, host, processes):
    host.add_stacked("bond0", ["eth0", "eth1"], active="eth0")
    host.write("etc/numatune.conf", f"{FAST}[service x]\nnear = bond0\npreferred = netdev:bond0")
    pid = start(processes, "x", (200, 0), policy="prefer:0")
    programs.start(host.root)
    processes.wait_until_on(NODE_0, pid)
    host.fail_over("bond0", "eth1")
    processes.wait_until_on(NODE_1, pid)
    wait_for(lambda: processes.memory_mib(pid) == {1: 200})


@pytest.mark.parametrize("mappings, policy, because", [
    ([(GIB, 0, "bound")], "", "bound by a memory policy"),
    ([(GIB, 0, "private", "prefer:0")], "", "placed by a policy of its own"),
    ([(GIB, 0)], "prefer (many):0", "placed by a policy of its own"),
    ([(GIB, 0)], "interleave:0", "interleaved by a policy of its own"),
    ([(GIB, 0, "shared")], "", "shared"),
    ([(GIB, 0, "huge")], "", "in huge pages"),
    ([(GIB // 2, 0, "huge"), (GIB // 2, 0, "shared")], "", "in huge pages, or shared"),
    ([(GIB, 0)], "", None),
    ([(GIB, 0, "bound"), (4 * GIB, 0)], "", None),
    ([(GIB + 2, 0), (GIB, 1)], "interleave:0-1", None)])
def test_threads_stay_with_memory_that_cannot_follow(programs, host, processes, mappings, policy, because):
    start(processes, "x", *mappings, policy=policy)
    (service,) = look(programs, host)["services"]
    assert service["state"] == ("refused" if because else "pending")
    assert not because or f"1.0G of its memory on node 0 cannot follow, because it is {because} (force" in service["reason"]


@pytest.mark.parametrize("counter, device, pinned", [
    ("VmLck", "/dev/vfio/7", True), ("VmLck", "/dev/vfio/devices/vfio0", True), ("VmLck", "/dev/iommu", True),
    ("VmPin", "/dev/infiniband/uverbs0", True), ("VmLck", "", False)])
def test_pinned_memory_cannot_follow_but_locked_memory_can(programs, host, processes, counter, device, pinned):
    processes.lock(start(processes, "x", (GIB, 0)), GIB, counter, device)
    (service,) = look(programs, host)["services"]
    assert (service["state"], "pinned for a device" in service["reason"]) == ("refused" if pinned else "pending", pinned)


def test_a_heap_below_the_program_does_not_pass_for_the_process_policy(programs, host, processes):
    pid = start(processes, "x", (2, 0))
    host.write(f"proc/{pid}/numa_maps", "1000 prefer:1 anon=9 N1=9\n" + host.read(f"proc/{pid}/numa_maps"))
    assert look(programs, host, "near = eth1\npreferred = 1")["services"][0]["code"] == "restart-needed"


@pytest.mark.parametrize("distances, keys, state", [
    ((20, 40), "near = eth1", "refused"), ((20, 20), "near = eth1", "pending"), ((40, 20), "near = eth1", "pending"),
    ((20, 40), "near = eth1\npreferred = 2", "restart-needed")])
def test_far_memory_holds_threads_only_if_they_would_go_further_from_it(programs, host, processes, distances, keys, state):
    add_far_node(host, distances)
    start(processes, "x", (GIB, FAR))
    (service,) = look(programs, host, keys)["services"]
    assert service["state"] == state
    assert state != "refused" or "on node 2 cannot follow, because it is on a node without CPUs" in service["reason"]


def test_memory_that_is_interleaved_over_four_nodes_is_left_behind_by_none(programs, scratch):
    host = Host(scratch / "host", nodes=4, nodes_per_socket=2)
    start(host.processes, "x", *[(GIB, node, "shared") for node in range(4)], policy="interleave:0-3")
    assert look(programs, host, "cpunodebind = 3")["services"][0]["state"] == "pending"


@pytest.mark.parametrize("mappings, words", [
    ([(GIB, 0, "private", "interleave:0-1"), (GIB, 1, "private", "interleave:0-1")],
     "node 0, because it is interleaved by a policy of its own"),
    ([(GIB, FAR), (GIB, 1)], "node 2, because it is on a node without CPUs")])
def test_what_stays_on_purpose_is_explained_and_is_no_finding(programs, host, processes, mappings, words):
    add_far_node(host)
    set_meminfo(host, 1, free=100)
    start(processes, "x", *mappings)
    status = look(programs, host)
    assert not {"memory-fit", "remote-memory"} & {finding["code"] for finding in status["findings"]}
    assert reasons(status["services"][0]["notes"]) == {"memory-stays": f"1.0G of its memory stays on {words}"}


def test_a_full_node_tells_free_memory_from_cache(programs, host, processes):
    set_meminfo(host, 1, free=GIB, idle_cache=2 * GIB, active_cache=48 * GIB)
    start(processes, "x", (16 * GIB, 0))
    reason = reasons(look(programs, host)["services"][0]["warnings"])["memory-fit"]
    assert "has only 1.0G free and 2.0G of idle cache" in reason and "48G of cache in use" in reason


def test_a_resting_process_is_walked_once_whoever_asks(programs, host, processes):
    """Rules overlap, come and go, and bring every reason to look. Each gets its answer from the one walk."""
    pid = start(processes, "x", (GIB, 0, "shared"))
    processes.set_walk_cost(pid, COSTLY)
    host.write("etc/numatune.conf", f"{FAST}[service x]\nnear = eth1\n[service y]\nprocess = x\nnear = eth1")
    with closing(Openings(host.root / f"proc/{pid}/numa_maps")) as walks:
        programs.start(host.root)
        programs.wait_for_service("y", code="memory-stuck")
        for index, (keys, code) in enumerate([("near = eth1", "memory-stuck"), ("interleave = all", "restart-needed")] * 2):
            host.write("etc/numatune.conf", f"{FAST}[service rule{index}]\nunit = x.service\n{keys}")
            programs.ask("reload")
            programs.wait_for_service(f"rule{index}", code=code)
            host.write("etc/numatune.conf", FAST)
            programs.ask("reload")
        assert walks.count() == 1


def test_a_process_that_has_changed_much_is_walked_again_before_its_move(programs, host, processes):
    def send_to(device):
        host.write("etc/numatune.conf", FAST + "".join(
            f"[service {name}-{device}]\nunit = {name}.service\nnear = {device}\n" for name in pids))
        programs.ask("reload")

    pids = {name: start(processes, name, (GIB, 0)) for name in ("bound", "pinned", "plain")}
    for pid in pids.values():
        processes.set_walk_cost(pid, COSTLY)
    programs.start(host.root)
    send_to("eth0")
    processes.wait_until_on(NODE_0, *pids.values())
    processes.allocate(pids["bound"], GIB, 0, "bound")
    processes.lock(pids["pinned"], GIB, "VmPin", "/dev/infiniband/uverbs0")
    processes.allocate(pids["plain"], GIB, 0)
    send_to("eth1")
    processes.wait_until_on(NODE_1, pids["plain"])
    for name in ("bound", "pinned"):
        programs.wait_for_service(f"{name}-eth1", code="memory-stuck")
        assert processes.affinity(pids[name]) == NODE_0


def test_a_starters_policy_does_not_become_ours_because_a_rule_names_it(programs, host, processes):
    pid = start(processes, "x", (500, 0), (500, 1), policy="interleave:0-1")
    control = start(processes, "control", (20, 0))
    host.write("etc/numatune.conf", f"{FAST}[service x]\nprocess = x\ninterleave = all")
    programs.start(host.root)
    host.write("etc/numatune.conf", f"{FAST}[service x]\nprocess = x\nnear = eth1\n[service control]\nnear = eth1")
    programs.ask("reload")
    wait_for(lambda: processes.memory_mib(control) == {1: 20})
    assert processes.memory_mib(pid) == {0: 500, 1: 500}
    assert [note["code"] for note in programs.service("x")["notes"]] == ["memory-stays"]


def test_room_is_judged_by_what_a_resting_process_has_now(programs, host, processes):
    def send_to(device):
        host.write("etc/numatune.conf", f"{FAST}[service {device}]\nunit = x\nnear = {device}\nforce = memory-stuck")
        programs.ask("reload")

    pid = start(processes, "x", (GIB, 0))
    processes.set_walk_cost(pid, COSTLY)
    set_meminfo(host, 1, 2 * GIB)
    programs.start(host.root)
    send_to("eth0")
    wait_for(lambda: programs.service("eth0")["memory"]["by_node"])
    processes.allocate(pid, 8 * GIB, 0)
    send_to("eth1")
    wait_for(lambda: "memory-fit" in [warning["code"] for warning in programs.service("eth1")["warnings"]])
    assert processes.memory_mib(pid) == {0: 9 * GIB}


def test_a_large_process_moves_without_waiting_for_its_rest(programs, host, processes):
    pid = start(processes, "x", (GIB, 0))
    processes.set_walk_cost(pid, COSTLY)
    host.add_stacked("bond0", ["eth0", "eth1"], active="eth1")
    host.write("etc/numatune.conf", f"{FAST}[service x]\nnear = bond0")
    programs.start(host.root)
    wait_for(lambda: programs.service("x")["memory"]["local_share"] == 1)
    assert processes.memory_mib(pid) == {1: GIB}
    host.fail_over("bond0", "eth0")
    wait_for(lambda: processes.memory_mib(pid) == {0: GIB})


def test_a_move_that_fails_for_good_is_given_up_until_a_reload(programs, host, processes):
    pid = start(processes, "x", (20, 0))
    processes.set_walk_cost(pid, 0)
    host.write("etc/numatune.conf", f"{FAST}[service x]\nnear = eth1")
    with processes.refusing_pages(pid, errno.EACCES):
        programs.start(host.root)
        warnings = wait_for(lambda: reasons(programs.service("x")["warnings"]))
    assert "Permission denied" in warnings["page-move-failed"]
    assert [finding["code"] for finding in programs.ask("status")["findings"]].count("page-move-failed") == 1
    assert processes.memory_mib(pid) == {0: 20}
    programs.ask("reload")
    wait_for(lambda: processes.memory_mib(pid) == {1: 20} and not programs.service("x")["warnings"])


def test_buffers_that_one_backend_has_filled_count_in_full(programs, host, processes):
    """All seven map the same few header pages, which is all that mapmax tells of."""
    for mib in (130, 2, 2, 2, 2, 2, 2):
        path = f"proc/{start(processes, 'x', (mib, 0, 'shared'))}/numa_maps"
        host.replace(path, host.read(path).replace(" dirty=", " mapmax=7 dirty="))
    (service,) = look(programs, host)["services"]
    assert service["code"] == "memory-stuck" and service["reason"].startswith("130M")
