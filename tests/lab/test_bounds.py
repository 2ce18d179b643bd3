"""Services under tuned, in slices and in containers: each is unharmed, and its rule is rightly explained."""

import json
import time

import pytest

from support.common import cpus
from support.guest import ALL, BROKER, EVENTS_ONLY, FAST, NODE

pytestmark = pytest.mark.both_kernels

SLICE, UNITS = "system-lab.slice", "/etc/systemd/system"
ON_NODE_1 = "cpunodebind = 1\nmembind = 1\n"
NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
ISOLATED, HOUSEKEEPING = "2-3,6-7", cpus("0-1,4-5")


@pytest.fixture
def install(guest):
    guest.undo(f"""systemctl stop {SLICE}; rm -rf {UNITS}/t-* /run/systemd/system.control/{SLICE}.d
                   systemctl daemon-reload""")

    def write_units(units):
        for name, settings in units.items():
            guest.write(f"{UNITS}/{name}.service", f"[Service]\nType=exec\nExecStart={BROKER} idle=1\n{settings}\n")
        guest.sh("systemctl daemon-reload")
    return write_units


def limit_slice(guest, settings):
    guest.sh(f"systemctl set-property --runtime {SLICE} {settings}")


def drop_ins(guest):
    return sorted(path.split("/")[-2].removesuffix(".service.d")
                  for path in guest.call("read", "/run/systemd/system/*/*numatune.conf"))


def loaded_policy(guest, unit):
    """The mask that PID 1 would use now, whatever the files say."""
    return guest.sh(f"systemctl show -P NUMAMask {unit}")


def restarted(guest, unit):
    """The CPUs and the memory policy that a new main process has. With Type=exec, the restart fails if it cannot start."""
    guest.sh(f"systemctl restart {unit}")
    pid = guest.main_pid(unit)
    return cpus(guest.sh(f"taskset -pc {pid}").split()[-1]), guest.read(f"/proc/{pid}/numa_maps").split()[1]


def verdict(service):
    return service["state"], service["code"]


@pytest.mark.boot("--append", "tuned.non_isolcpus=00000033")
def test_tuneds_cpu_partitioning(guest, install):
    """tuned changes too much to share a guest. Of the profile's kernel options, nohz_full= is left out."""
    guest.write("/etc/tuned/cpu-partitioning-variables.conf", f"isolated_cores={ISOLATED}\n")
    guest.sh("systemctl start tuned; tuned-adm profile cpu-partitioning")
    assert cpus(guest.sh("taskset -pc 1").split()[-1]) == HOUSEKEEPING
    install({"t-policy": "", "t-poller": ""})
    guest.sh("systemctl start nginx t-policy t-poller")
    rules = f"""{EVENTS_ONLY}[service nginx]\nnear = lan1\n[service t-policy]\n{ON_NODE_1}
                [service t-poller]\nphyscpubind = 6\npreferred = 1\n"""
    guest.start(rules)
    guest.until(lambda: guest.runs_on("nginx.service", {4, 5}, 2) and guest.runs_on("t-poller.service", {6}, 2))
    assert (guest.service("nginx")["state"], guest.service("nginx")["cpus"]) == ("aligned", "4-5")
    assert "CPUAffinity" in guest.sh("numatunectl explain nginx")
    assert restarted(guest, "t-policy") == ({4, 5}, "bind:1") and restarted(guest, "t-poller") == ({6}, "prefer:1")

    guest.sh("numatunectl revert")
    assert all(guest.runs_on(f"{unit}.service", HOUSEKEEPING, 2) for unit in ("nginx", "t-policy", "t-poller"))

    # Now the whole of node 1 is isolated, while the daemon acts.
    guest.sh("numatunectl resume")
    guest.write("/etc/tuned/cpu-partitioning-variables.conf", "isolated_cores=2-7\n")
    guest.sh("tuned-adm profile cpu-partitioning; systemctl daemon-reload")
    guest.until(lambda: verdict(guest.service("t-policy")) == ("conflict", "manager-affinity"))
    guest.until(lambda: not loaded_policy(guest, "t-policy"))
    assert restarted(guest, "t-policy") == ({0, 1}, "default")
    guest.until(lambda: guest.runs_on("nginx.service", {0, 1}, 2))


@pytest.mark.parametrize("limits, within", [("AllowedCPUs=0-5", {4, 5}), ("AllowedCPUs=0-1", None),
                                            ("AllowedMemoryNodes=0", None)], ids=["overlap", "cpus", "nodes"])
def test_units_in_a_slice(guest, install, limits, within):
    install({"t-running": f"Slice={SLICE}", "t-near": f"Slice={SLICE}", "t-stopped": "Slice=system-lab-inner.slice"})
    limit_slice(guest, limits)
    guest.sh("systemctl start t-running t-near")
    allowed = cpus(guest.read(f"/sys/fs/cgroup/system.slice/{SLICE}/cpuset.cpus.effective"))
    guest.start(f"{EVENTS_ONLY}[service t-running]\n{ON_NODE_1}[service t-stopped]\n{ON_NODE_1}[service t-near]\nnear = lan1\n")
    guest.until(lambda: all(guest.runs_on(f"{unit}.service", within or allowed, 2) for unit in ("t-running", "t-near")))

    services = guest.report("services")["services"]
    for unit in ("t-running", "t-stopped"):
        assert restarted(guest, unit) == ((within, "bind:1") if within else (allowed, "default"))
    assert len(services) == 3 and guest.runs_on("t-near.service", within or allowed, 2)
    for service in services:
        if within:
            assert cpus(service["cpus"]) == within and service["state"] != "conflict"
        else:
            assert verdict(service) == ("conflict", "cpuset") and SLICE in service["reason"]
    guest.sh("numatunectl revert")
    assert guest.runs_on("t-running.service", allowed, 2) and guest.runs_on("t-near.service", allowed, 2)


@pytest.mark.parametrize("active", [True, False], ids=["running", "stopped"])
def test_a_slice_changes_under_a_drop_in(guest, install, active):
    def check(wanted):
        guest.until(lambda: not loaded_policy(guest, "t-app"))
        assert restarted(guest, "t-app") == (wanted, "default")

    def lift(settings):
        limit_slice(guest, settings)
        guest.sh("numatunectl reload")
        guest.until(lambda: loaded_policy(guest, "t-app") == "1")
        assert restarted(guest, "t-app") == (NODE[1], "bind:1")
        if not active:
            guest.sh(f"systemctl stop t-app {SLICE}")

    install({"t-app": f"Slice={SLICE}"})
    guest.start(f"{EVENTS_ONLY}[service t-app]\n{ON_NODE_1}")
    lift("AllowedCPUs=0-7")
    limit_slice(guest, "AllowedCPUs=0-1")
    check({0, 1})

    lift("AllowedCPUs=0-7")
    guest.sh("numatunectl pause")
    limit_slice(guest, "AllowedMemoryNodes=0")
    check(ALL)


@pytest.mark.parametrize("active", [True, False], ids=["running", "stopped"])
def test_a_unit_changes_its_slice_under_a_drop_in(guest, install, active):
    install({"t-app": ""})
    limit_slice(guest, "AllowedCPUs=0-1")
    guest.start(f"{EVENTS_ONLY}[service t-app]\n{ON_NODE_1}")
    assert restarted(guest, "t-app") == (NODE[1], "bind:1")
    if not active:
        guest.sh("systemctl stop t-app")
    guest.write(f"{UNITS}/t-app.service.d/slice.conf", f"[Service]\nSlice={SLICE}\n")
    guest.sh("systemctl daemon-reload")
    guest.until(lambda: not loaded_policy(guest, "t-app"))
    if active:
        assert "drop-in-withheld" in [warning["code"] for warning in guest.service("t-app")["warnings"]]
        guest.sh("systemctl stop t-app")
    assert restarted(guest, "t-app") == ({0, 1}, "default")


def test_a_crun_container(guest):
    # A container's first process ignores SIGTERM, so its scope is not among the t-* units that a reset stops.
    scope, crun = "box-1.scope", "crun --systemd-cgroup"
    container = f"/system.slice/{scope}/container"
    guest.undo(f"{crun} delete --force box; rm -r /tmp/box")
    guest.write("/tmp/box/config.json", json.dumps({
        "ociVersion": "1.0.0", "root": {"path": "rootfs"},
        "process": {"args": ["/busybox", "sleep", "600"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
        "linux": {"cgroupsPath": "system.slice:box:1", "resources": {"cpu": {"cpus": "2-5"}},
                  "namespaces": [{"type": kind} for kind in ("pid", "mount", "network", "cgroup")]}}))
    guest.sh(f"cd /tmp/box; mkdir rootfs; cp /bin/busybox rootfs; {crun} run --detach box >log 2>&1 || {{ cat log; false; }}")
    assert guest.threads_in(container) == [cpus("2-5")]

    rule = f"{EVENTS_ONLY}[service box]\nunit = {scope}\nnear = lan1\n"
    guest.start(rule)
    service = guest.service("box")
    assert verdict(service) == ("conflict", "cpuset") and "force = cpuset" in service["reason"]
    assert guest.threads_in(container) == [cpus("2-5")]
    guest.reload(rule + "force = cpuset\n")
    assert guest.threads_in(container) == [{4, 5}] and guest.service("box")["state"] == "aligned"
    guest.sh("numatunectl revert")
    assert guest.threads_in(container) == [cpus("2-5")]


def test_a_thread_in_a_cpuset_of_its_own(guest):
    """As libvirt does with each vCPU."""
    unit = guest.run_unit("t-app", f"{BROKER} thread=vcpu idle=1", "Delegate=yes")
    top = f"/system.slice/{unit}"
    (tid,) = guest.until(lambda: len(guest.tids(unit)) == 3 and guest.tids(unit, "vcpu"))
    guest.sh(f"""cd /sys/fs/cgroup{top}; mkdir vcpu; echo threaded >vcpu/cgroup.type; echo +cpuset >cgroup.subtree_control
                 echo 2-5 >vcpu/cpuset.cpus; echo {tid} >vcpu/cgroup.threads""")

    def masks():
        return guest.threads_in(top), guest.threads_in(f"{top}/vcpu")

    rule = f"{EVENTS_ONLY}[service t-app]\nnear = lan1\n"
    guest.start(rule)
    assert masks() == ([NODE[1]] * 2, [cpus("2-5")]) and guest.service("t-app")["code"] == "cpuset"
    guest.reload(rule + "force = cpuset\n")
    assert masks() == ([NODE[1]] * 2, [{4, 5}]) and guest.service("t-app")["state"] == "aligned"
    guest.sh("numatunectl revert")
    assert masks() == ([ALL] * 2, [cpus("2-5")])


def test_aliases(guest, install):
    guest.sh(f"ln -s t-db.service {UNITS}/t-sql.service; ln -s t-w@.service {UNITS}/t-job@.service")
    install({"t-db": "", "t-w@": ""})
    guest.sh("systemctl start t-db t-w@1")
    guest.start(f"{EVENTS_ONLY}[service t-sql]\n{ON_NODE_1}[service jobs]\nunit = t-job@*.service\n{ON_NODE_1}")
    guest.until(lambda: guest.runs_on("t-db.service", NODE[1], 2) and guest.runs_on("t-w@1.service", NODE[1], 2))
    assert guest.service("t-sql")["pids"] == [guest.main_pid("t-db")]
    for unit in ("t-db", "t-w@1", "t-w@2"):
        assert restarted(guest, unit) == (NODE[1], "bind:1")
    guest.until(lambda: guest.service("t-sql")["state"] == "aligned")


def test_a_users_unit(guest):
    cgroup = "/user.slice/user-65534.slice/user@65534.service/app.slice/t-mine.service"
    guest.undo("systemctl stop user@65534")
    guest.sh(f"""systemctl start user@65534
                 XDG_RUNTIME_DIR=/run/user/65534 {NOBODY} systemd-run --user --quiet --unit t-mine -p Type=exec {BROKER}""")
    guest.start(f"{EVENTS_ONLY}[service t-mine]\n{ON_NODE_1}")
    assert "cgroup =" in guest.service("t-mine")["reason"]
    assert not drop_ins(guest) and guest.threads_in(cgroup) == [ALL]
    guest.reload(f"{EVENTS_ONLY}[service t-mine]\ncgroup = t-mine.service\n{ON_NODE_1}")
    assert not drop_ins(guest) and guest.threads_in(cgroup) == [NODE[1]]


def test_short_lived_instances_and_a_flapping_bond_cost_few_reloads(guest, install):
    install({"t-app": "", "t-w@": ""})
    guest.make_bond()
    guest.sh("systemctl start t-app")
    guest.start(f"""{FAST}[service t-app]\nnear = bond0\npreferred = netdev:bond0
                    [service jobs]\nunit = t-w@job*.service\n{ON_NODE_1}""")
    guest.until(lambda: loaded_policy(guest, "t-app") == "0")
    before, began = guest.manager_reloads(), time.monotonic()
    for index, node in enumerate([1, 0] * 4 + [1]):
        guest.fail_over(f"lan{node}")
        guest.sh(f"systemctl start t-w@job{index}")
        guest.until(lambda: guest.runs_on("t-app.service", NODE[node]) and guest.runs_on(f"t-w@job{index}.service", NODE[1]))
        guest.sh(f"systemctl stop t-w@job{index}")
    guest.until(lambda: loaded_policy(guest, "t-app") == "1", 120)
    assert 1 <= guest.manager_reloads() - before <= 3 + (time.monotonic() - began) // 60
    assert restarted(guest, "t-app") == (NODE[1], "prefer:1")


def test_a_forced_drop_in_over_an_override(guest, install):
    guest.write(f"{UNITS}/t-.service.d/override.conf", "[Service]\nCPUAffinity=0-3\nNUMAPolicy=bind\nNUMAMask=0\n")
    install({"t-app": ""})
    rule = f"{EVENTS_ONLY}[service t-app]\ncpunodebind = 1\npreferred = 1\n"
    guest.start(rule)
    assert restarted(guest, "t-app") == (NODE[0], "bind:0")
    guest.until(lambda: verdict(guest.service("t-app")) == ("conflict", "unit-settings"))

    guest.reload(rule + "force = unit-settings\n")
    guest.until(lambda: loaded_policy(guest, "t-app") == "1")
    assert restarted(guest, "t-app") == (NODE[1], "prefer:1")
    guest.until(lambda: guest.service("t-app")["state"] == "aligned")

    # The forced drop-in hides the unit's own settings from PID 1, and they must count again all the same.
    guest.reload(rule)
    assert not drop_ins(guest) and guest.service("t-app")["code"] == "unit-settings"
    guest.until(lambda: loaded_policy(guest, "t-app") == "0")
    assert restarted(guest, "t-app") == (NODE[0], "bind:0")


def test_an_ordinary_user_gets_the_same_plan(guest, install):
    def plan(user):
        found = json.loads(guest.sh(f"{user} numatunectl --json plan"))
        return {service["name"]: (service["code"], service["pids"]) for service in found["services"]}, found["drop_ins"]

    guest.sh(f"ln -s t-db.service {UNITS}/t-sql.service")
    guest.write(f"{UNITS}/t-own-.service.d/pin.conf", "[Service]\nCPUAffinity=1\n")
    install({"t-db": "", "t-own-app": "", "t-sliced": f"Slice={SLICE}"})
    limit_slice(guest, "AllowedCPUs=0-1")
    guest.sh("systemctl start t-db")
    guest.write("/etc/numatune.conf", "".join(f"[service {name}]\n{ON_NODE_1}" for name in ("t-sql", "t-own-app", "t-sliced")))
    services, wanted = plan(NOBODY)
    assert services["t-own-app"] == ("unit-settings", []) and services["t-sliced"] == ("cpuset", [])
    assert services["t-sql"][1] == [guest.main_pid("t-db")] and len(wanted) == 1 and wanted == plan("")[1]
    assert not drop_ins(guest) and guest.runs_on("t-db.service", ALL, 2)
