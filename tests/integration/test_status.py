"""Reading the status: in any locale, by many at once, and straight after a command."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.bus import OBJECT_MANAGER, PROPERTIES, Connection
from support.common import wait_for
from support.programs import NAME, PATH

RULES = "etc/numatune.conf"


@pytest.fixture
def accented(host):
    host.add_nic("réseau", 1)
    host.add_process("café", "/system.slice/x.service", allowed="4-7")
    host.write(RULES, "[service café]\nunit = x.service\nnear = eth1\n[service plain]\nnear = eth0\noptional = yes")
    return host


def run_in(programs, locale, *words):
    """The limit ends a program that spins."""
    return programs.run("prlimit", "--cpu=10", programs.ctl, *words, status=None, LC_ALL=locale).stdout


@pytest.mark.parametrize("locale", ["C", "xx_XX.missing"])
@pytest.mark.parametrize("verb, name", [("status", "café"), ("services", "café"), ("plan", "réseau"), ("devices", "réseau"),
                                        ("irqs", "réseau"), ("explain café", "café"), ("names", "café"), ("metrics", "café")])
def test_a_name_prints_alike_in_every_locale(programs, accented, locale, verb, name):
    def lines(locale):
        return [line for line in run_in(programs, locale, "--root", accented.root, *verb.split()).splitlines()
                if "timestamp" not in line]

    assert lines(locale) == lines("C.UTF-8") and name in "".join(lines(locale))


def test_columns_are_measured_in_characters(programs, accented):
    rows = run_in(programs, "C", "--root", accented.root, "services").splitlines()
    assert rows[0].index("CPUS") == rows[1].index("4-7") == rows[2].index("0-3")


def test_the_tree_is_drawn_as_the_locale_allows(programs, accented):
    assert "`-réseau" in run_in(programs, "C", "--root", accented.root, "topology")
    assert "└─réseau" in run_in(programs, "C.UTF-8", "--root", accented.root, "topology")


@pytest.mark.parametrize("locale, shown", [("C", "caf?"), ("C.UTF-8", "café")])
def test_top_keeps_its_columns(programs, accented, scratch, locale, shown):
    def tmux(*words):
        return programs.run("tmux", "-u", "-S", scratch / "tmux", "-f", "/dev/null", *words, SHELL="/bin/sh").stdout

    tmux("new-session", "-d", "-x", "100", "-y", "30", f"LC_ALL={locale} {programs.ctl} --root {accented.root} top")
    try:
        wait_for(lambda: "q quits" in tmux("capture-pane", "-p"))
        rows = {row.split()[0]: row for row in tmux("capture-pane", "-p").splitlines() if row}
    finally:
        tmux("kill-server")
    assert rows[shown].index("4-7") == rows["SERVICE"].index("CPUS")


@pytest.mark.parametrize("pattern", ["caf?", "caf??"])
def test_a_glob_matches_as_in_the_daemon(programs, accented, pattern):
    accented.write(RULES, f"[service x]\nprocess = {pattern}\nnear = eth1")
    programs.start(accented.root)
    threads = programs.ask("services")["services"][0]["threads"]
    assert f'"threads":{threads},' in run_in(programs, "C.UTF-8", "--root", accented.root, "--json", "services")


def test_commands_and_readers_get_through_a_crowd(programs, host):
    def poll(*call):
        with Connection(programs.env["DBUS_SYSTEM_BUS_ADDRESS"]) as connection:
            while not done.is_set():
                connection.call(*call)
                answers[call[2]] = answers.get(call[2], 0) + 1

    programs.start(host.root)
    answers, done = {}, threading.Event()
    calls = [(PATH, NAME, "Describe"), (PATH, OBJECT_MANAGER, "GetManagedObjects"), (PATH, PROPERTIES, "Get", NAME, "Mode")]
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(poll, *call) for call in calls]
        try:
            wait_for(lambda: len(answers) == 3 and min(answers.values()) > 200, show=lambda: answers)
            assert programs.ask("pause")["mode"] == "paused"
            assert programs.ask("resume")["mode"] == "act"
        finally:
            done.set()
    for client in clients:
        client.result()


def test_reload_gives_the_verdict_of_status(programs, host):
    for index in range(100):
        host.processes.allocate(host.add_process("w", f"/system.slice/w@{index}.service", allowed="4-7"), 1, 1)
    host.write(RULES, "[service w]\nunit = w@*.service\nmembind = 1\ncpunodebind = 1")
    programs.start(host.root)
    wait_for(lambda: {service["state"] for service in programs.ask("services")["services"]} == {"restart-needed"})
    verdict = programs.ask("status")["verdict"]
    assert programs.ask("reload")["verdict"] == verdict
