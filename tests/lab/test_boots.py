import pytest

from support.common import cpus
from support.guest import ALL, BROKER, NICS, NODE


def check_revert(guest, before):
    guest.sh("numatunectl revert")
    assert guest.affinities() == before and guest.log("warning") == []


@pytest.mark.boot("--nodes", "4", "--cores", "2", "--threads", "1", "--append", "isolcpus=3")
def test_four_nodes_and_an_isolated_cpu(guest):
    before, unit = guest.misplace(), guest.run_unit("t-app", BROKER)
    guest.start("[service t-app]\nnear = lan1\n")
    assert guest.within("lan0", {0, 1}) and guest.within("lan1", {2}) and guest.within("mgmt", ALL - {3})
    assert guest.runs_on(unit, {2})
    guest.write("/sys/devices/system/cpu/cpu2/online", "0")
    guest.until(lambda: guest.within("lan1", ALL - {2, 3}))
    guest.write("/sys/devices/system/cpu/cpu2/online", "1")
    guest.until(lambda: guest.within("lan1", {2}) and guest.runs_on(unit, {2}))
    check_revert(guest, before)
    assert guest.runs_on(unit, cpus("0-2,4-7"))


@pytest.mark.boot("--append", "numa=off")
def test_numa_off(guest):
    for irq in guest.affinities():
        guest.set_affinity(irq, "0")
    before = guest.affinities()
    guest.run_unit("t-app", BROKER)
    guest.start("[service t-app]\nnear = lan1\n")
    assert len({min(guest.irqs("lan1")[irq]) // 2 for irq in guest.receive_irqs("lan1")}) == 4
    assert all(guest.within(device, ALL) for device in NICS)
    assert guest.service("t-app")["state"] == "no-effect"
    check_revert(guest, before)


@pytest.mark.boot("--append", "mem_sleep_default=deep")
def test_resume_from_suspend(guest):
    unit = guest.run_unit("t-app", BROKER)
    guest.start("[daemon]\ninterval = 1h\n[service t-app]\nnear = lan1\n")
    guest.suspend_and_resume()
    guest.until(lambda: guest.aligned() and guest.runs_on(unit, NODE[1]))
    assert guest.report()["counters"]["irq_moves"]["event"] > 0
    guest.sh("numatunectl revert")
    # Drivers allocate their interrupts anew at a resume, so the earlier masks are no longer the originals.
    assert not guest.aligned() and guest.runs_on(unit, ALL) and guest.log("warning") == []


def test_a_boot_without_a_bus(guest):
    guest.write("/etc/numatune.conf", "[service redis-server]\ncpunodebind = 1\npreferred = 1\n")
    guest.undo("systemctl disable numad-tune redis-server; systemctl unmask dbus dbus.socket; systemctl start dbus")
    guest.sh("systemctl enable numad-tune redis-server; systemctl mask dbus dbus.socket")
    guest.reboot()
    guest.until(lambda: guest.aligned() and guest.runs_on("redis-server.service", NODE[1], 3))
    assert "prefer:1" in guest.read(f"/proc/{guest.main_pid('redis-server')}/numa_maps")
    assert "cannot be reached on the system bus" in guest.attempt("numatunectl reload")[1]

    pid = guest.main_pid()
    guest.sh("systemctl unmask dbus dbus.socket; systemctl start dbus")
    guest.until(lambda: guest.attempt("numatunectl revert")[0] == 0)
    assert guest.main_pid() == pid and guest.runs_on("redis-server.service", ALL, 3) and not guest.aligned()
    assert guest.log("warning") == [] and len([line for line in guest.log() if "bus" in line]) == 1
