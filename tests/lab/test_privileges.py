"""With less than it needs, the daemon says once what it cannot do, and does the rest or exits."""

from support.guest import ALL, BROKER, NODE

RULES = "[daemon]\ninterval = 1s\n[service t-app]\nnear = lan1\n"


def test_an_ordinary_user_is_pointed_to_dry_run(guest):
    before = guest.misplace()
    status, output = guest.attempt("setpriv --reuid=nobody numad-tune")
    assert status == 1 and len(output.splitlines()) == 1 and "--dry-run" in output
    assert "lan1: would move" in guest.sh("setpriv --reuid=nobody numad-tune --dry-run --oneshot 2>&1")
    assert guest.affinities() == before


def test_with_proc_irq_read_only_services_are_placed(guest):
    before, unit = guest.misplace(), guest.run_unit("t-app", BROKER)
    guest.write("/etc/numatune.conf", RULES)
    guest.run_unit("t-daemon", "numad-tune", "ReadOnlyPaths=/proc/irq", "PrivateNetwork=yes", "BindReadOnlyPaths=/sys")
    guest.until(lambda: guest.runs_on(unit, NODE[1]))
    guest.wait_for_passes()
    assert guest.affinities() == before
    assert len([line for line in guest.log() if "/proc/irq" in line]) == 1


def test_without_capabilities_interrupts_are_placed(guest):
    before, unit = guest.misplace(), guest.run_unit("t-app", BROKER, "User=nobody")
    guest.write("/etc/numatune.conf", RULES)
    guest.run_unit("t-daemon", "numad-tune", "CapabilityBoundingSet=")
    guest.until(lambda: guest.aligned() and "not permitted" in guest.service("t-app")["reason"])
    guest.wait_for_passes()
    assert len([line for line in guest.log() if line.startswith("t-app")]) == 1
    assert len(set(guest.log())) == len(guest.log()) and guest.runs_on(unit, ALL)
    guest.sh("numatunectl revert")
    assert guest.affinities() == before


def test_in_a_container_its_own_processes_are_placed(guest):
    guest.write("/etc/numatune.conf", "[daemon]\ninterval = 1s\n[service b]\nprocess = broker\ncpunodebind = 1\n")
    guest.write("/tmp/container", f"""mount -t tmpfs run /run; mount -t sysfs sys /sys
                                      numad-tune & until [ -e /run/numatune/pid ]; do sleep 0.1; done
                                      {BROKER} & wait""")
    before, outside = guest.misplace(), guest.run_unit("t-app", BROKER, "User=nobody")
    unit = guest.run_unit("t-box", "unshare --map-root-user --pid --net --ipc --fork --mount-proc sh /tmp/container",
                          "User=nobody", "KillSignal=SIGKILL")
    guest.until(lambda: guest.threads(unit, "broker") == [NODE[1]])
    assert guest.affinities() == before and guest.runs_on(outside, ALL)
    for words in ("/proc/irq", "new processes", "system bus"):
        assert len([line for line in guest.log() if words in line]) == 1, guest.log()
