"""What the daemon writes to a real journald, and what `history`, `explain` and journalctl make of it."""

import datetime
import json
import os
import socket
import subprocess
import time

import pytest

from support.common import cpu_list, mask_cpus, wait_for
from support.journal import Journal, namespaces_work

pytestmark = pytest.mark.skipif(not namespaces_work(), reason="a private journald needs user and mount namespaces")

FAST = "[daemon]\ninterval = 100ms\n"
WEB = "[service web]\nunit = nginx.service\nnear = bond0\n"
ALL, NODE_0, NODE_1 = "0-7", "0-3", "4-7"
PLACEMENT = "5c1f3a0e9b7d4e2a8f6b0d4c7e19a352"
# All the fields that the first release sent.
RELEASED = {"MESSAGE_ID": PLACEMENT, "PRIORITY": 6, "SYSLOG_IDENTIFIER": "numad-tune", "NUMATUNE_CAUSE": "rules",
            "MESSAGE": "old (db.service): moved 3 threads to CPUs 4-7; the service is near eth1, on node 1.",
            "NUMATUNE_SERVICE": "old (db.service)", "NUMATUNE_CPUS": "4-7", "NUMATUNE_MOVES": ""}


@pytest.fixture
def journal(programs, host):
    running = Journal(programs, host.root)
    running.boot()
    return running


@pytest.fixture
def processes(host):
    host.add_stacked("bond0", ["eth0", "eth1"], active="eth0")
    host.processes.events.enable()
    return host.processes


@pytest.fixture
def nginx(host, processes):
    host.write("usr/lib/systemd/system/nginx.service", "[Service]")
    return processes.start("nginx", "/system.slice/nginx.service", ["worker"])


@pytest.fixture
def start(programs, host, journal):
    def start_daemon(rules):
        host.write("etc/numatune.conf", FAST + rules)
        return programs.start(host.root)
    return start_daemon


@pytest.fixture
def reload(programs, host):
    def reload_daemon(rules):
        host.replace("etc/numatune.conf", FAST + rules)
        programs.ask("reload")
    return reload_daemon


def pick(entries, *keys, action=""):
    return [tuple(entry[key] for key in keys) for entry in entries if action in entry["action"]]


def text(programs, host, *words, status=0):
    return programs.run(programs.ctl, "--root", host.root, *words, status=status)


def test_each_move_of_a_service_has_its_name_cause_from_and_to(programs, host, processes, journal, nginx, start, reload):
    start(WEB)
    processes.wait_until_on(NODE_0, nginx)
    host.fail_over("bond0", "eth1")
    processes.wait_until_on(NODE_1, nginx)
    for command in ("revert", "resume", "register nginx --near=eth0", "unregister nginx"):
        programs.ask(*command.split())
    reload(WEB.replace("bond0", "eth0"))
    reload("")
    assert processes.affinity(nginx) == ALL

    web, entries = "web (nginx.service)", journal.history("nginx")
    assert pick(entries, "subject", "cause", "from", "to", "count", action="threads") == [
        (web, "start", ALL, NODE_0, 2), (web, "failover", NODE_0, NODE_1, 2), (web, "revert", NODE_1, ALL, 2),
        (web, "resume", ALL, NODE_1, 2), ("nginx", "register", NODE_1, NODE_0, 2), (web, "unregister", NODE_0, NODE_1, 2),
        (web, "rules", NODE_1, NODE_0, 2), (web, "rules", NODE_0, ALL, 2)]
    assert "failover from eth0 to eth1" in pick(entries, "message", action="threads")[1][0]
    assert pick(entries, "action", action="register") == [("register",), ("unregister",)]
    assert [entry["cause"] for entry in journal.history() if entry["action"] == "note"] == ["revert", "revert", "resume"]

    shown = [entry["MESSAGE"] for entry in journal.journalctl("-u", "nginx")]
    assert shown == [f"{entry['subject']}: {entry['message']}" for entry in entries if entry["subject"]]
    assert journal.journalctl("-u", "other") == []


def test_a_change_during_a_pause_is_made_by_the_resume(programs, processes, journal, nginx, start, reload):
    start(WEB)
    programs.ask("pause")
    reload("")
    assert processes.affinity(nginx) == NODE_0
    programs.ask("resume")
    assert pick(journal.history("nginx"), "subject", "to", action="restore") == [("web (nginx.service)", ALL)]
    assert pick(journal.history(), "cause", action="note") == [("pause",), ("resume",)]


def test_a_rule_that_names_another_route_is_no_failover(host, processes, journal, nginx, start, reload):
    host.write("proc/net/route", "Iface Destination Gateway Flags RefCnt Use Metric Mask\neth1 00000000 0 3 0 0 0 00000000")
    start(WEB)
    reload(WEB.replace("bond0", "ip:default"))
    processes.wait_until_on(NODE_1, nginx)
    assert pick(journal.history("web"), "cause", action="threads") == [("start",), ("rules",)]


def test_a_rule_removed_while_the_daemon_was_down_still_names_the_service(programs, journal, nginx, start):
    programs.stop(start(WEB))
    start("")
    assert pick(journal.history("nginx"), "subject", "cause", "from", "to", action="restore") == [("nginx", "start", NODE_0, ALL)]


def test_a_process_that_starts_or_leaves_is_not_blamed_on_a_command(programs, processes, journal, start):
    daemon = start(WEB)
    with programs.frozen(daemon):
        main = processes.start("nginx", "/system.slice/nginx.service")
        command = subprocess.Popen([programs.ctl, "reload"], env=programs.env, stdout=subprocess.DEVNULL)
    assert command.wait(60) == 0
    processes.wait_until_on(NODE_0, main)
    child = processes.fork(main)
    wait_for(lambda: child in programs.service("web")["pids"])
    processes.move(child, "/user.slice/session-1.scope")
    processes.wait_until_on(ALL, child)
    wait_for(lambda: pick(journal.history("web"), "cause", "from", "to", action="threads")
             == [("process", ALL, NODE_0), ("process", NODE_0, ALL)], show=lambda: journal.history("web"))


def test_interrupts_and_steering(programs, host, journal, start):
    before = host.affinities()
    start("[device eth1]\nxps = yes\ndrift = correct\n")
    placed = host.affinities()
    moved = [irq for irq in host.devices["eth1"] if placed[irq] != before[irq]]
    origin, target = (cpu_list(set().union(*(masks[irq] for irq in moved))) for masks in (before, placed))
    files = host.root.glob("sys/class/net/eth1/queues/*/xps_cpus")
    xps = cpu_list(set().union(*(mask_cpus(file.read_text()) for file in files)))
    host.set_affinity(moved[0], "0")
    wait_for(lambda: host.affinities() == placed)
    programs.ask("revert")

    entries = journal.history("eth1")
    assert pick(entries, "cause", "from", "to", "count", action="irqs") == [
        ("start", origin, target, len(moved)), ("drift", "0", cpu_list(placed[moved[0]]), 1),
        ("revert", target, origin, len(moved))]
    assert pick(entries, "action", "cause", "from", "to", action="steering") == [
        ("set-steering", "start", "", xps), ("restore-steering", "revert", xps, "")]

    assert len(journal.history(f"irq:{moved[0]}")) == 3 and len(journal.history(str(moved[1]))) == 2
    line = f"IRQ {moved[-1]} from {cpu_list(before[moved[-1]])} to {cpu_list(placed[moved[-1]])}\n"
    assert line in text(programs, host, "history", f"irq:{moved[-1]}").stdout
    programs.ask("resume")
    assert pick(journal.history("eth1"), "cause", action="irqs")[-1] == ("resume",)
    assert programs.ask("status")["counters"]["irq_moves"]["rules"] == 0


def test_a_cause_does_not_linger_while_steering_is_looked_up(programs, host, journal, start):
    start("[device eth1]\nxps = yes\n")
    programs.ask("resume")
    host.take_offline({7})
    wait_for(lambda: 7 not in host.used("eth1"))
    host.add_nic("eth2", 1)
    wait_for(lambda: host.used("eth2") <= {4, 5, 6})
    programs.ask("reload")
    (*_, offline), (new,) = (pick(journal.history(name), "cause", "message", action="irqs") for name in ("eth1", "eth2"))
    assert offline[0] == new[0] == "event" and "CPU 7 went offline" in offline[1] and "they appeared" in new[1]


def test_pages_drop_ins_and_a_sum_come_in_their_own_time(programs, host, processes, journal, nginx, reload):
    processes.allocate(nginx, 64, 0)
    host.write("etc/numatune.conf", "[daemon]\ninterval = 1h\n[service nginx]\nnear = eth1\npreferred = 1\n"
               "[service jobs]\nunit = job@*.service\nnear = eth1\n")
    programs.start(host.root)
    for number in range(6):
        job = processes.start("job", f"/system.slice/job@{number}.service")
        processes.wait_until_on(NODE_1, job)
        processes.exit(job)
    wait_for(lambda: processes.memory_mib(nginx).get(1) == 64, step=0.1)
    wait_for(lambda: pick(journal.history("nginx"), "cause", "from", "to", "count", action="pages")
             == [("start", "0", "1", 64 << 20)])
    wait_for(lambda: pick(journal.history("jobs"), "jobs")[-1] == (1,), step=0.2)

    reload("[service nginx]\nnear = eth1\nmembind = 1\n")
    reload("")
    preferred, bind = (f"NUMAPolicy={policy} NUMAMask=1 CPUAffinity=4-7" for policy in ("preferred", "bind"))
    wait_for(lambda: pick(journal.history("nginx"), "subject", "cause", "from", "to", action="drop-in") == [
        ("nginx", "start", "none", preferred), ("nginx", "rules", preferred, bind), ("nginx", "rules", bind, "none")],
        show=lambda: journal.history("nginx"))


def test_a_reload_says_which_rules_changed(programs, host, journal, start, reload):
    same, gone = "[service same]\nnear = eth0\n", "[device eth0]\ncores = 1\n"
    start(f"{same}{gone}[service web]\nnear = eth0\nsmt = no\n")
    new = "[service web]\nnear = eth1\n[service db]\ncpunodebind = 1\n"
    reload(f"# A comment moves every line.\n{same}{new}")
    reload(same + new)
    reload(new + same)
    reload("".join(f"[service s{number}]\nnear = eth0\n" for number in range(300)))
    host.replace("etc/numatune.conf", "[service x]\nnaer = eth0\n")
    programs.run(programs.ctl, "reload", status=1)

    first, unchanged, reordered, many, refused = (message for (message,) in pick(journal.history(), "message", action="reload"))
    assert first == ("Reloaded the rules: added [service db] (cpunodebind = 1); changed [service web] (no longer smt = no, "
                     "near from eth0 to eth1); removed [device eth0] (cores = 1).")
    assert "nothing has changed" in unchanged and reordered == "Reloaded the rules: changed their order." and "kept" in refused
    assert f"and {300 - many.count('[service s')} more rules; removed 3 rules." in many
    assert len(journal.history("s299")) == 1 and len(journal.history("same")) == 1


@pytest.mark.parametrize("rule, cgroup", [("unit = job@*.service", "/system.slice/job@{}.service"),
                                          ("unit = run-*.service", "/system.slice/run-u{}.service"),
                                          ("process = job", "/system.slice/cron.service"), (None, "/user.slice/session-1.scope")],
                         ids=["instances", "transient units", "processes", "registered"])
def test_short_jobs_are_summed_up_and_none_is_lost_at_exit(programs, processes, journal, start, rule, cgroup):
    daemon, n_jobs = start(f"[service jobs]\n{rule}\nnear = eth1\n" if rule else ""), 11
    for number in range(n_jobs + 1):
        pid = processes.start("job", cgroup.format(number), ["helper"])
        if not rule:
            programs.ask("register", pid, "--near=eth1")
        processes.wait_until_on(NODE_1, *processes.processes[pid].threads)
        if number < n_jobs:
            processes.exit(pid)
            wait_for(lambda: all(pid not in service["pids"] for service in programs.ask("services")["services"]))
    programs.stop(daemon)

    entries = [entry for entry in journal.history() if entry["kind"] == "service"]
    moves = [entry for entry in entries if entry["action"] == "move-threads"]
    assert len([entry for entry in moves if not entry["jobs"]]) == 6 and len(moves) < n_jobs
    assert sum(entry["jobs"] or 1 for entry in moves) == n_jobs + 1 and sum(entry["count"] for entry in moves) == 2 * (n_jobs + 1)
    assert {(entry["from"], entry["to"]) for entry in moves} == {(ALL, NODE_1)}
    assert pick(journal.history(f"pid:{pid}"), "count", "jobs", action="threads") == [(2, None)]
    for action, wanted in (("register", n_jobs + 1), ("unregister", n_jobs)):
        assert sum(entry["count"] or 1 for entry in entries if entry["action"] == action) == (0 if rule else wanted)


def test_history_outlives_a_reboot_and_what_it_tells_of(programs, host, processes, journal, nginx, start):
    address, irq = os.path.basename(host.paths["eth1"]), host.devices["eth1"][1]
    daemon = start(WEB)
    irq_name = programs.ask("explain", f"irq:{irq}")["irqs"][0]["name"]
    assert len(programs.ask("explain", "web")["history"]) == len(programs.ask("history", "web")["history"]) == 1
    programs.stop(daemon)
    journal.sync()
    journal.boot()
    assert "from CPUs 0-7 to CPUs 0-3" in " ".join(text(programs, host, "explain", "web").stdout.split())
    journal.send("numad-tune", **RELEASED)

    for folder in ("proc", "sys", "run"):
        host.remove(folder)
    for name in ("web", "nginx", "nginx.service", "web (nginx.service)", nginx, f"pid:{nginx}"):
        assert pick(journal.history(str(name)), "subject") == [("web (nginx.service)",)], name
    for name in ("eth1", "netdev:eth1", address, f"pci:{address[5:]}", f"irq:{irq}", irq, irq_name):
        assert pick(journal.history(str(name)), "subject") == [("eth1",)], name
    assert "Nothing is recorded about 'ngin'" in text(programs, host, "history", "ngin", status=1).stderr

    done = text(programs, host, "history")
    assert done.stdout.splitlines()[-2] == "-- Reboot --" and done.stdout.count("Reboot") == 1 and done.stderr == ""
    assert text(programs, host, "history", "web").stdout.splitlines()[-1] == "-- Reboot --"
    for name in ("old", "db", "db.service"):
        (old,) = journal.history(name)
        assert (old["cause"], old["from"], old["to"]) == ("rules", None, NODE_1) and old["message"].startswith("moved 3 threads")


def test_forged_entries_are_not_believed(journal):
    journal.send("logger", **RELEASED, _COMM="numad-tune")
    journal.boot(uid=33)
    journal.send("numad-tune", **RELEASED, _UID=0)
    assert len(journal.journalctl(f"MESSAGE_ID={PLACEMENT}")) == 2 and journal.history() == []
    journal.boot()
    journal.send("numad-tune", **RELEASED)
    assert len(journal.history()) == 1


def test_names_stay_text(programs, host, processes, journal, start):
    pid = processes.start("a\033[2Jb", "/user.slice/session-1.scope")
    start("")
    programs.ask("register", pid, "--near=eth1")
    journal.send("numad-tune", **RELEASED | {"MESSAGE": "x: \033[2J", "NUMATUNE_SERVICE": "\033]0;x"})
    shown = text(programs, host, "history").stdout
    assert "registered a\\x1b[2Jb" in shown and "\\x1b]0;x" in shown and "\033" not in shown


def test_the_output_is_bounded(programs, host, journal):
    with open("/proc/self/comm", "r+") as comm, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        name = comm.read().strip()
        os.write(comm.fileno(), b"numad-tune")
        try:
            journal.boot()
            for number in range(1003):
                fields = RELEASED | {"MESSAGE": f"entry {number}"}
                sender.sendto("".join(f"{key}={value}\n" for key, value in fields.items()).encode(), str(journal.socket))
            journal.sync()
        finally:
            os.write(comm.fileno(), name.encode())
    lines = text(programs, host, "history").stdout.splitlines()
    assert len(lines) == 1001 and "--since" in lines[0] and "entry 3 " in lines[1] and "entry 1002 " in lines[-1]
    assert len(journal.history("--since", "yesterday")) == 1003


def test_it_says_why_the_journal_falls_short(programs, host, nginx):
    host.write("etc/numatune.conf", WEB)
    daemon = programs.start(host.root)
    done = programs.run(programs.ctl, "history", "nginx")
    assert "no journal" in done.stderr and "from CPUs 0-7 to CPUs 0-3" in done.stdout
    assert pick(programs.ask("explain", "web")["history"], "from", "to") == [(ALL, NODE_0)]
    programs.stop(daemon)

    journal = Journal(programs, host.root)
    journal.boot("run/log/journal")
    assert "a reboot erases" in text(programs, host, "history").stderr

    # In a user namespace with no mapping, not even root overrides a file's mode.
    (file,) = host.root.glob("run/log/journal/*/system.journal")
    file.chmod(0)
    done = programs.run("unshare", "--user", programs.ctl, "--root", host.root, "history", status=1)
    assert "may not read" in done.stderr and done.stdout == ""


def test_since_leaves_out_what_is_older(journal):
    journal.send("numad-tune", **RELEASED)
    second = int(time.time()) + 1
    wait_for(lambda: time.time() > second)
    journal.send("numad-tune", **RELEASED | {"MESSAGE": "later"})
    assert [entry["message"] for entry in journal.history(f"--since=@{second}")] == ["later"]
    assert len(journal.history("--since", "-2h")) == 2 and journal.history("--since", "tomorrow") == []


def test_since_takes_what_journalctl_takes(programs, scratch):
    # It is about noon in this zone, so no day ends during the test.
    hours = 12 - datetime.datetime.now(datetime.timezone.utc).hour
    zone = f"LOC{-hours:+d}"
    noon = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=hours)))
    today = noon.replace(hour=0, minute=0, second=0, microsecond=0)

    def ours(words):
        done = programs.run(programs.ctl, "--root", scratch, "--json", "history", "--since", words, TZ=zone)
        return json.loads(done.stdout)["since_usec"] / 1e6

    def systemds(words):
        return float(programs.run("systemd-analyze", "timestamp", "--", words, TZ=zone).stdout.partition("@")[2].split()[0])

    for words in ("2026-12-22", "2026-12-22 14:00", "2026-12-22 14:00:09", "Tue 2026-12-22 14:00", "2026-12-22 14:00 UTC",
                  "today", "yesterday", "09:30", "now", "-2h", "-1h30m", "-1.5d", "-1M", "2 hours ago", "1h 5min ago",
                  "3 weeks ago", "@1797948000"):
        assert systemds(words) - 1 <= ours(words) <= systemds(words) + 1, words
    for back in range(7):
        day = today - datetime.timedelta(days=back)
        assert ours(f"{day:%A}".lower()) == day.timestamp() == ours(f" {day:%a} 14:00 ") - 14 * 3600
    assert ours("2026-12-22T14:00:00Z") == 1797948000 and ours("999999 years ago") == 0

    for words in ("", "soon", "2h", "-", "-2", "-2 parsecs", "ago", "22.12.2026", "12-22", "2026-13-01", "2026-02-30",
                  "2026-12-223", "Mon 2026-12-22", "25:00", "todayx", "monkey", "@-1", "-1.2.3h", "1" * 200):
        assert "--since" in programs.run(programs.ctl, "--root", scratch, "history", "--since", words, status=2).stderr, words
    programs.run(programs.ctl, "--root", scratch, "status", "--since", "today", status=2)
