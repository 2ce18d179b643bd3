"""`numatunectl trial`: its verdicts, its refusals, and that every way of ending leaves the tree as it was."""

import errno
import json
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.common import wait_for
from support.programs import NAME, PATH
from support.tree import NODE_DIR

EVENTS_ONLY = "[daemon]\ninterval = 1h\n"
ALL, NODE_0, NODE_1 = "0-7", "0-3", "4-7"
CGROUP = "/system.slice/app.service"
NEAR = "--near=eth1"
ON_CPU_1, OVER_CPU_1 = "[service app]\nphyscpubind = 1\nmove-memory = no\n", ["-C", NODE_1, "--move-memory=yes"]
BACK = "app is back as it was"


class Bench:
    """A service with three threads and memory on both nodes, and a command that looks at it through the tree."""

    def __init__(self, programs, host):
        self.programs, self.host, self.processes, self.folder = programs, host, host.processes, programs.scratch
        self.subject, self.client = "app", None
        self.processes.events.enable()
        self.pid = self.processes.start("app", CGROUP, ["one", "two"])
        self.tids = list(self.processes.processes[self.pid].threads)
        for mib, node in [(24, 1), (40, 0), (8, 1), (2, 0)]:
            self.processes.allocate(self.pid, mib, node)

    def start(self, rules="", *flags):
        self.host.write("etc/numatune.conf", EVENTS_ONLY + rules)
        self.daemon = self.programs.start(self.host.root, *flags)
        self.before = self.state()

    def pages(self):
        return self.host.read(f"proc/{self.pid}/numa_maps").strip()

    def state(self):
        return self.processes.affinities(*self.tids), self.pages()

    def stored(self):
        return json.loads(self.host.read("run/numatune/state.json"))

    def command(self, on_cpus, otherwise, cpus=NODE_1):
        """Run one piece of shell while the service is on the CPUs, and another elsewhere. Note what each run sees."""
        folder = self.host.root / f"proc/{self.pid}"
        return (f"cpus=$(sed -n 's/^Cpus_allowed_list:\\s*//p' {folder}/task/{self.pid}/status); "
                f"echo $cpus $(cat {folder}/numa_maps) >>{self.folder}/seen; "
                f"if [ $cpus = {cpus} ]; then {on_cpus}; else {otherwise}; fi")

    def seen(self):
        return [tuple(line.split(" ", 1)) for line in (self.folder / "seen").read_text().splitlines()]

    def words(self, options, command, subject=None):
        return ["trial", subject or self.subject, *options, "--rounds", 2, *(["--measure", command] if command else [])]

    def run(self, *options, command="echo 1", subject=None, status=0):
        return self.programs.run(self.programs.ctl, *self.words(options, command, subject), status=status)

    def spawn(self, *options, command):
        with open(self.folder / "client.log", "wb") as log:
            self.client = subprocess.Popen(list(map(str, [self.programs.ctl, *self.words(options, command)])), stdout=log,
                                           stderr=log, stdin=subprocess.DEVNULL, env=self.programs.env)

    def hold(self, *options, with_rule=True, cpus=NODE_1):
        """Start a trial, and return in its first measurement on that side, which lasts until go_on()."""
        wait = (f"[ -e {self.folder}/go ] || {{ echo $$ >{self.folder}/new; mv {self.folder}/new {self.folder}/held; }}; "
                f"until [ -e {self.folder}/go ]; do sleep 0.02; done; echo 1")
        self.spawn(*options or [NEAR], command=self.command(*((wait, "echo 1") if with_rule else ("echo 1", wait)), cpus))
        wait_for((self.folder / "held").exists, show=self.said)
        assert (self.state() != self.before) == with_rule

    def go_on(self):
        (self.folder / "go").touch()

    def said(self):
        return (self.folder / "client.log").read_text()

    def wait_for_client(self, status=1):
        assert self.client.wait(60) == status, self.said()
        return self.said()

    def wait_until_back(self):
        wait_for(lambda: self.state() == self.before and "trial" not in self.stored(),
                 show=lambda: (self.state(), self.programs.log()))
        self.assert_back()

    def assert_back(self):
        assert self.state() == self.before
        assert "trial" not in self.stored()

    def wait_until_command_has_gone(self):
        def has_gone():
            try:
                return stat.read_text().rpartition(") ")[2][0] == "Z"
            except OSError:
                return True

        stat = Path(f"/proc/{int((self.folder / 'held').read_text())}/stat")
        wait_for(has_gone)


@pytest.fixture
def bench(programs, host):
    made = Bench(programs, host)
    yield made
    if made.client:
        made.client.kill()
        made.client.wait()


def one_line(text):
    return " ".join(text.split())


def accepted_by_check(bench, rule):
    path = bench.folder / "pasted.conf"
    path.write_text(rule)
    bench.programs.run(bench.programs.ctl, "--root", bench.host.root, "--config", path, "check")
    return bench.programs.look(bench.host.root, "--config", path, "services")["services"]


def test_each_measurement_finds_threads_and_pages_settled(bench):
    bench.start()
    done = bench.programs.run(bench.programs.ctl, "trial", "--json", "app", "--near", "eth1",
                              "--measure=" + bench.command("echo 1.1MB", "echo 1024KB"))
    result, (warm_up, *seen) = json.loads(done.stdout), bench.seen()

    assert [cpus for cpus, _ in seen] == [NODE_1 if side == "with" else ALL for side in result["order"]]
    order = "".join("B" if side == "with" else "A" for side in result["order"])
    assert {order[:8], order[8:16], order[16:]} <= {"ABBABAAB", "BAABABBA"}
    assert {pages for cpus, pages in seen if cpus == ALL} == {one_line(bench.before[1])}
    assert all("N0=" not in pages for cpus, pages in [warm_up, *seen] if cpus == NODE_1)
    assert (result["verdict"], result["kept"], result["restored"], result["rounds"]) == ("better", False, True, 6)
    assert {key: result["measured"][key] for key in ("without", "with", "low", "high", "percent")} == pytest.approx(
        {"without": 1, "with": 1.1, "low": 0.1, "high": 0.1, "percent": 10})
    assert " 24/24  with" in done.stderr
    bench.assert_back()
    assert bench.stored()["registrations"] == [] and bench.programs.ask("services")["services"] == []


@pytest.mark.parametrize("with_rule, flags, verdict, kept", [
    (150, [], "Better", True), (50, [], "Worse", False), (100, [], "No clear difference", False),
    (50, ["--lower-is-better"], "Better", True)])
def test_keep_registers_only_a_better_rule(bench, with_rule, flags, verdict, kept):
    bench.start()
    text = bench.run(NEAR, "--keep", *flags, command=bench.command(f"echo {with_rule}", "echo 100")).stdout
    assert f"\n{verdict}: " in text and "Without the rule  100.0\n" in text and f"With the rule     {with_rule}.0\n" in text
    assert f"99% confidence    {with_rule - 100:+.1f} to {with_rule - 100:+.1f} (" in text
    assert text.endswith("\n[service app]\nnear = eth1\n")

    bench.programs.stop(bench.daemon, signal.SIGKILL)
    bench.programs.start(bench.host.root)
    assert [entry["options"] for entry in bench.stored()["registrations"]] == [[NEAR]] * kept
    if kept:
        assert bench.state()[0] == [NODE_1] * 3 and bench.processes.memory_mib(bench.pid) == {1: 74}
    else:
        bench.assert_back()


def test_the_rule_can_be_pasted(bench):
    bench.processes.rename(bench.pid, "my #1 [app]")
    bench.processes.rename(bench.tids[1], "io #2")
    bench.start()
    for subject, options, n_threads in [(bench.pid, ["-N1", "--smt=off"], 3), ("app.service", ["-C", "5", "--threads=io #*"], 1)]:
        result = json.loads(bench.run("--json", *options, subject=subject).stdout)
        (service,) = accepted_by_check(bench, result["rule"])
        assert (service["cpus"], service["threads"], service["pids"]) == (result["cpus"], n_threads, [bench.pid])
        bench.assert_back()


def test_a_mapping_on_both_nodes_gets_its_shares_back_after_growing(bench):
    def rewrite(counts):
        bench.host.replace(f"proc/{bench.pid}/numa_maps", f"{lines}\n7f0000000000 default anon=9 {counts} kernelpagesize_kB=4")

    lines = bench.pages()
    rewrite("N0=1000 N1=3000")
    bench.start()
    bench.hold()
    lines = bench.pages().rpartition("\n")[0]
    rewrite("N1=8000")
    bench.client.send_signal(signal.SIGINT)
    bench.wait_for_client()
    assert bench.pages() == bench.before[1].replace("N0=1000 N1=3000", "N0=2000 N1=6000")


# What was in force before.

def test_an_earlier_rule_comes_back_with_its_cores_and_past_the_guards(bench):
    bench.start("[service app]\nphyscpubind = 2-3\n")
    bench.host.write("etc/numatune.conf", EVENTS_ONLY + "[service app]\nnear = eth0\ncores = 1\nmove-memory = no\n")
    bench.programs.ask("reload")
    bench.before = bench.state()
    assert bench.before[0] != [NODE_0] * 3 and not bench.before[0][0].startswith("0")

    bench.hold(NEAR, "--cores=4", "--move-memory=yes")
    with bench.processes.busy(bench.pid):
        bench.client.kill()
        bench.wait_until_back()


def test_a_registration_comes_back_and_is_all_that_is_stored(bench):
    bench.start()
    bench.programs.ask("register", "app.service", "-C", "1", "--move-memory=no")
    bench.before, registrations = bench.state(), bench.stored()["registrations"]
    bench.hold()
    assert bench.stored()["registrations"] == registrations and "eth1" not in json.dumps(bench.stored()["trial"])
    bench.go_on()
    bench.wait_for_client(0)
    assert {cpus for cpus, _ in bench.seen()} == {"1", NODE_1}
    bench.assert_back()
    assert bench.stored()["registrations"] == registrations


def test_a_rule_that_a_guard_refused_is_refused_again(bench):
    bench.processes.allocate(bench.pid, 1024, 0, "shared")
    bench.start("[service app]\nnear = eth1\n")
    assert bench.before[0] == [ALL] * 3
    bench.run("--force=memory-stuck")
    bench.programs.wait_for_service("app", code="memory-stuck")
    bench.assert_back()


def test_a_thread_gets_its_own_pin_back_beside_an_earlier_rule(bench):
    bench.processes.pin(bench.tids[1], "2")
    bench.start("[service app]\nnear = eth0\nmove-memory = no\n")
    assert bench.before[0] == [NODE_0, "2", NODE_0]
    assert "has pinned itself to CPU 2, but the rule asks for 4-7 (force = pinned overrides)" in bench.run(NEAR, status=1).stderr
    bench.assert_back()
    bench.run(NEAR, "--force=pinned")
    bench.assert_back()


def test_an_earlier_rules_policy_keeps_its_drop_in_and_gets_its_pages_back(bench):
    def drop_ins():
        return {path: path.read_text() for path in bench.host.root.glob("run/systemd/system/*/*")}

    bench.host.write("usr/lib/systemd/system/app.service", "[Service]\nExecStart=/bin/app")
    bench.processes.set_policy(bench.pid, "local")
    bench.host.replace(f"proc/{bench.pid}/numa_maps", bench.pages().replace("default", "local").replace("N1=", "N0="))
    bench.start("[service app]\nnear = eth0\nlocalalloc\n")
    before = drop_ins()
    bench.hold()
    assert before and drop_ins() == before and "N0=" not in bench.pages().partition("\n")[2]
    bench.programs.stop(bench.daemon, signal.SIGKILL)
    bench.programs.start(bench.host.root)
    bench.assert_back()
    assert drop_ins() == before


def test_doing_without_a_rule_can_be_tried(bench):
    bench.start("[service app]\nnear = eth1\nmove-memory = no\n")
    assert "\nWorse: " in bench.run("--ignore=yes", command=bench.command("echo 2", "echo 1")).stdout
    assert {cpus for cpus, _ in bench.seen()} == {ALL, NODE_1}
    bench.assert_back()


# Refusals.

def test_refusals_change_nothing(bench):
    bench.host.write("usr/lib/systemd/system/app.service", "[Service]\nExecStart=/bin/app")
    bench.start()
    for subject, options, because in [
            ("app", [NEAR, "--preferred=1"], "the rule needs a restart, because a memory policy"),
            (bench.pid, ["--interleave=all"], "Leave --interleave out"),
            ("app", ["-N", "0-1"], "the rule would change nothing"),
            ("app", ["--near=eth9"], "the rule does not apply: "),
            ("app", [NEAR, "--threads=none"], "the rule matches none of its threads"),
            ("app", ["--naer=eth1"], "the nearest known one is 'near'"),
            ("other", [NEAR], "other.service is not running"),
            (99999, [NEAR], "There is no process 99999"),
            (1, [NEAR], "PID 1 and kernel threads are never placed")]:
        done = bench.run(*options, subject=subject, command=bench.command(":", ":"), status=1)
        assert because in done.stderr and done.stdout == "" and len(done.stderr.splitlines()) == 1
        bench.assert_back()
    assert "systemctl restart" not in bench.programs.log()
    assert not (bench.folder / "seen").exists() and not list(bench.host.root.glob("run/systemd/system/*/*"))
    assert bench.programs.ask("status", status=None)["counters"]["thread_moves"] == 0


def test_a_guard_refuses_until_it_is_forced(bench):
    bench.start()
    with bench.processes.busy(bench.pid):
        assert "(force = cpu-load overrides)" in bench.run("-C", "4", status=1).stderr
        bench.run("-C", "4", "--force=cpu-load")
    bench.host.replace(f"{NODE_DIR}/node1/meminfo", "Node 1 MemTotal: 1000000 kB\nNode 1 MemFree: 1024 kB")
    assert "(force = memory-fit overrides)" in bench.run(NEAR, status=1).stderr
    bench.assert_back()


@pytest.mark.parametrize("rules, flags, because", [("mode = watch\n", [], "only watches"), ("", ["--dry-run"], "--dry-run")])
def test_a_daemon_that_watches_tries_nothing(bench, rules, flags, because):
    bench.start(rules, *flags)
    assert because in bench.run(NEAR, status=1).stderr
    assert bench.state() == bench.before


def test_wrong_usage(programs):
    for words, because in [("app --keep", "Usage:"), ("-N1 app", "Usage:"), ("app -N1 --rounds 1", "from 2 to 100"),
                           ("app -N1 --rounds=x", "from 2 to 100"), ("app -N1 --measure", "needs a value"),
                           ("app -N1 --measure a --measure b", "twice"), ("app -N1 --lower-is-better", "--measure")]:
        assert because in programs.run(programs.ctl, "trial", *words.split(), status=2).stderr
    assert "is not running" in programs.run(programs.ctl, "trial", "app", "-N1", status=1).stderr


def test_a_trial_belongs_to_its_caller(bench):
    bench.start()
    bench.hold()
    assert "A trial of app is under way" in bench.run("-N0", status=1).stderr
    for method in ("Switch", "End"):
        assert "no trial under way" in bench.programs.run(
            "busctl", f"--address={bench.programs.env['DBUS_SYSTEM_BUS_ADDRESS']}", "call", NAME, PATH, "org.numatune.Trial1",
            method, "b", "false", status=1).stderr
    bench.programs.ask("reload")
    assert bench.state()[0] == [NODE_1] * 3
    bench.go_on()
    bench.wait_for_client(0)
    bench.assert_back()


# The ways of ending early.

def test_a_command_that_fails(bench):
    bench.start()
    for with_rule, without, because in [
            ("echo 5; echo refused >&2; exit 7", "echo 1", "exit status 7. Its last words were:\n  refused\n"),
            ("echo 1", "kill -9 $$", "exit status 137"), ("echo none", "echo 1", "printed no number"),
            ("echo 5 >&2", "echo 1", "Add 2>&1"), ("echo nan", "echo 1", "calculate with: nan"),
            ("echo 1", "echo 5ms", "It printed '1', and now '5ms'")]:
        done = bench.run(NEAR, "--keep", command=bench.command(with_rule, without), status=1)
        assert because in done.stderr and BACK in done.stderr and done.stdout == ""
        bench.assert_back()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_the_client_is_killed(bench, how):
    bench.start()
    bench.hold()
    child = bench.processes.fork(bench.pid)
    bench.client.send_signal(how)
    if how == signal.SIGKILL:
        bench.wait_until_back()
    else:
        assert BACK in bench.wait_for_client()
        bench.assert_back()
    assert bench.processes.affinity(child) == ALL
    bench.wait_until_command_has_gone()


@pytest.mark.parametrize("with_rule", [True, False])
def test_the_daemon_is_stopped(bench, with_rule):
    bench.start()
    bench.hold(with_rule=with_rule)
    bench.programs.stop(bench.daemon)
    bench.assert_back()
    assert f"the daemon is being stopped.\n{BACK}" in bench.wait_for_client()
    bench.wait_until_command_has_gone()


@pytest.mark.parametrize("with_rule, successor", [(False, "act"), (True, "act"), (True, "watch"), (True, "--oneshot"),
                                                  (True, "--revert")])
def test_the_daemon_is_killed(bench, with_rule, successor):
    bench.start()
    bench.hold(with_rule=with_rule)
    bench.programs.stop(bench.daemon, signal.SIGKILL)
    assert "It puts everything back when it starts again" in bench.wait_for_client()
    if successor.startswith("--"):
        bench.programs.run(bench.programs.daemon, "--root", bench.host.root, successor)
    else:
        bench.host.write("etc/numatune.conf", f"{EVENTS_ONLY}mode = {successor}")
        bench.programs.start(bench.host.root)
    bench.assert_back()


@pytest.mark.parametrize("victim", ["client", "daemon"])
@pytest.mark.parametrize("stage", ["reading", "returning"])
def test_a_kill_while_pages_are_under_way(bench, victim, stage):
    """An earlier rule is in force, and a child is born that the state file does not know."""
    bench.start(ON_CPU_1)
    if stage == "returning":
        bench.hold(*OVER_CPU_1)
    with bench.processes.blocked(bench.pid):
        if stage == "returning":
            bench.go_on()
            bench.processes.wait_until_on("1", *bench.tids)
            assert bench.pages() != bench.before[1]
        else:
            bench.spawn(*OVER_CPU_1, command="echo 1")
            wait_for(lambda: len(bench.programs.ask("services")["services"]) == 2)
        if victim == "daemon":
            bench.programs.stop(bench.daemon, signal.SIGKILL)
        bench.client.kill()
        child = bench.processes.fork(bench.pid)
    if victim == "daemon":
        bench.programs.start(bench.host.root)
    wait_for(lambda: len(bench.programs.ask("services")["services"]) == 1)
    bench.wait_until_back()
    assert bench.processes.affinity(child) == "1"


def test_the_bus_goes(bench):
    bench.start()
    bench.hold()
    bench.programs.stop(bench.programs.children[0], signal.SIGKILL)
    assert "The system bus has gone" in bench.wait_for_client()
    bench.wait_until_back()


@pytest.mark.parametrize("verb, cpus", [("pause", "1"), ("revert", ALL), ("reload", "1")])
def test_the_daemon_stops_acting(bench, verb, cpus):
    """Only the trial is undone: the rule for the other service is not carried out."""
    bench.start(ON_CPU_1)
    other = bench.processes.start("other", "/system.slice/other.service")
    bench.hold(*OVER_CPU_1)
    bench.host.write("etc/numatune.conf", f"{EVENTS_ONLY}mode = watch\n{ON_CPU_1}[service other]\nnear = eth1\n")
    bench.programs.ask(verb)
    assert ("only watches" if verb == "reload" else "is paused") in bench.wait_for_client()
    assert bench.state() == ([cpus] * 3, bench.before[1]) and bench.processes.affinity(other) == ALL
    assert "trial" not in bench.stored()


def test_a_change_to_either_side_spoils_the_comparison(bench):
    bench.host.add_stacked("bond0", ["eth0", "eth1"], active="eth1")
    bench.start()
    bench.hold("--near=bond0")
    bench.host.fail_over("bond0", "eth0")
    bench.programs.ask("reload")
    assert "given with the rule have changed from 4-7 to 0-3" in bench.wait_for_client()
    bench.assert_back()

    (bench.folder / "held").unlink()
    bench.hold(with_rule=False)
    bench.programs.ask("register", "app", "-C", "2")
    assert "given without the rule have changed from none to 2" in bench.wait_for_client()
    assert bench.state()[0] == ["2"] * 3


@pytest.mark.parametrize("with_rule", [True, False])
def test_the_service_restarts(bench, with_rule):
    bench.start()
    bench.hold(with_rule=with_rule)
    with bench.programs.frozen(bench.daemon):
        successor = bench.processes.start("app", CGROUP)
        bench.processes.exit(bench.pid)
    bench.go_on()
    assert "it has stopped or restarted" in bench.wait_for_client()
    assert bench.processes.affinity(successor) == ALL and "trial" not in bench.stored()


@pytest.mark.parametrize("registered", [True, False])
def test_a_process_on_trial_exits(bench, registered):
    bench.start()
    if registered:
        bench.programs.ask("register", bench.pid, "-C", "1", "--move-memory=no")
    bench.before = bench.state()
    bench.subject = bench.pid
    bench.hold()
    bench.processes.exit(bench.pid)
    assert "it has stopped or restarted" in bench.wait_for_client()
    wait_for(lambda: bench.stored()["registrations"] == [])


def test_an_undo_that_is_not_exact_says_so(bench):
    bench.start()
    bench.hold()
    with bench.processes.refusing_pages(bench.pid, errno.EACCES):
        bench.go_on()
        said = bench.wait_for_client()
    assert "app is not quite as it was: its pages could not all be moved back: Permission denied" in said and BACK not in said
    assert bench.state()[0] == bench.before[0]


def test_pages_that_cannot_move_end_the_trial(bench):
    bench.start()
    with bench.processes.refusing_pages(bench.pid, errno.EACCES):
        assert "its pages cannot be moved to node 1: Permission denied" in bench.run(NEAR, status=1).stderr
    bench.assert_back()


# Without a command.

@contextmanager
def scheduled(bench):
    """Each of the service's threads wants a whole CPU, and waits for as long as it cannot have one."""
    def run():
        running = waiting = 0
        last = time.monotonic_ns()
        while True:
            passed, share = time.monotonic_ns() - last, 1 / 3 if bench.processes.affinity(bench.pid) == "4" else 1
            last, running, waiting = last + passed, running + passed * share, waiting + passed * (1 - share)
            for tid in bench.tids:
                bench.host.replace(f"proc/{bench.pid}/task/{tid}/schedstat", f"{running:.0f} {waiting:.0f} 1")
            bench.processes.cgroups.charge(CGROUP, round(3 * passed * share / 1000))
            if over.wait(0.005):
                return

    over, runner = threading.Event(), threading.Thread(target=run)
    runner.start()
    try:
        wait_for((bench.host.root / f"proc/{bench.pid}/task/{bench.tids[-1]}/schedstat").exists)
        yield
    finally:
        over.set()
        runner.join()


def test_without_a_command_the_services_own_times_are_compared(bench):
    """Its measurements take their time, so the lab sees such a trial to its end."""
    bench.start()
    assert "their schedstat in /proc cannot be read" in bench.run("-C", "4", command="", status=1).stderr
    with scheduled(bench):
        bench.spawn("-C", "4", "--force=cpu-load", command="")
        wait_for(lambda: " 2/8 " in bench.said(), show=bench.said)
        bench.client.terminate()
    figures = {side: list(map(float, times)) for side, *times in
               re.findall(r"(with|without) +running (\S+), waiting (\S+) CPUs", bench.wait_for_client())}
    assert figures["without"] + figures["with"] == pytest.approx([3, 0, 1, 2], abs=0.9)
    assert "which is weaker" in bench.said()
    bench.assert_back()


@pytest.mark.parametrize("by_pid", [False, True])
def test_reverting_the_service_by_name_ends_its_trial(programs, bench, by_pid):
    bench.subject = bench.pid if by_pid else "app"
    bench.start("[service web]\nunit = app\nnear = eth0\nmove-memory = no\n")
    bench.hold(NEAR, "--move-memory=yes")
    programs.ask("revert", bench.pid if by_pid else "web")
    bench.go_on()
    assert "was reverted" in bench.wait_for_client()
    assert bench.state() == ([ALL] * 3, bench.before[1])
    assert not [entry for entry in bench.stored().get("reverted", []) if entry["id"].startswith("pid-")]
    assert "of its memory back" in programs.log()
