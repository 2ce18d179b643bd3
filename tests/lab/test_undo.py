"""Each thread follows its rule, and ends on the CPUs that it would have had without numatune."""

import os
import subprocess

import pytest

from support.common import BUILD, PROJECT, cpus
from support.guest import ALL, BROKER, EVENTS_ONLY, FAST, NODE

RELEASE = "f8f245d"
SLICE = "system-lab.slice"


def limit_slice(guest, allowed):
    guest.sh(f"systemctl set-property --runtime {SLICE} AllowedCPUs={allowed}")


@pytest.fixture
def sliced(guest):
    """A service in a slice that has a cpuset of every CPU."""
    guest.undo(f"systemctl stop {SLICE}; rm -r /run/systemd/system.control/{SLICE}.d; systemctl daemon-reload")
    limit_slice(guest, "0-7")
    unit = guest.run_unit("t-app", f"{BROKER} idle=1", f"Slice={SLICE}")
    guest.until(lambda: guest.runs_on(unit, ALL, 2))
    return unit


@pytest.mark.parametrize("rule, prefix", [("[service family]\nprocess = broker\nnear = bond0\n", ""),
                                          ("", "numatunectl run --near=bond0 --")], ids=["process", "run"])
def test_a_program_that_forks_twice_is_followed_and_reverted(guest, rule, prefix):
    def on(wanted):
        return guest.threads(unit, "broker") + guest.threads(unit, "renamed") == [wanted] * 4

    guest.make_bond()
    guest.start(EVENTS_ONLY + rule)
    guest.write("/tmp/launch", "".join(f"{prefix} {BROKER} pause daemonize {name} &\n"
                                       for name in ("", "name=renamed") * 2) + "exec sleep 600")
    unit = guest.run_unit("t-app", "sh /tmp/launch")
    guest.until(lambda: on(NODE[0]))
    parents = guest.tids(unit, "broker")
    for pid in parents:
        guest.unpause(pid)
    guest.until(lambda: len(guest.tids(unit, "renamed")) == 2 and on(NODE[0]) and not set(parents) & set(guest.tids(unit)))

    guest.fail_over("lan1")
    guest.until(lambda: on(NODE[1]))
    guest.sh("numatunectl revert")
    assert on(ALL) and guest.threads(unit, "sleep") == [ALL]


def test_each_forced_worker_gets_its_own_parents_original(guest):
    guest.write("/tmp/launch", f"""{BROKER} name=spawner pause fork=free fork=free &
                                   exec taskset -c 1 {BROKER} name=main pause fork=bound""")
    unit = guest.run_unit("t-app", "sh /tmp/launch")
    parents = guest.until(lambda: guest.tids(unit, "spawner")) + guest.until(lambda: guest.tids(unit, "main"))
    guest.start(FAST + "[service t-app]\nnear = lan1\nforce = pinned\n")
    guest.until(lambda: guest.runs_on(unit, NODE[1], 2))
    for pid in parents:
        guest.unpause(pid)
    guest.until(lambda: len(guest.tids(unit, "free") + guest.tids(unit, "bound")) == 3)
    guest.until(lambda: guest.service("t-app")["threads"] == 5)

    guest.sh("numatunectl revert")
    assert {name: guest.threads(unit, name) for name in ("spawner", "free", "main", "bound")} == {
        "spawner": [ALL], "free": [ALL, ALL], "main": [{1}], "bound": [{1}]}


def test_run_under_taskset_is_followed_and_gets_that_mask_back(guest):
    guest.make_bond()
    guest.fail_over("lan1")
    guest.start(EVENTS_ONLY)
    unit = guest.run_unit("t-app", "taskset -c 0-5 numatunectl run --near=bond0 -- sleep 600")
    assert guest.until(lambda: guest.threads(unit, "sleep"))[0] <= NODE[1]
    guest.fail_over("lan0")
    guest.until(lambda: guest.runs_on(unit, NODE[0]))
    guest.sh("numatunectl revert")
    assert guest.threads(unit) == [cpus("0-5")]


@pytest.mark.both_kernels
@pytest.mark.parametrize("reverted", ["narrow", "wide"])
def test_a_slice_narrows_and_widens(guest, sliced, reverted):
    """When a cpuset changes, Linux 6.12 intersects it with the mask that was last set, and 6.1 overwrites that."""
    guest.start(FAST + "[service t-app]\nnear = lan1\n")
    guest.until(lambda: guest.runs_on(sliced, NODE[1], 2))
    limit_slice(guest, "0-5")
    guest.wait_for_passes()
    assert guest.threads(sliced) == [{4, 5}] * 2 and guest.service("t-app")["threads_pinned"] == 0

    if reverted == "wide":
        limit_slice(guest, "0-7")
        guest.until(lambda: guest.runs_on(sliced, NODE[1], 2))
    guest.sh("numatunectl revert")
    assert guest.threads(sliced) == [cpus("0-5") if reverted == "narrow" else ALL] * 2
    limit_slice(guest, "0-7")
    assert guest.threads(sliced) == [ALL] * 2


@pytest.mark.both_kernels
def test_a_forced_cpuset_gives_the_intersection(guest, sliced):
    limit_slice(guest, "0-5")
    guest.start(FAST + "[service t-app]\nnear = lan1\nforce = cpuset\n")
    guest.until(lambda: guest.runs_on(sliced, {4, 5}, 2) and guest.service("t-app")["state"] == "aligned")
    guest.sh("numatunectl revert")
    assert guest.threads(sliced) == [cpus("0-5")] * 2
    limit_slice(guest, "0-7")
    assert guest.threads(sliced) == [ALL] * 2


def test_a_unit_that_starts_under_its_drop_in_during_a_pause_is_reverted(guest):
    guest.start(EVENTS_ONLY + "[service redis-server]\nnumactl = -N 1 -m 1\n")
    guest.until(lambda: guest.sh("systemctl show -P CPUAffinity redis-server") == "4-7")
    guest.sh("numatunectl pause; systemctl start redis-server")
    guest.until(lambda: guest.runs_on("redis-server.service", NODE[1], 3))
    guest.sh("numatunectl revert")
    assert guest.runs_on("redis-server.service", ALL, 3)


@pytest.fixture(scope="module")
def released_build():
    """The first release, built from the project's history. It is kept for later runs."""
    source = BUILD / f"release-{RELEASE}"
    if not (source / "build/build.ninja").exists():
        if subprocess.run(["git", "-C", PROJECT, "cat-file", "-e", RELEASE], capture_output=True).returncode != 0:
            pytest.skip(f"this copy of the project lacks the history that holds commit {RELEASE}")
        source.mkdir(exist_ok=True)
        subprocess.run(["tar", "-C", source, "-x"], input=subprocess.check_output(["git", "-C", PROJECT, "archive", RELEASE]),
                       check=True)
        subprocess.run(["meson", "setup", source / "build", source], check=True)
    subprocess.run(["ninja", "-C", source / "build"], check=True)
    return source / "build"


@pytest.fixture
def old_guest(released_build, guest):
    guest.install(released_build)
    yield guest
    guest.install()


def test_an_upgrade_moves_nothing_and_reverts_exactly(old_guest):
    def settings():
        return {"interrupts": guest.affinities(),
                "threads": {unit: guest.threads(f"{unit}.service") for unit in commands},
                "steering": guest.call("read", "/sys/class/net/*/queues/*/[rx]ps_[cf][pl]*"),
                "flows": guest.read("/proc/sys/net/core/rps_sock_flow_entries"),
                "drop-ins": {os.path.dirname(path): text
                             for path, text in guest.call("read", "/run/systemd/system/*/*numatune.conf").items()}}

    guest = old_guest
    commands = {"t-app": f"{BROKER} pin=1 idle=1", "t-forced": f"taskset -c 2 {BROKER} idle=1",
                "t-shards": f"{BROKER} thread=shard-0 thread=shard-1", "t-named": "sleep 600",
                "t-registered": f"{BROKER} idle=1", "t-process": f"{BROKER} idle=1"}
    for unit, command in commands.items():
        guest.run_unit(unit, command)
    guest.until(lambda: sum(len(guest.threads(f"{unit}.service")) for unit in commands) == 13
                and guest.threads("t-app.service", "pinned") and len(guest.threads("t-shards.service", "shard")) == 2)
    guest.misplace()
    original = settings()

    guest.start(FAST + """[device lan1]\nxps = yes\n[device em0]\nrps = yes
                          [service t-app]\nnear = lan1
                          [service t-forced]\nnear = lan1\nforce = pinned
                          [service t-shards]\nthreads = shard-*\nnear = lan0\nspread = core
                          [service named]\nprocess = sleep\nnear = lan0
                          [service redis-server]\nnumactl = -N 1 -m 1""")
    guest.sh(f"""numatunectl register t-registered --near=lan1; numatunectl register {guest.main_pid('t-process')} -C 6
                 systemctl start redis-server""")
    guest.until(lambda: guest.aligned() and guest.runs_on("redis-server.service", NODE[1], 3))
    guest.wait_for_passes()
    placed, old_daemon = settings(), guest.main_pid()
    assert all(placed[kind] != original[kind] for kind in placed)
    assert all(placed["threads"][unit] != original["threads"][unit] for unit in commands)

    # A package leaves an edited rule file alone, and `meson install` does not.
    rules = guest.read("/etc/numatune.conf")
    guest.install()
    guest.write("/etc/numatune.conf", rules)
    guest.sh("systemctl restart numad-tune")
    guest.wait_for_passes()
    assert guest.main_pid() != old_daemon and settings() == placed
    assert not guest.call("read", "/run/systemd/system/*/00-numatune.conf")
    counters = guest.report()["counters"]
    assert sum(counters["irq_moves"].values()) == 0 and counters["thread_moves"] == 0

    guest.sh("numatunectl revert")
    assert settings() == original and guest.runs_on("redis-server.service", ALL, 3)
    assert guest.log("warning") == []
