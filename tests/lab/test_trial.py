"""`numatunectl trial` on a real kernel."""

import json
import re

import pytest

from support.guest import ALL, BROKER, EVENTS_ONLY, MEGABYTE, NODE

# The part of a second for which the unit's threads were runnable, and did run. The emulator's own speed drops out of it.
SHARE = """import glob, sys, time
def times():
    rows = [open(path).read().split() for path in glob.glob(f"/proc/{sys.argv[1]}/task/*/schedstat")]
    return sum(int(row[0]) for row in rows), sum(int(row[1]) for row in rows)
before = times()
time.sleep(1)
ran, waited = (after - start for after, start in zip(times(), before))
print(f"ran {100 * ran / (ran + waited):.1f}% of the time")
"""


def test_four_busy_threads_on_one_cpu_are_a_loss(guest):
    guest.start(EVENTS_ONLY)
    unit = guest.run_unit("t-app", f"{BROKER} spin=4")
    guest.until(lambda: len(guest.threads(unit)) == 5)
    assert "(force = cpu-load overrides)" in guest.attempt("numatunectl trial t-app -C 5")[1]

    text = guest.sh("numatunectl trial t-app -C 5 --force=cpu-load --keep")
    assert "\nWorse: " in text and "weaker" in text, text
    _, running_with, waiting_without, waiting_with = map(float, re.findall(r"the rule +(\S+) CPUs", text))
    assert waiting_with > 2 > waiting_without and running_with < 1.2, text
    assert guest.runs_on(unit, ALL, 5)


def test_leaving_a_spinners_cpu_is_a_gain(guest):
    guest.start(EVENTS_ONLY + "[service t-app]\nphyscpubind = 2\n")
    guest.run_unit("t-spinner", f"taskset -c 2 {BROKER} spin=1")
    unit = guest.run_unit("t-app", f"{BROKER} spin=1")
    guest.until(lambda: guest.runs_on(unit, {2}, 2))
    guest.write("/tmp/share.py", SHARE)

    result = guest.report(f"trial t-app -C 6 --keep --measure 'python3 -S /tmp/share.py {guest.main_pid(unit)}'")
    assert (result["verdict"], result["kept"]) == ("better", True), result
    assert 35 < result["measured"]["without"] < 65 and result["measured"]["with"] > 80
    assert guest.runs_on(unit, {6}, 2)


def megabytes(guest, pid):
    """On nodes 0 and 1, for each large mapping."""
    lines = [line for line in guest.read(f"/proc/{pid}/numa_maps").splitlines() if re.search(r" anon=\d{4}", line)]
    return [sum(map(int, re.findall(rf" N{node}=(\d+)", line))) / MEGABYTE for line in lines for node in (0, 1)]


@pytest.mark.both_kernels
@pytest.mark.parametrize("victim", ["t-trial", "numad-tune"])
def test_pages_are_back_in_their_shares_after_a_kill(guest, victim):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", "0")
    unit, pid = guest.start_on_node_0("private=40 demote=2 private=56 huge=32", 88 * MEGABYTE)
    before = megabytes(guest, pid)
    assert sum(before[0::2]) >= 88 and sum(before[1::2]) >= 40

    guest.start(EVENTS_ONLY)
    guest.sh("rm -f /tmp/measuring")
    guest.run_unit("t-trial", "numatunectl trial t-app --near=lan1 --measure 'touch /tmp/measuring; sleep 600'")
    guest.until(lambda: guest.attempt("test -e /tmp/measuring")[0] == 0)
    assert guest.runs_on(unit, NODE[1]) and sum(megabytes(guest, pid)[0::2]) < 1

    guest.sh(f"kill -9 {guest.main_pid(victim)}")
    guest.until(lambda: "trial" not in json.loads(guest.read("/run/numatune/state.json")))
    assert guest.runs_on(unit, ALL) and megabytes(guest, pid) == pytest.approx(before, abs=2)
    assert not [line for line in guest.log("warning") if "t-app" in line]


def test_polkit_guards_a_trial_and_the_command_runs_as_the_caller(guest):
    guest.start(EVENTS_ONLY)
    unit = guest.run_unit("t-app", f"{BROKER} idle=1")
    command = "setpriv --reuid 65534 --regid 65534 --clear-groups numatunectl --json trial t-app -N1 --rounds 2 --measure 'id -u'"
    status, said = guest.attempt(command)
    assert status == 1 and "Access denied" in said and guest.runs_on(unit, ALL)

    guest.write("/etc/polkit-1/rules.d/50-test.rules", 'polkit.addRule(function(action, subject) { if (action.id == '
                '"org.numatune.manage" && subject.user == "nobody") return polkit.Result.YES; });')
    guest.until(lambda: guest.attempt(command)[0] == 0)
    assert json.loads(guest.sh(command))["measured"]["figures"] == [65534] * 8
    assert guest.runs_on(unit, ALL)
