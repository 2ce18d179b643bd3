"""A revert that cannot end as it should says why, and fails."""

import json

import pytest

from support.common import mask_cpus, wait_for

XPS = "sys/class/net/eth1/queues/tx-0/xps_cpus"


@pytest.fixture(autouse=True)
def steered(programs, host):
    host.write("etc/numatune.conf", "[device eth1]\nxps = yes")
    programs.start(host.root)
    wait_for(lambda: mask_cpus(host.read(XPS)))


def test_a_revert_gives_up_on_the_network_lock_and_the_next_one_is_exact(programs, host):
    with host.network_locked():
        assert "waits for the kernel's network lock" in programs.run(programs.ctl, "revert", status=1).stderr
    programs.ask("revert")
    assert not mask_cpus(host.read(XPS))


def test_a_resume_fails_the_revert_that_it_overtakes(programs, host, scratch):
    with host.network_locked():
        revert = programs.spawn(programs.ctl, "revert", log="revert.log")
        wait_for(lambda: json.loads(host.read("run/numatune/state.json"))["paused"])
        programs.ask("resume")
        programs.children.remove(revert)
        assert revert.wait(30) == 1 and "somebody resumed the daemon" in (scratch / "revert.log").read_text()


def test_steering_of_an_interface_that_is_out_of_sight_is_named(programs, host):
    (host.root / "sys/class/net/eth1").unlink()
    host.remove(f"{host.paths['eth1']}/net/eth1")
    assert "out of sight" in programs.run(programs.ctl, "revert", status=1).stderr
