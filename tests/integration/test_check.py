"""check --strict, the parts of each mistake, and bans that were written for larger hosts."""

import pytest

from support.common import cpus, wait_for
from support.tree import CPU_DIR, Host

RULES, IRQBALANCE, UNITS = "etc/numatune.conf", "etc/default/irqbalance", "usr/lib/systemd/system"


def places(entries):
    return [(entry["line"], entry["key"], entry["code"]) for entry in entries]


@pytest.fixture
def installed(host):
    """Nothing runs but a transient service and a process."""
    for unit in ("nginx.service", "ssh.service", "db@.service", "masked.service", "emptied.service", "batch.slice"):
        host.write(f"{UNITS}/{unit}", "[Unit]")
    etc = host.root / "etc/systemd/system"
    (etc / "multi-user.target.wants").mkdir(parents=True)
    (etc / "emptied.service").touch()
    for name, target in {"sshd.service": f"/{UNITS}/ssh.service", "sql@.service": f"/{UNITS}/db@.service",
                         "masked.service": "/dev/null", "removed.service": "../../../opt/removed.service",
                         "multi-user.target.wants/db@1.service": f"/{UNITS}/db@.service"}.items():
        (etc / name).symlink_to(target)
    host.write("etc/systemd/system/leftover.service.d/override.conf", "[Service]")
    host.add_stacked("bond0", ["eth0", "eth1"], active="eth1")
    host.add_stacked("br0")
    host.add_process("job", "/system.slice/transient.service")
    return host


def test_strict_passes_what_is_present_or_installed(programs, installed):
    installed.write(RULES, "\n".join([
        "[device eth0]", "[device eth*]", "[device eth9, driver:i40e]", "[device bond0]", "[device eth9]\noptional = yes",
        "[service nginx]\nnear = bond0", "[service sshd]", "[service ngin*]", "[service db@]", "[service db@main]",
        "[service db@*]\nnear = eth%i", "[service a]\nunit = db@[0-9].service", "[service sql@main]", "[service sql@*.service]",
        "[service batch.slice]", "[service transient]", "[service b]\nprocess = job",
        "[service gone]\noptional = yes\nnear = eth9", "[service ssh]\nnear = eth9\nignore = yes"]))
    report = programs.look(installed.root, "check", "--strict")
    assert report["ok"] and report["mistakes"] == report["warnings"] == []


@pytest.mark.parametrize("rule, line, key, words", [
    ("[device eth9]", 1, None, "eth9 is not present"), ("[device driver:mlx*]\nignore = yes", 1, None, "not present"),
    ("[device br0]", 1, None, "no hardware"), ("[device file:/nowhere]", 1, None, "file:/nowhere"),
    ("[device eth0]\ncpunodebind = netdev:eth9", 2, "cpunodebind", "eth9 is not present"),
    ("[service ngnix]", 1, "unit", "ngnix.service is not installed"),
    ("[service web]\n\nunit = apache*", 3, "unit", "no installed unit matches apache*"),
    ("[service sshd*]", 1, "unit", "no installed unit"), ("[service cache@1]", 1, "unit", "not installed"),
    ("[service cache@*]", 1, "unit", "no installed unit"), ("[service masked]", 1, "unit", "is masked"),
    ("[service emptied]", 1, "unit", "is masked"), ("[service removed]", 1, "unit", "not installed"),
    ("[service leftover]", 1, "unit", "not installed"), ("[service x]\nunit = gone\nprocess = job", 2, "unit", "not installed"),
    ("[service nginx]\nnear = eth9", 2, "near", "eth9 is not present"),
    ("[service nginx]\nnumactl = -m netdev:eth9", 2, "membind", "eth9 is not present"),
    ("[service db@*]\nnear = ib%i", 2, "near", "for db@1.service, ib1 is not present"),
    ("[service db@5]\nmembind = %i", 2, "membind", "no node 5"),
    ("[service nginx]\nnear = eth%i", 2, "near", "needs a unit such as")])
def test_strict_fails_for_a_rule_that_matches_nothing(programs, installed, rule, line, key, words):
    installed.write(RULES, rule)
    programs.look(installed.root, "check")
    report = programs.look(installed.root, "check", "--strict", status=1)
    assert not report["ok"] and places(report["mistake_details"]) == [(line, key, "no-match")]
    assert report["mistakes"][0].startswith(f"{installed.root}/{RULES}:{line}: ") and words in report["mistakes"][0]


def test_strict_only_warns_of_what_exists_only_while_it_runs(programs, installed):
    installed.write(RULES, "[service a]\nprocess = redis\n[service b]\ncgroup = /pods\n[service machine-*.scope]\n"
                           "[service c]\nprocess = redis\noptional = yes")
    assert places(programs.look(installed.root, "check", "--strict")["warnings"]) == [
        (2, "process", "not-running"), (4, "cgroup", "not-running"), (5, "unit", "not-running")]


def test_strict_judges_the_files_and_not_the_registrations(programs, installed):
    programs.start(installed.root)
    programs.ask("register", "gone", "--near=eth9")
    assert programs.ask("check", "--strict")["ok"]
    installed.write(RULES, "[device eth9]")
    assert "[device eth9]: " in programs.run(programs.ctl, "check", "--strict", status=1).stderr


@pytest.mark.parametrize("words", [["--strict"], ["plan", "--strict"], ["check", "--with", "a.conf"],
                                   ["--with=a.conf", "run", "-l", "true"], ["plan", "--with=a.conf", "--with=b.conf"]])
def test_an_option_of_one_verb_is_refused_elsewhere(programs, host, words):
    assert "only" in programs.run(programs.ctl, "--root", host.root, *words, status=2).stderr


def test_each_mistake_has_its_file_line_and_key(programs, host):
    host.write(RULES, "mode = act\n[devcie x]\n[service x]\n--Move_Memory = maybe\nnaer = eth0\ncores 4\nnumactl = -N 9\n= 1")
    (host.root / "etc/numatune.conf.d/a:1.conf").mkdir(parents=True)
    host.write(IRQBALANCE, "IRQBALANCE_BANNED_CPU=1\nIRQBALANCE_ARGS 1\nexport irqbalance_banned_cpus=4-7")
    report = programs.look(host.root, "check", status=1)
    details = report["mistake_details"]
    assert [(entry["file"].removeprefix(f"{host.root}/"), entry["line"], entry["key"]) for entry in details] == [
        (RULES, 1, "mode"), (RULES, 2, None), (RULES, 4, "move-memory"), (RULES, 5, "naer"), (RULES, 6, "cores"),
        (RULES, 7, "numactl"), (RULES, 8, None), ("etc/numatune.conf.d/a:1.conf", None, None),
        (IRQBALANCE, 1, "IRQBALANCE_BANNED_CPU"), (IRQBALANCE, 2, "IRQBALANCE_ARGS"), (IRQBALANCE, 3, "IRQBALANCE_BANNED_CPUS")]
    assert report["mistakes"] == [f"{entry['file']}{':%d' % entry['line'] if entry['line'] else ''}: {entry['message']}"
                                  for entry in details]


@pytest.mark.parametrize("path, ban, absent, left", [
    (RULES, "banned-cpus = 4-5,64-71", "CPUs 64-71", "6-7"), (RULES, "banned-cpus = 6-63", "CPUs 8-63", "4-5"),
    (RULES, "banned-cpus = 99", "CPU 99", "4-7"), (RULES, "banned-cpus = !0-4,64", "CPU 64", "4"),
    (RULES, "banned-cpus = +5-9", "CPUs 8-9", "4"), (IRQBALANCE, "IRQBALANCE_BANNED_CPULIST=6-63", "CPUs 8-63", "4-5"),
    (IRQBALANCE, "IRQBALANCE_BANNED_CPULIST=4,16-N", "CPU 16", "5-7"),
    (IRQBALANCE, "IRQBALANCE_BANNED_CPUS=3,00000030", "CPUs 32-33", "6-7")])
def test_a_ban_for_a_larger_host_bans_the_cpus_that_there_are(programs, host, path, ban, absent, left):
    host.write(path, f"{'[daemon]' if path == RULES else '#'}\n{ban}")
    words = f"{path}:2: the ban names {absent}, which this host does not have"
    assert programs.oneshot(host.root).count(words) == 1
    assert host.used("eth1") == cpus(left)

    assert words in programs.run(programs.ctl, "--root", host.root, "check", "--strict").stderr
    assert places(programs.look(host.root, "check")["warnings"]) == [(2, ban.split("=")[0].strip(), "absent-cpus")]
    (finding,) = [entry for entry in programs.look(host.root, "verify")["findings"] if entry["code"] == "absent-cpus"]
    assert finding["severity"] == "warning" and words in finding["message"]


def test_a_reload_takes_such_a_ban_and_the_warning_goes_with_it(programs, host):
    programs.start(host.root)
    for ban, left, warns in [("5-15", "4", True), ("4", "5-7", False)]:
        host.write(RULES, f"[daemon]\nbanned-cpus = {ban}")
        programs.ask("reload")
        assert host.used("eth1") == cpus(left)
        assert ("absent-cpus" in [entry["code"] for entry in programs.ask("status")["findings"]]) == warns
    assert programs.log().count("which this host does not have") == 1


@pytest.mark.parametrize("ban", ["5-7", "!0-4", "+5-7"])
def test_a_ban_holds_for_cpus_that_are_added_later(programs, scratch, ban):
    host = Host(scratch / "host", offline=[6, 7])
    host.add_nic("eth1", 1)
    host.write(RULES, f"[daemon]\ninterval = 100ms\nbanned-cpus = {ban}")
    programs.start(host.root)
    assert host.used("eth1") == {4} and "does not have" not in programs.log()

    host.online |= {6, 7}
    host.nodes[1] |= {6, 7}
    with programs.frozen(programs.children[-1]):
        for cpu in range(4, 6):
            host.remove(f"{CPU_DIR}/cpu{cpu}")
        host.add_node(1)
        host.write(f"{CPU_DIR}/online", "0-7")
        host.write_stat(range(8))
    status = wait_for(lambda: (report := programs.ask("status"))["nodes"][1]["cpus"] == "4-7" and report)
    assert status["irq_cpus"] == "0-4" and host.used("eth1") == {4}
