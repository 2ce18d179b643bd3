import pytest

from support.common import cpus
from support.guest import ALL, BROKER, NICS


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
