"""One service or device is undone and left alone, and one rule is merely watched, while the rest goes on."""

import errno
import shutil
import signal

import pytest

from support.common import mask_cpus, wait_for

FAST = "[daemon]\ninterval = 100ms\n"
ALL, NODE_0, NODE_1 = "0-7", "0-3", "4-7"
DROP_IN = "run/systemd/system/{}.service.d/~numatune.conf"
PERSISTENT = "var/lib/numatune/reverted.json"
BOTH = "[service web]\nunit = nginx\nnear = eth1\n[service db]\nnear = eth1\n"


@pytest.fixture
def processes(host):
    host.processes.events.enable()
    for unit in ("nginx", "db", "cache@"):
        host.write(f"usr/lib/systemd/system/{unit}.service", "[Service]")
    return host.processes


@pytest.fixture
def web(processes):
    return processes.start("nginx", "/system.slice/nginx.service")


@pytest.fixture
def db(processes):
    return processes.start("db", "/system.slice/db.service")


@pytest.fixture
def start(programs, host):
    def start_daemon(rules):
        host.write("etc/numatune.conf", FAST + rules)
        return programs.start(host.root)
    return start_daemon


@pytest.fixture
def say(programs):
    def run(*words, status=0):
        done = programs.run(programs.ctl, *words, status=status)
        return " ".join((done.stdout + done.stderr).split())
    return run


@pytest.fixture
def reload(host, say):
    def reload_daemon(rules):
        host.replace("etc/numatune.conf", FAST + rules)
        return say("reload")
    return reload_daemon


@pytest.mark.parametrize("name", ["web", "nginx", "nginx.service", "web (nginx.service)", "service:web", "PID"])
def test_a_service_is_freed_alone_and_resumed(programs, host, processes, web, db, start, say, name):
    name = web if name == "PID" else name
    start(BOTH)
    irqs = host.affinities()
    assert processes.affinities(web, db) == [NODE_1, NODE_1]

    assert "or a reboot" in say("revert", name)
    assert processes.affinities(web, db) == [ALL, NODE_1] and host.affinities() == irqs
    status = programs.ask("status")
    assert (status["mode"], status["summary"]["faults"], programs.service("web")["state"]) == ("act", 0, "reverted")

    # The other service's newcomer shows that the daemon has seen both.
    restarted = processes.start("nginx", "/system.slice/nginx.service")
    processes.wait_until_on(NODE_1, processes.start("db", "/system.slice/db.service"))
    say("reload")
    assert "Still reverted" in say("resume")
    assert processes.affinities(web, restarted) == [ALL, ALL]

    assert "Resumed nginx." in say("resume", "nginx") and "nginx is not reverted" in say("resume", "nginx")
    assert processes.affinities(web, restarted) == [NODE_1, NODE_1] and programs.ask("status")["reverted"] == []


@pytest.mark.parametrize("paused", [False, True])
def test_a_device_gets_its_interrupts_and_steering_back_alone(programs, host, start, say, paused):
    def maps(link):
        return [mask_cpus(host.read(f"sys/class/net/{link}/queues/tx-{queue}/xps_cpus")) for queue in range(4)]

    before, blank = host.affinities(), maps("eth1")
    start("[device eth*]\nxps = yes")
    wait_for(lambda: blank not in (maps("eth0"), maps("eth1")))
    placed, steered = host.affinities(), maps("eth0")
    if paused:
        say("pause")

    say("revert", "eth1")
    assert host.affinities() == placed | {irq: before[irq] for irq in host.devices["eth1"]} != placed
    assert (maps("eth0"), maps("eth1")) == (steered, blank)
    (device,) = [entry for entry in programs.ask("devices")["devices"] if entry["name"] == "eth1"]
    assert device["state"] == "reverted" and programs.ask("status")["summary"]["faults"] == 0

    say("resume")
    assert host.used("eth1") <= {0, 1, 2, 3}
    say("resume", device["id"])
    assert host.used("eth1") <= {4, 5, 6, 7} and maps("eth1") != blank
    say("revert")
    assert host.affinities() == before


def test_only_persist_outlasts_a_reboot(programs, host, processes, web, db, start, say):
    daemon = start(BOTH)
    assert "also after a reboot" in say("revert", "web", "--persist")
    say("revert", "db")
    say("revert", "--persist", "eth1")
    assert "also after a reboot" in say("revert", "web")

    programs.stop(daemon, signal.SIGKILL)
    daemon = start(BOTH)
    assert processes.affinities(web, db) == [ALL, ALL]

    programs.stop(daemon)
    shutil.rmtree(host.root / "run/numatune")
    daemon = start(BOTH)
    assert processes.affinities(web, db) == [ALL, NODE_1] and host.used("eth1") <= {0, 1, 2, 3}

    say("resume", "web")
    programs.stop(daemon)
    shutil.rmtree(host.root / "run/numatune")
    start(BOTH)
    assert processes.affinity(web) == NODE_1 and host.used("eth1") <= {0, 1, 2, 3}


def test_a_failure_to_persist_is_told_and_can_be_repeated(programs, host, processes, web, start, say):
    start(BOTH)
    with host.marked("var/lib/numatune"):
        assert "cannot be written" in say("revert", "web", "--persist", status=1)
        assert processes.affinity(web) == ALL and not programs.ask("status")["reverted"][0]["persistent"]
    say("revert", "web", "--persist")
    assert "web" in host.read(PERSISTENT)


def test_a_damaged_file_is_named(programs, host, processes, web, start):
    host.write(PERSISTENT, '{"reverted": [{"kind": "ser')
    start(BOTH)
    assert processes.affinity(web) == NODE_1 and "reverted.json cannot be read (it is damaged)" in programs.log()


@pytest.mark.parametrize("how", ["revert", "watch"])
def test_a_policy_that_lasts_is_named(host, processes, start, say, reload, how):
    rule = "[service db]\nnumactl = -N 1 -p 1\n"
    start(rule)
    assert (host.root / DROP_IN.format("db")).exists()
    db = processes.start("db", "/system.slice/db.service", allowed=NODE_1)
    processes.set_policy(db, "prefer:1")
    processes.allocate(db, 8, 1)

    said = say("revert", "db") if how == "revert" else reload(rule + "mode = watch")
    assert "Not undone: db: it keeps the preferred memory policy on node 1 until it is restarted." in said
    assert processes.affinity(db) == ALL and not (host.root / DROP_IN.format("db")).exists()


@pytest.mark.parametrize("paused", [False, True])
def test_one_instance_is_kept_from_its_templates_drop_in(host, processes, start, say, paused):
    one, two = (processes.start("cache", f"/system.slice/system-cache.slice/cache@{n}.service") for n in (1, 2))
    start("[service caches]\nunit = cache@*.service\nnumactl = -N 1 -p 1")
    if paused:
        say("pause")
    say("revert", "cache@1")
    assert processes.affinities(one, two) == [ALL, NODE_1]
    assert "NUMAPolicy" in host.read(DROP_IN.format("cache@")) and "NUMA" not in host.read(DROP_IN.format("cache@1"))

    say("revert", "caches")
    assert processes.affinity(two) == ALL and not (host.root / DROP_IN.format("cache@")).exists()
    say("resume")
    assert "together with others" in say("resume", "cache@2", status=1)
    say("resume", "caches")
    assert processes.affinities(one, two) == [NODE_1, NODE_1]


def test_a_refusal_fails_the_revert_of_that_service_only(processes, web, db, start, say):
    start(BOTH)
    with processes.refusing(web, errno.EPERM):
        assert f"thread {web} " in say("revert", "web", status=1)
        say("revert", "db")
        assert processes.affinities(web, db) == [NODE_1, ALL]
    say("revert", "web")
    assert processes.affinity(web) == ALL


def test_bad_names_change_nothing(programs, processes, web, start, say):
    start("[service eth1]\nunit = *.service\nnear = eth1")
    assert "no device, and no service" in say("revert", "ngnix", status=1)
    assert "both a device and a service" in say("revert", "eth1", status=1)
    assert "no device, and no service" in say("resume", "ngnix", status=1)
    assert "needs the name" in say("revert", "--persist", status=2)
    assert "goes only after the verb 'revert'" in say("pause", "--persist", status=2)
    say("register", web, "-N", "1")
    assert "nothing to persist" in say("revert", web, "--persist", status=1)
    assert processes.affinity(web) == NODE_1 and programs.ask("status")["reverted"] == []


def test_what_has_lost_its_rule_can_be_resumed(programs, web, start, say, reload):
    start(BOTH)
    say("revert", "web", "--persist")
    reload("")
    assert [entry["name"] for entry in programs.ask("status")["reverted"]] == ["web"]
    say("resume", "web")
    assert programs.ask("status")["reverted"] == []


@pytest.mark.parametrize("keys", ["near = eth0", "numactl = -N 0 -m 0", "near = eth1\ncores = 1\nexclusive = yes"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_watched_rule_changes_nothing(programs, host, processes, web, db, start, reload, keys, order):
    def kernel():
        drop_ins = {path: path.read_text() for path in host.root.glob("run/systemd/system/*/*")}
        return processes.affinities(web, db), host.affinities(), drop_ins

    acting = "[service db]\nnumactl = -N 1 -p 1\n"
    start(acting)
    before = kernel()
    reload("".join([acting, f"[service try]\nunit = *.service\nmode = watch\n{keys}\n"][::order]))
    assert kernel() == before and processes.affinities(web, db) == [ALL, NODE_1]

    status = programs.ask("status")
    (tried,) = [entry for entry in status["services"] if entry["name"] == "try" and entry["unit"] == "nginx.service"]
    assert tried["state"] == "watching" and tried["cpus"] and "1 thread would move" in tried["reason"]
    assert not [finding for finding in status["findings"] if finding["subject"].startswith("try")]


def test_watching_a_rule_undoes_it_and_acting_brings_it_back(programs, host, processes, web, db, start, reload):
    start(BOTH)
    host.replace("etc/numatune.conf", BOTH + "[service web]\nmode = watch")
    (release,) = programs.ask("plan")["service_releases"]
    assert (release["title"], release["reason"]) == ("web (nginx.service)", "its rule is only watched")
    reload(BOTH + "[service web]\nmode = watch")
    assert processes.affinities(web, db) == [ALL, NODE_1]
    reload(BOTH + "[service web]\nmode = act")
    assert processes.affinities(web, db) == [NODE_1, NODE_1]


def test_a_trial_is_refused_for_what_may_not_be_moved(processes, web, start, say):
    start(BOTH)
    assert "mode = watch" in say("trial", "nginx", "-N", "0", "--mode=watch", "--measure", "echo 1", status=1)
    say("revert", "nginx")
    assert "reverted" in say("trial", "nginx", "-N", "0", "--measure", "echo 1", status=1)
    assert processes.affinity(web) == ALL


def test_a_disk_stands_for_its_controller(host, start, say):
    before = host.affinities()
    start("")
    admin = host.devices["nvme0"][0]
    assert host.affinity(admin) != before[admin]
    say("revert", "nvme0n1")
    assert host.affinity(admin) == before[admin]
    say("resume", "/dev/nvme0n1")
    assert host.affinity(admin) != before[admin]


def test_a_revert_that_frees_nothing_names_the_rule_that_still_holds_the_service(processes, web, start, say):
    start(BOTH + "[service rest]\nunit = system.slice\nnear = eth0")
    assert "'numatunectl revert rest'" in say("revert", "nginx", status=1)
    say("revert", "rest")
    assert processes.affinity(web) == ALL


def test_a_pid_stands_for_the_rule_that_acts(processes, web, start, say):
    start(BOTH + "[service try]\nprocess = nginx\nnear = eth0\nmode = watch")
    say("revert", web)
    assert processes.affinity(web) == ALL
