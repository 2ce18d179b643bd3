import pytest

from support.guest import ALL, EVENTS_ONLY, FAST, NODE


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_every_interrupt_is_local_after_the_start(guest):
    guest.misplace()
    guest.start()
    guest.until(guest.aligned)
    for device in ("lan0", "lan1"):
        assert len({min(guest.irqs(device)[irq]) for irq in guest.receive_irqs(device)}) == 4
    assert guest.sh("numatunectl status").startswith("Aligned")
    assert "Aligned" in guest.sh("systemctl show -P StatusText numad-tune")
    assert len([line for line in guest.log() if line.startswith("lan1:")]) == 1
    assert guest.log("warning") == []
    nvme = [irq for irq in guest.report("irqs")["irqs"] if irq["name"].startswith("nvme0q")]
    assert [irq["state"] for irq in nvme] == ["placed"] + ["managed"] * 8


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_hot_plug(guest):
    guest.start(EVENTS_ONLY)
    guest.plug()
    try:
        guest.until(lambda: guest.within("hot", NODE[1]))
    finally:
        guest.unplug()
    guest.until(lambda: "hot" not in guest.sh("numatunectl devices"))


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_channel_change(guest):
    guest.start(EVENTS_ONLY)
    guest.undo("ethtool -L lan1 combined 4")
    for channels in (2, 4):
        guest.sh(f"ethtool -L lan1 combined {channels}")
        guest.until(guest.aligned)
        active = guest.receive_irqs("lan1")[:channels]
        guest.until(lambda: len({min(guest.irqs("lan1")[irq]) // (4 // channels) for irq in active}) == channels)


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_cpu_offline_and_online(guest):
    guest.start(EVENTS_ONLY)
    guest.write("/sys/devices/system/cpu/cpu5/online", "0")
    guest.until(lambda: guest.aligned() and guest.within("lan1", NODE[1] - {5}))
    guest.write("/sys/devices/system/cpu/cpu5/online", "1")
    guest.until(lambda: guest.aligned() and {5} in guest.irqs("lan1").values() and {5} in guest.irqs("vmx1").values())


@pytest.mark.both_kernels
def test_rebind_link_flap_and_rename(guest):
    guest.start(EVENTS_ONLY)
    address = guest.sh("basename $(readlink /sys/class/net/vmx1/device)")
    guest.sh(f"cd /sys/bus/pci/drivers/vmxnet3; echo {address} >unbind; echo {address} >bind")
    guest.until(guest.aligned)

    guest.undo("ip link set other down; ip link set other name vmx1; ip link set vmx1 up")
    guest.sh("ip link set vmx1 down; ip link set vmx1 name other; ip link set other up")
    guest.until(lambda: guest.within("other", NODE[1]) and "other" in guest.sh("numatunectl devices"))


def test_drift_is_repaired_in_another_network_namespace(guest):
    guest.start(FAST)
    function = guest.sh("readlink -f /sys/class/net/vmx1/device")
    guest.undo("ip -n other link set vmx1 netns 1; ip netns del other; ip link set vmx1 up")
    guest.sh("ip netns add other; ip link set vmx1 netns other; ip -n other link set vmx1 up")
    guest.until(lambda: guest.within(function, NODE[1]))
    for irq in guest.irqs(function):
        guest.set_affinity(irq, "0")
    guest.until(lambda: guest.within(function, NODE[1]))


@pytest.mark.smoke
def test_irqbalance_is_stopped_and_kept_stopped(guest):
    guest.sh("systemctl start irqbalance")
    guest.start()
    guest.until(lambda: guest.attempt("pgrep -x irqbalance")[0] == 1)
    guest.sh("systemctl restart irqbalance; systemctl is-active numad-tune")
    assert guest.attempt("systemctl is-active irqbalance")[1].strip() == "inactive"
    guest.sh("systemctl stop numad-tune; systemctl start irqbalance; systemctl is-active irqbalance")


def test_watch_mode_runs_beside_irqbalance(guest):
    guest.write("/etc/default/irqbalance", 'IRQBALANCE_ARGS="--interval=3600"\n')
    guest.sh("systemctl start irqbalance")
    before = guest.misplace()
    guest.start("[daemon]\nmode = watch\n")
    assert guest.report()["summary"]["remote"] >= len(before)
    assert guest.affinities() == before
    guest.sh("systemctl is-active irqbalance")


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_revert_is_exact_after_kill(guest):
    before = guest.misplace()
    guest.start()
    guest.until(guest.aligned)
    first = guest.main_pid()
    guest.sh(f"kill -9 {first}")
    guest.until(lambda: guest.main_pid() not in (0, first) and guest.attempt("systemctl is-active numad-tune")[0] == 0)
    assert "paused" in guest.sh("numatunectl revert")
    assert guest.affinities() == before
    guest.sh("systemctl restart numad-tune")
    assert guest.affinities() == before
    guest.sh("numatunectl resume")
    assert guest.aligned()


@pytest.mark.smoke
def test_a_bad_reload_fails_and_keeps_the_rules(guest):
    guest.start("[device lan1]\nphyscpubind = 6\n")
    guest.write("/etc/numatune.conf", "[device lan1]\nphyscpubnd = 7\n")
    assert guest.attempt("systemctl reload numad-tune")[0] != 0
    assert guest.within("lan1", {6})
    assert any("numatune.conf:2" in line and "physcpubind" in line for line in guest.log())


@pytest.mark.both_kernels
def test_an_isolated_partition_is_avoided(guest):
    guest.start(FAST)
    guest.undo("rmdir /sys/fs/cgroup/quiet; echo -cpuset >/sys/fs/cgroup/cgroup.subtree_control")
    guest.sh("""cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control; mkdir quiet
                echo 6-7 >quiet/cpuset.cpus; echo isolated >quiet/cpuset.cpus.partition""")
    guest.until(lambda: all(guest.within(device, ALL - {6, 7}) for device in ("lan1", "vmx1", "mgmt")))


def test_the_sandbox_scores_well(guest):
    guest.sh("systemd-analyze security --threshold=30 numad-tune")
