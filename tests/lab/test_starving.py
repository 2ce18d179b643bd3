"""Waiting for a CPU, as a real kernel counts it."""

import re

import pytest

from support.guest import ALL, BROKER, FAST

SQUEEZE = "physcpubind = 4\nforce = cpu-load\n"


def codes(service):
    return [entry["code"] for entry in service["warnings"] + service["notes"] if entry["code"] != "narrowed"]


def kernel_usec(guest, unit):
    """The CPU time of the unit, and its time of waiting."""
    folder = f"/sys/fs/cgroup/system.slice/{unit}"
    return int(guest.read(f"{folder}/cpu.stat").split()[1]), int(guest.read(f"{folder}/cpu.pressure").split()[4].split("=")[1])


@pytest.mark.parametrize("match", ["unit = t-app", "process = broker", "unit = t-app\nthreads = *"],
                         ids=["unit", "process", "threads"])
def test_starving_starts_and_ends(guest, match):
    unit = guest.run_unit("t-app", f"{BROKER} spin=3")
    guest.start(f"{FAST}[service t-app]\n{match}\n{SQUEEZE}")
    guest.until(lambda: guest.runs_on(unit, {4}) and guest.service("t-app")["state"] == "starving")
    assert re.match(r"t-app( \(t-app.service\))? is starving", guest.sh("numatunectl status"))

    before, kernel_before = guest.service("t-app"), kernel_usec(guest, unit)
    guest.until(lambda: kernel_usec(guest, unit)[1] > kernel_before[1] + 8e6)
    after, kernel_after = guest.service("t-app"), kernel_usec(guest, unit)
    used, waited = (later - earlier for earlier, later in zip(kernel_before, kernel_after))
    assert after["cpu_usec"] - before["cpu_usec"] == pytest.approx(used, rel=0.35)
    # One of the three always waits, and each of them does for two thirds of the time.
    expected = waited if match == "unit = t-app" else waited * 2 / 3
    assert after["cpu_wait_usec"] - before["cpu_wait_usec"] == pytest.approx(expected, rel=0.35)

    guest.sh("numatunectl revert")
    assert guest.runs_on(unit, ALL)
    guest.until(lambda: not codes(guest.service("t-app")))
    assert [line.split(":")[1].split(",")[0] for line in guest.log() if "starving" in line] == [
        " is starving", " is no longer starving"]


def test_a_quota_is_not_starving(guest):
    guest.run_unit("t-app", f"{BROKER} spin=1", "CPUQuota=20%")
    guest.start(f"{FAST}[service t-app]\nnear = lan1\n")
    guest.until(lambda: codes(guest.service("t-app")) == ["throttled"])
    assert not [line for line in guest.log() if "starving" in line]


def test_a_healthy_default_host_has_no_findings(guest):
    guest.start()
    guest.until(guest.aligned)
    assert {finding["severity"] for finding in guest.report("verify")["findings"]} <= {"hint"}
    disk = guest.sh("cd /sys/class/block; echo nvme*n1").split()[-1]
    assert guest.sh(f"numatunectl explain {disk}").startswith(f"Device {disk}:")
