import pytest

from support.tree import CPU_DIR

DROP_IN = "run/systemd/system/{}.d/~numatune.conf"


@pytest.fixture
def services(programs, host):
    def plan(rules):
        host.write("etc/numatune.conf", rules)
        return programs.look(host.root, "plan")["services"]
    return plan


@pytest.mark.parametrize("keys, cpus, policy, nodes", [
    ("near = eth1", "4-7", "default", ""), ("numactl = --interleave=all", "0-7", "interleave", "0-1"),
    ("numactl = -N1 -m same", "4-7", "bind", "1"), ("numactl = -lC +1-2", "1-2", "local", ""),
    ("numactl = -C 0 --cpubind 1 --preferred-m=0", "4-7", "preferred-many", "0"),
    ("near = eth0\npreferred = netdev:eth0", "0-3", "preferred", "0"), ("interleave = !all", "0-7", "default", ""),
    ("cpunodebind = !block:nvme0n1\nweighted-interleave = 0,1", "0-3", "weighted-interleave", "0-1"),
    ("cpunodebind = 0,1\ncores = 1\nsmt = no", "0,4", "default", ""), ("near = eth1\nphyscpubind = 0-5", "4-5", "default", ""),
    ("near = eth1\n[device eth1]\ncores = 1\nexclusive = yes", "6-7", "default", ""),
    ("near = eth1\n[device eth1]\nnode = 0", "0-3", "default", ""), ("near = eth9", None, "default", "")])
def test_cpus_and_policy(services, keys, cpus, policy, nodes):
    (service,) = services(f"[service x]\n{keys}")
    assert (service["cpus"], service["memory"]["policy"], service["memory"]["nodes"]) == (cpus, policy, nodes)
    assert service["reason"]


def test_bans_and_isolation_differ_for_services(host, services):
    host.write(f"{CPU_DIR}/isolated", "7")
    host.write(f"{CPU_DIR}/nohz_full", "6")
    assert services("[daemon]\nbanned-cpus = 4\n[service x]\nnear = eth1")[0]["cpus"] == "4-6"


def test_stacked_devices(host, services):
    host.add_stacked("bond0", ["eth0", "eth1"], active="eth1")
    host.add_stacked("bond0.7", ["bond0"])
    host.add_stacked("team0", ["eth0", "eth1"])
    host.add_stacked("veth0")
    for depth in range(40):
        host.add_stacked(f"v{depth}", [f"v{depth - 1}" if depth else "eth0"])
    host.add_nvme("nvme1", 0)
    block, head = "sys/devices/virtual/block", "sys/devices/virtual/nvme-subsystem/nvme-subsys0"
    host.link("sys/class/block/nvme0n9", f"{head}/nvme0n9")
    host.link(f"{head}/nvme0n9/device", head)
    host.link(f"{head}/nvme1", "sys/class/nvme/nvme1")
    host.write(f"{head}/nvme0n9/nvme0n9p1/partition", 1)
    host.link(f"{block}/md0/slaves/nvme0n9p1", f"{head}/nvme0n9/nvme0n9p1")
    host.link(f"{block}/dm-0/slaves/md0", f"{block}/md0")
    host.link("sys/class/block/dm-0", f"{block}/dm-0")
    host.write(f"{block}/dm-0/dm/name", "vg-data")
    host.write("proc/net/route", "Iface Destination Gateway Flags RefCnt Use Metric Mask\n"
               "eth0 00000000 0 3 0 0 0 00000000\nbond0.7 000200C0 0 1 0 0 0 00FFFFFF")

    wanted = {"bond0.7": "4-7", "block:dm-0": "0-3", "block:/dev/mapper/vg-data": "0-3", "ip:default": "0-3",
              "ip:192.0.2.9": "4-7", "v20": "0-3", "team0": "no-effect", "veth0": "no-hardware", "v39": "too-deep"}
    found = services("".join(f"[service s{index}]\nnear = {selector}\n" for index, selector in enumerate(wanted)))
    assert [entry["cpus"] if entry["code"] == "near" else entry["code"] for entry in found] == list(wanted.values())


def test_matching(host, services):
    parent = host.add_process("a-very-long-nam", "/system.slice/cron.service")
    child = host.add_process("child", "/system.slice/cron.service", parent=parent)
    host.add_process("child", "/user.slice/session-1.scope", parent=parent)
    inner = host.add_process("x", "/system.slice/web.service/worker")
    host.add_process("x", "/user.slice/user@1000.service/app.slice/web.service")
    scope = host.add_process("x", "/machine.slice/docker-1234.scope")
    found = services("[service web]\nnear = eth1\n[service p]\nprocess = a-very-long-name-indeed\nnear = eth1\n"
                     "[service c]\ncgroup = docker-*.scope\nnear = eth1\n[service s]\nunit = machine.slice\nsmt = no")
    assert [entry["pids"] for entry in found] == [[inner], [parent, child], [scope], [scope]]
    assert (found[2]["state"], found[3]["cpus"]) == ("overridden", "4,6")


def test_instances_are_placed_by_themselves(host, services):
    for name in ("eth0", "eth1"):
        host.add_process("x", f"/system.slice/system-cap.slice/cap@{name}.service")
    found = services("[service cap]\nunit = cap@*.service\nnear = %i")
    assert [(entry["instance"], entry["cpus"]) for entry in found] == [("cap@eth0.service", "0-3"), ("cap@eth1.service", "4-7")]


def test_exclusive_services_push_interrupts_away_and_report_a_lack_of_room(programs, host, place):
    assert place("[service x]\nnear = eth1\ncores = 1\nexclusive = yes\n[service y]\nnear = eth1\ncores = 2")["eth1"] == {6, 7}
    assert programs.look(host.root, "services")["services"][1]["warnings"][0]["code"] == "no-room"


def test_a_cpuset_is_a_conflict(host, services):
    host.write("sys/fs/cgroup/cpuset.cpus.effective", "0-7")
    host.write("sys/fs/cgroup/kubepods/pod1/cpuset.cpus.effective", "2-3")
    host.add_process("redis", "/kubepods/pod1/c", allowed="2-3")
    (service,) = services("[service r]\nprocess = redis\nnear = eth1")
    assert (service["state"], service["code"], service["threads_to_move"]) == ("conflict", "cpuset", 0)


def test_drop_ins(host, place):
    host.write("etc/systemd/system/own.service", "[Service]\nNUMAPolicy=local")
    for unit in ("db@", "near", "many"):
        host.write(f"usr/lib/systemd/system/{unit}.service", "[Service]")
    host.write("etc/systemd/system/db@b.service.d/pin.conf", "[Service]\nCPUAffinity=1")
    place("[service db]\nunit = db@*.service\nnumactl = -N 1 -p 1\n[service own]\nmembind = 0\n"
          "[service near]\nnear = eth1\n[service many]\npreferred-many = 0")
    assert {"NUMAPolicy=preferred", "NUMAMask=1", "CPUAffinity=4-7"} <= set(host.read(DROP_IN.format("db@.service")).split())
    assert "NUMA" not in host.read(DROP_IN.format("db@b.service"))
    assert len(list(host.root.glob("run/systemd/system/*"))) == 2
    place()
    assert not list(host.root.glob("run/systemd/system/*"))


@pytest.mark.parametrize("rule, code", [("unit = x", "restart-needed"), ("process = x", "needs-run")])
def test_a_missing_policy_says_how_to_get_it(host, services, rule, code):
    host.write(f"proc/{host.add_process('x', '/system.slice/x.service')}/numa_maps", "1000 default anon=1 N0=1")
    assert services(f"[service x]\n{rule}\ninterleave = all")[0]["code"] == code
