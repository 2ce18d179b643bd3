"""A rule works within what systemd and the cpusets have decided, and its drop-ins never keep a unit from starting."""

import json
import time

import pytest

from support.common import cpu_list, cpus, wait_for
from support.systemd import Start, merged, our_drop_ins

FAST = "[daemon]\ninterval = 100ms\n"
ALL, NODE_0, NODE_1 = "0-7", "0-3", "4-7"
SLICE, DB = "/work.slice", "/work.slice/db.service"
ON_NODE_1 = "cpunodebind = 1\nmembind = 1\n"
FORCE = "force = unit-settings\n"
DROP_IN = "db.service.d/~numatune.conf"
UNTOUCHED, BOUND_TO_NODE_1 = Start(cpus(ALL), "default", set()), Start(cpus(NODE_1), "bind", {1})


def install(host, name, settings=""):
    host.write(f"usr/lib/systemd/system/{name}", f"[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/true\n{settings}")


def override(host, owner, settings):
    section = "Slice" if owner.endswith("slice") else "Service"
    host.replace(f"etc/systemd/system/{owner}.d/override.conf", f"[{section}]\n{settings}")


def add_alias(host, alias, name):
    (host.root / "etc/systemd/system").mkdir(parents=True, exist_ok=True)
    (host.root / "etc/systemd/system" / alias).symlink_to(f"/usr/lib/systemd/system/{name}")


def limit_slice(host, allowed="", nodes=""):
    """As `systemctl set-property` does for a slice that is active."""
    override(host, "work.slice", f"AllowedCPUs={allowed}\nAllowedMemoryNodes={nodes}")
    host.processes.set_cpuset(SLICE, allowed)
    host.processes.cgroups.set_memory_nodes(SLICE, cpus(nodes))


def next_start(host, name="db.service", booting=False):
    return merged(host.root, name)[name].start(host, cpus(host.processes.affinity(1)), booting)


def warnings(service):
    return [warning["code"] for warning in service["warnings"]]


@pytest.fixture
def processes(host):
    """db.service is installed, in work.slice."""
    install(host, "db.service", "Slice=work.slice")
    host.add_stacked("bond0", ["eth0", "eth1"], active="eth0")
    host.processes.events.enable()
    return host.processes


@pytest.fixture
def apply(programs, host, processes):
    def run(keys, name="db"):
        """Run one pass under a rule, and return the report on its last instance."""
        host.write("etc/numatune.conf", f"[service {name}]\n{keys}")
        programs.oneshot(host.root)
        return programs.look(host.root, "services", status=None)["services"][-1]
    return run


# Slices.


@pytest.mark.parametrize("limits, keys", [({"allowed": "0-1"}, ON_NODE_1), ({"allowed": "0-1"}, ON_NODE_1 + "force = all"),
                                          ({"allowed": "0-1"}, "physcpubind = 4\nlocalalloc = yes"), ({"nodes": "0"}, ON_NODE_1),
                                          ({"nodes": "0"}, "preferred = 1"), ({"nodes": "0"}, "near = eth1")])
@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_rule_outside_its_slice_is_a_conflict(host, processes, apply, limits, keys, running):
    limit_slice(host, **limits)
    pids = [processes.start("db", DB)] if running else []
    before = processes.affinities(*pids)
    service = apply(keys)
    assert not our_drop_ins(host.root) and processes.affinities(*pids) == before
    assert (service["state"], service["code"]) == ("conflict", "cpuset") and "work.slice" in service["reason"]


def test_a_slice_that_has_no_cgroup_yet_counts_by_its_files_and_its_parents(host, apply):
    override(host, "db.service", "Slice=work-db.slice")
    override(host, "work.slice", "AllowedCPUs=0-5")
    override(host, "work-db.slice", "AllowedCPUs=3-4,7")
    assert apply(ON_NODE_1)["cpus"] == "4" and next_start(host) == Start({4}, "bind", {1})

    # The kernel gives a cpuset that shares nothing with its parent's all of the parent's.
    override(host, "work-db.slice", "AllowedCPUs=6-7")
    assert apply(ON_NODE_1)["cpus"] == "4-5" and next_start(host) == Start({4, 5}, "bind", {1})


@pytest.mark.parametrize("release", ["6.1.0", "6.12.0"])
def test_a_rule_works_within_its_slice(programs, host, processes, apply, release):
    host.set_release(release)
    limit_slice(host, "2-5", "1")
    free, pinned = processes.start("db", DB), processes.start("db", DB, allowed="2")
    service = apply("cpunodebind = 1\ninterleave = 0-1")
    assert processes.affinities(free, pinned) == ["4-5", "2"]
    assert (service["cpus"], service["memory"]["nodes"], service["threads_pinned"]) == ("4-5", "1", 1)
    assert next_start(host) == Start({4, 5}, "interleave", {1})
    programs.oneshot(host.root, "--revert")
    assert processes.affinities(free, pinned) == ["2-5", "2"] and not our_drop_ins(host.root)


@pytest.mark.parametrize("setting", ["StartupAllowedCPUs=0-1", "StartupAllowedMemoryNodes=0"])
def test_a_drop_in_that_would_fail_during_a_boot_is_withheld(host, processes, apply, setting):
    override(host, "work.slice", setting)
    pid = processes.start("db", DB)
    assert "drop-in-withheld" in warnings(apply(ON_NODE_1))
    assert not our_drop_ins(host.root) and processes.affinity(pid) == NODE_1


def test_a_drop_in_that_would_fail_in_the_next_slice_is_withheld(host, processes, apply):
    limit_slice(host, "0-1")
    pid = processes.start("db", "/system.slice/db.service")
    assert "drop-in-withheld" in warnings(apply(ON_NODE_1))
    assert not our_drop_ins(host.root) and processes.affinity(pid) == NODE_1


def test_a_template_whose_slice_depends_on_the_instance_gets_no_drop_in(host, processes, apply):
    install(host, "w@.service", "Slice=work-%i.slice")
    override(host, "work-small.slice", "AllowedCPUs=0")
    processes.start("w", "/work.slice/work-large.slice/w@large.service")
    apply(f"unit = w@*.service\n{ON_NODE_1}")
    assert next_start(host, "w@small.service") == Start({0}, "default", set())
    assert next_start(host, "w@large.service") == BOUND_TO_NODE_1


@pytest.mark.parametrize("limits", [{"allowed": "0-1"}, {"nodes": "0"}], ids=["cpus", "nodes"])
@pytest.mark.parametrize("paused", [False, True], ids=["acting", "paused"])
def test_a_drop_in_goes_when_its_slice_changes(programs, host, processes, limits, paused):
    processes.start("db", DB)
    host.write("etc/numatune.conf", f"{FAST}[service db]\n{ON_NODE_1}")
    programs.start(host.root)
    assert next_start(host) == BOUND_TO_NODE_1
    if paused:
        programs.ask("pause")
    limit_slice(host, **limits)
    wait_for(lambda: not our_drop_ins(host.root))
    programs.wait_for_service("db", state="conflict", code="cpuset")


# The manager's mask.


@pytest.mark.parametrize("keys, wanted", [("near = eth1", "6-7"), ("cpunodebind = 0-1", "0-1,6-7"), ("physcpubind = 5-6", "5-6"),
                                          ("cpunodebind = 1\nforce = all", "6-7"), ("cpunodebind = 1\ncores = 1", "6-7")])
def test_only_physcpubind_passes_the_managers_mask(programs, host, processes, apply, keys, wanted):
    processes.pin(1, "0-1,6-7")
    pid = processes.start("db", DB)
    assert apply(f"{keys}\npreferred = 1")["cpus"] == processes.affinity(pid) == wanted
    assert next_start(host) == Start(cpus(wanted), "preferred", {1})
    programs.oneshot(host.root, "--revert")
    assert processes.affinity(pid) == "0-1,6-7"


def test_physcpubind_of_every_cpu_passes_the_managers_mask_at_a_start_too(host, processes, apply):
    processes.pin(1, "0-1")
    apply("physcpubind = 0-7\ninterleave = all")
    assert next_start(host) == Start(cpus(ALL), "interleave", {0, 1})


def test_a_rule_outside_the_managers_mask_is_a_conflict(host, processes, apply):
    processes.pin(1, "0-1")
    pid = processes.start("db", DB)
    service = apply(ON_NODE_1)
    assert not our_drop_ins(host.root) and processes.affinity(pid) == "0-1"
    assert (service["state"], service["code"]) == ("conflict", "manager-affinity") and "CPUAffinity" in service["reason"]


def test_a_cpuset_on_pid_1_alone_is_not_the_managers_mask(host, processes, apply):
    processes.set_cpuset("/init.scope", "0-1")
    processes.set_cpuset(SLICE, "")
    pid = processes.start("db", DB)
    assert processes.affinities(1, pid) == ["0-1", ALL]
    assert apply(ON_NODE_1)["cpus"] == processes.affinity(pid) == NODE_1
    assert merged(host.root, "db.service")["db.service"].start(host, cpus(ALL)) == BOUND_TO_NODE_1


# Cpusets below the slice.


def test_a_containers_cpuset_is_found_below_its_scope(programs, host, processes, apply):
    container = "/machine.slice/libpod-1.scope/container"
    processes.set_cpuset("/machine.slice/libpod-1.scope", "")
    processes.set_cpuset(container, "2-5")
    pid = processes.start("app", container)
    rule = "unit = libpod-1.scope\nnear = eth1\n"
    for force in ("", "force = pinned"):
        service = apply(rule + force)
        assert (service["state"], service["code"], processes.affinity(pid)) == ("conflict", "cpuset", "2-5")
    assert apply(rule + "force = cpuset")["state"] == "aligned" and processes.affinity(pid) == "4-5"
    programs.oneshot(host.root, "--revert")
    assert processes.affinity(pid) == "2-5"


def test_only_the_processes_in_a_narrower_cpuset_stay(processes, apply):
    processes.set_cpuset(f"{DB}/confined", "2-3")
    free, confined = processes.start("db", f"{DB}/free"), processes.start("db", f"{DB}/confined")
    for force in ("", "force = all"):
        assert apply(f"near = eth1\n{force}")["code"] == "cpuset"
        assert processes.affinities(free, confined) == [NODE_1, "2-3"]


def test_a_units_own_cpuset_is_kept_and_force_works_within_it(host, processes, apply):
    override(host, "db.service", "AllowedCPUs=2-5")
    processes.set_cpuset(DB, "2-5")
    pid = processes.start("db", DB)
    assert apply(ON_NODE_1)["code"] == "unit-settings" and processes.affinity(pid) == "2-5" and not our_drop_ins(host.root)
    apply(ON_NODE_1 + FORCE)
    assert processes.affinity(pid) == "4-5" and next_start(host) == Start({4, 5}, "bind", {1})


# A unit's own settings, and its names.


@pytest.mark.parametrize("owner", ["service", "a-.service", "a-b-.service", "a-b-c@.service", "a-b-c@1.service", "a-@1.service",
                                   "other@.service", "other@1.service"])
def test_own_settings_are_found_in_each_of_systemds_folders(host, processes, apply, owner):
    install(host, "a-b-c@.service", "Slice=system.slice")
    add_alias(host, "other@.service", "a-b-c@.service")
    override(host, owner, "NUMAMask=0")
    pid = processes.start("c", "/system.slice/a-b-c@1.service")
    service = apply(f"unit = a-b-c@*.service\n{ON_NODE_1}")
    assert (service["state"], service["code"], processes.affinity(pid)) == ("conflict", "unit-settings", ALL)
    assert next_start(host, "a-b-c@1.service") == Start(cpus(ALL), "preferred", {0})


@pytest.mark.parametrize("own", ["CPUAffinity=0-3\nNUMAPolicy=bind\nNUMAMask=0", "CPUAffinity=numa\nNUMAMask=0"])
@pytest.mark.parametrize("keys, wanted", [("cpunodebind = 1\npreferred = 1", Start(cpus(NODE_1), "preferred", {1})),
                                          ("membind = 1", Start(cpus(ALL), "bind", {1})),
                                          ("localalloc = yes", Start(cpus(ALL), "local", set()))])
def test_force_gives_exactly_the_rules_values_and_ends_with_it(host, apply, own, keys, wanted):
    override(host, "db.service", own)
    before = next_start(host)
    apply(f"{keys}\n{FORCE}")
    assert next_start(host) == wanted and list(our_drop_ins(host.root)) == [DROP_IN]
    assert apply(keys)["code"] == "unit-settings"
    assert next_start(host) == before and not our_drop_ins(host.root)


def test_a_unit_that_started_under_a_forced_drop_in_is_reverted_to_its_own_cpus(programs, host, processes, apply):
    override(host, "db.service", "CPUAffinity=0-1")
    apply(ON_NODE_1 + FORCE)
    pid = processes.start("db", DB, allowed=cpu_list(next_start(host).cpus))
    assert processes.affinity(pid) == NODE_1
    programs.oneshot(host.root, "--revert")
    assert processes.affinity(pid) == "0-1"


@pytest.mark.parametrize("reset", ["NUMAMask=", "NUMAPolicy="])
def test_a_later_empty_assignment_does_not_leave_half_a_policy(host, apply, reset):
    """Either half of `interleave` over two nodes is one that systemd refuses."""
    override(host, "db.service", reset)
    apply("interleave = 0-1")
    assert next_start(host) in (UNTOUCHED, Start(cpus(ALL), "interleave", {0, 1}))


@pytest.mark.parametrize("force", ["", FORCE], ids=["unforced", "forced"])
@pytest.mark.parametrize("later", ["NUMAMask=", "NUMAPolicy=preferred"])
def test_a_file_that_sorts_after_ours_does_not_make_a_mixture(host, apply, later, force):
    host.write("etc/systemd/system/db.service.d/\u00e9cart.conf", f"[Service]\n{later}")
    before = next_start(host)
    apply(f"interleave = 0-1\n{force}")
    assert next_start(host) in (before, Start(cpus(ALL), "interleave", {0, 1}))


@pytest.mark.parametrize("owner", ["a-b@1.service", "a-@1.service", "other@1.service"])
def test_a_stopped_instance_with_settings_of_its_own_is_spared_its_templates_drop_in(host, apply, owner):
    install(host, "a-b@.service")
    add_alias(host, "other@.service", "a-b@.service")
    override(host, owner, "AllowedCPUs=0")
    apply(f"unit = a-b@*.service\n{ON_NODE_1}")
    assert next_start(host, "a-b@1.service") == Start({0}, "default", set())
    assert next_start(host, "a-b@2.service") == BOUND_TO_NODE_1


def test_an_ignored_instance_is_spared_its_templates_drop_in(host, apply):
    install(host, "w@.service")
    apply(f"unit = w@*.service\n{ON_NODE_1}[service spared]\nunit = w@1.service\nignore = yes")
    assert next_start(host, "w@1.service") == UNTOUCHED and next_start(host, "w@2.service") == BOUND_TO_NODE_1


def test_a_drop_in_goes_when_its_unit_gets_settings_of_its_own(programs, host, processes):
    host.write("etc/numatune.conf", f"{FAST}[service db]\ncpunodebind = 1\npreferred = 1")
    programs.start(host.root)
    assert list(our_drop_ins(host.root)) == [DROP_IN]
    override(host, "db.service", "NUMAMask=0")
    programs.ask("reload")
    assert next_start(host) == Start(cpus(ALL), "preferred", {0})


@pytest.mark.parametrize("name, alias, pattern, unit", [
    ("db.service", "sql.service", "sql", "db.service"), ("w@.service", "job@.service", "job@*.service", "w@1.service"),
    ("w@.service", "job@.service", "job@1.service", "w@1.service")])
def test_a_rule_may_name_an_alias(host, processes, apply, name, alias, pattern, unit):
    install(host, name, "Slice=work.slice")
    add_alias(host, alias, name)
    pid = processes.start("db", f"{SLICE}/{unit}")
    assert apply(f"unit = {pattern}\n{ON_NODE_1}")["pids"] == [pid]
    assert processes.affinity(pid) == NODE_1 and next_start(host, unit) == BOUND_TO_NODE_1


def test_a_users_unit_is_pointed_to_cgroup(host, processes, apply):
    pid = processes.start("app", "/user.slice/user-1000.slice/user@1000.service/app.slice/myapp.service")
    assert "cgroup =" in apply(ON_NODE_1, "myapp")["reason"]
    assert not our_drop_ins(host.root) and processes.affinity(pid) == ALL
    apply(f"cgroup = myapp.service\n{ON_NODE_1}", "myapp")
    assert not our_drop_ins(host.root) and processes.affinity(pid) == NODE_1


@pytest.mark.parametrize("unit", ["absent", "absent@1.service", "absent@*.service"])
def test_a_unit_that_does_not_exist_gets_no_drop_in(host, apply, unit):
    apply(f"{ON_NODE_1}[service typo]\nunit = {unit}\n{ON_NODE_1}")
    assert list(our_drop_ins(host.root)) == [DROP_IN]


# The last release's drop-ins.


def leave_old_drop_ins(host, *units):
    text = ("# Written by numad-tune, which replaces and removes this file.\n"
            "[Service]\nNUMAPolicy=bind\nNUMAMask=\nNUMAMask=1\nCPUAffinity=\nCPUAffinity=4-7")
    for unit in units:
        host.write(f"run/systemd/system/{unit}.d/00-numatune.conf", text)
    host.write("run/numatune/state.json", json.dumps({
        "format": 1, "paused": False, "irqs": [], "devices": [], "steering": [], "registrations": [], "irqbalance": {},
        "claims": [], "processes": [],
        "drop_ins": [{"unit": unit, "text": f"{text}\n", "cpus": NODE_1, "nodes": "1"} for unit in sorted(units)]}))


@pytest.mark.parametrize("owner, settings, keys, files, wanted", [
    ("db.service", "", ON_NODE_1, [DROP_IN], BOUND_TO_NODE_1),
    ("db.service", "", "near = eth1", [], UNTOUCHED),
    ("db.service", "CPUAffinity=0", ON_NODE_1 + FORCE, [DROP_IN], BOUND_TO_NODE_1),
    ("service", "CPUAffinity=0", ON_NODE_1, [], Start({0}, "default", set())),
    ("work.slice", "AllowedCPUs=0", ON_NODE_1, [], Start({0}, "default", set()))],
    ids=["right", "unwanted", "forced", "own-settings", "harmful"])
def test_an_old_drop_in_is_taken_over(programs, host, apply, owner, settings, keys, files, wanted):
    override(host, owner, settings)
    leave_old_drop_ins(host, "db.service")
    apply(keys)
    assert list(our_drop_ins(host.root)) == files and next_start(host) == wanted
    programs.oneshot(host.root, "--revert")
    assert not list(host.root.glob("run/systemd/system/*"))


def test_old_drop_ins_for_an_alias_and_for_no_unit_are_taken_over(host, apply):
    add_alias(host, "sql.service", "db.service")
    leave_old_drop_ins(host, "sql.service", "absent.service")
    apply(f"cpunodebind = 0\npreferred = 0\n[service absent]\n{ON_NODE_1}", "sql")
    assert len(our_drop_ins(host.root)) == 1 and next_start(host) == Start(cpus(NODE_0), "preferred", {0})


# Each change of the drop-ins costs a reload of PID 1.


class Rewrites:
    """Counts the changes that it is shown. The allowance grows with time, so a slow machine cannot fail a test."""

    def __init__(self, host):
        self.host, self.last, self.count, self.began = host, our_drop_ins(host.root), 0, time.monotonic()

    def look(self):
        now = our_drop_ins(self.host.root)
        self.count += now != self.last
        self.last = now
        assert self.count <= (time.monotonic() - self.began) // 10, f"change {self.count} leaves {sorted(now)}"


def test_short_lived_instances_cost_no_rewrites_and_a_lasting_one_gets_its_drop_in(programs, host, processes):
    install(host, "w@.service", "Slice=work.slice")
    host.write("etc/numatune.conf", f"{FAST}[service w]\nunit = w@job*.service\n{ON_NODE_1}")
    programs.start(host.root)
    rewrites = Rewrites(host)
    for index in range(20):
        pid = processes.start("w", f"{SLICE}/w@job{index}.service")
        processes.wait_until_on(NODE_1, pid)
        rewrites.look()
        processes.exit(pid)
    processes.start("w", f"{SLICE}/w@job-long.service")
    wait_for(lambda: "w@job-long.service.d/~numatune.conf" in our_drop_ins(host.root), 90)
    assert next_start(host, "w@job-long.service") == BOUND_TO_NODE_1 and next_start(host, "w@other.service") == UNTOUCHED


def test_only_so_many_stopped_instances_keep_their_drop_ins(programs, host, processes):
    install(host, "w@.service", "Slice=work.slice")
    pids = [processes.start("w", f"{SLICE}/w@job{index}.service") for index in range(80)]
    host.write("etc/numatune.conf", f"{FAST}[service w]\nunit = w@job*.service\n{ON_NODE_1}")
    programs.start(host.root)
    assert len(our_drop_ins(host.root)) == 80
    for pid in pids[1:]:
        processes.exit(pid)
    wait_for(lambda: len(our_drop_ins(host.root)) <= 1 + 64, 90, lambda: len(our_drop_ins(host.root)))
    assert next_start(host, "w@job0.service") == BOUND_TO_NODE_1


def test_a_drop_in_waits_for_a_flapping_bond_to_settle(programs, host, processes):
    pid = processes.start("db", DB)
    host.write("etc/numatune.conf", f"{FAST}[service db]\nnear = bond0\npreferred = netdev:bond0")
    programs.start(host.root)
    assert next_start(host) == Start(cpus(NODE_0), "preferred", {0})
    rewrites = Rewrites(host)
    for port, node in [("eth1", NODE_1), ("eth0", NODE_0)] * 5 + [("eth1", NODE_1)]:
        host.fail_over("bond0", port)
        processes.wait_until_on(node, pid)
        rewrites.look()
    wait_for(lambda: next_start(host) == Start(cpus(NODE_1), "preferred", {1}), 90, step=0.5)

    host.fail_over("bond0", "eth0")
    programs.ask("reload")
    assert next_start(host) == Start(cpus(NODE_0), "preferred", {0})


def test_cpus_in_the_middle_of_a_hotplug_are_not_taken_for_isolated(programs, host, processes):
    """The kernel hides such a CPU from every mask, PID 1's included, while it still lists it as online."""
    def set_states(members, state):
        for cpu in cpus(members):
            host.write(f"sys/devices/system/cpu/cpu{cpu}/hotplug/state", state)

    pid = processes.start("db", DB)
    set_states(ALL, 235)
    host.write("etc/numatune.conf", "[service db]\ncpunodebind = 1")
    programs.start(host.root)

    set_states(NODE_1, 234)
    processes.pin(1, NODE_0)
    programs.ask("reload")
    assert processes.affinity(pid) == NODE_1

    set_states(NODE_1, 235)
    programs.ask("reload")
    assert programs.service("db")["code"] == "manager-affinity" and processes.affinity(pid) != NODE_1
