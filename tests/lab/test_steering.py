import pytest

from support.common import cpus, mask_cpus
from support.guest import ALL, NODE


def masks(guest, pattern):
    return [mask_cpus(text) for text in guest.call("read", f"/sys/class/net/{pattern}").values()]


def xps_is_right(guest):
    maps, placed = masks(guest, "lan1/queues/tx-*/xps_cpus"), guest.irqs("lan1")
    return (sorted(cpu for mask in maps for cpu in mask) == sorted(ALL)
            and all(placed[irq] <= mask & NODE[1] for irq, mask in zip(guest.receive_irqs("lan1"), maps)))


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_xps_is_right_again_after_a_channel_change(guest):
    guest.undo("ethtool -L lan1 combined 4")
    before = masks(guest, "lan1/queues/tx-*/xps_cpus")
    guest.start("[daemon]\ninterval = 1h\n[device lan1]\nxps = yes\n")
    assert xps_is_right(guest)
    guest.sh("numatunectl revert")
    assert masks(guest, "lan1/queues/tx-*/xps_cpus") == before
    guest.sh("numatunectl resume")
    for channels in (2, 3):
        guest.sh(f"ethtool -L lan1 combined {channels}")
        guest.until(lambda: xps_is_right(guest))


def test_traffic_classes_are_left_alone(guest):
    guest.undo("tc qdisc del dev lan1 root")
    guest.sh("tc qdisc add dev lan1 root mqprio num_tc 2 map 0 1 queues 2@0 2@2 hw 0")
    before = masks(guest, "lan1/queues/tx-*/xps_cpus")
    guest.start("[device lan1]\nxps = yes\n")
    assert masks(guest, "lan1/queues/tx-*/xps_cpus") == before
    assert "traffic classes" in guest.sh("COLUMNS=200 numatunectl explain lan1")


def test_rps_stays_on_the_node_and_off_the_interrupts_core(guest):
    guest.start("[device em0]\nrps = auto\n[device lan0]\nrps = auto\n")
    serving = min(guest.irqs("em0")[min(guest.irqs("em0"))])
    assert masks(guest, "em0/queues/rx-0/rps_cpus") == [NODE[0] - {serving, serving ^ 1}]
    assert guest.read("/sys/class/net/em0/queues/rx-0/rps_flow_cnt") == "32768"
    assert masks(guest, "lan0/queues/rx-*/rps_cpus") == [set()] * 4
    guest.reload("")
    assert masks(guest, "em0/queues/rx-0/rps_cpus") == [set()]
    assert guest.read("/proc/sys/net/core/rps_sock_flow_entries") == "0"


@pytest.mark.both_kernels
def test_napi_threads_follow_their_queues(guest):
    def threads():
        found = [line.split() for line in guest.sh(
            "for p in $(pgrep '^napi/lan1-[1-9]'); do echo $(cat /proc/$p/comm) $(taskset -pc $p); done").splitlines()]
        return [cpus(words[-1]) for words in sorted(found)]

    guest.undo("echo 0 >/sys/class/net/lan1/threaded")
    guest.write("/sys/class/net/lan1/threaded", "1")
    for rule in ("", "physcpubind = 6-7"):
        guest.start(f"[device lan1]\n{rule}\n")
        guest.sh("numatunectl reload")
        assert threads() == [guest.irqs("lan1")[irq] for irq in guest.receive_irqs("lan1")]
    guest.sh("numatunectl revert")
    assert threads() == [ALL] * 4


def test_two_busy_queues_on_one_cpu_are_separated(guest):
    def counts():
        return [sum(map(int, guest.read(f"/sys/kernel/irq/{irq}/per_cpu_count").split(","))) for irq in queues]

    # Two CPUs for four queues, and load that a test can aim: replies come back on the queue that sent.
    guest.start("[daemon]\ninterval = 1s\n[device lan1]\nphyscpubind = 4,6\n")
    queues = guest.receive_irqs("lan1")
    pair = [index for index, irq in enumerate(queues) if guest.irqs("lan1")[irq] == {4}]
    guest.undo("ethtool -L lan1 combined 3; ethtool -L lan1 combined 4")
    for index in range(4):
        guest.write(f"/sys/class/net/lan1/queues/tx-{index}/xps_cpus",
                    ("55", "aa")[pair.index(index)] if index in pair else "0")
    before = counts()
    for cpu in (0, 1):
        guest.run_unit(f"t-flood{cpu}", "ping -q -f -l 8 -w 40 198.18.2.1", f"CPUAffinity={cpu}")
    guest.until(lambda: guest.irqs("lan1")[queues[pair[0]]] != guest.irqs("lan1")[queues[pair[1]]])
    assert guest.within("lan1", {4, 6})
    assert all(counts()[index] > before[index] + 100 for index in pair)
    assert guest.report()["counters"]["irq_moves"]["load"] > 0
    assert next(device for device in guest.report()["devices"] if device["name"] == "lan1")["local_share"] > 0.98
