import pytest

from support.common import PROJECT
from support.guest import ALL, BROKER, EVENTS_ONLY, MEGABYTE, NODE


def example(name):
    return EVENTS_ONLY + (PROJECT / f"conf/examples/{name}.conf").read_text()


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_nginx_follows_a_failover_and_bystanders_stay(guest):
    guest.make_bond()
    pinned = guest.run_unit("t-pinned", f"taskset -c 1 {BROKER}")
    own = guest.run_unit("t-own", BROKER, "CPUAffinity=2")
    guest.start(example("nginx-bond"))
    guest.sh("systemctl start nginx")
    guest.until(lambda: guest.runs_on("nginx.service", NODE[0], 2))
    guest.sh("ip link set lan0 down")
    guest.until(lambda: guest.runs_on("nginx.service", NODE[1], 2))

    old = {thread["tid"] for thread in guest.call("threads", "nginx.service")}
    guest.sh("systemctl reload nginx")
    guest.until(lambda: len(old & {thread["tid"] for thread in guest.call("threads", "nginx.service")}) == 1)
    guest.until(lambda: guest.runs_on("nginx.service", NODE[1], 2))
    guest.reload("")
    assert guest.runs_on("nginx.service", ALL, 2)
    assert guest.runs_on(pinned, {1}) and guest.runs_on(own, {2})


@pytest.mark.both_kernels
@pytest.mark.parametrize("balancing", [0, 1])
def test_private_pages_follow(guest, balancing):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", str(balancing))
    unit, pid = guest.start_on_node_0("private=150 touch", 140 * MEGABYTE)
    libc = guest.pages(pid, "libc.so.6 mapped")
    guest.start(EVENTS_ONLY + "[service t-app]\nnear = lan1\n")

    def arrived():
        guest.sh("numatunectl status")
        return guest.pages(pid)[1] >= 0.9 * sum(guest.pages(pid))

    # Pages that the kernel's own balancing holds need a later try, which waits 1,000 times as long as a walk takes.
    guest.until(arrived, 180)
    assert guest.pages(pid, "libc.so.6 mapped") == libc
    guest.until(lambda: guest.service("t-app")["memory"]["local_share"] > 0.9)


def test_a_flapping_link_does_not_shuttle_pages(guest):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", "0")
    guest.make_bond()
    unit, pid = guest.start_on_node_0("private=40", 38 * MEGABYTE)
    guest.start("[service t-app]\nnear = bond0\n")
    for port, node in [("lan1", 1), ("lan0", 0)] * 3:
        guest.fail_over(port)
        guest.until(lambda: guest.runs_on(unit, NODE[node]))
    assert guest.pages(pid)[0] >= 38 * MEGABYTE


def test_redis_follows_its_nic_through_a_restart(guest):
    guest.start(example("redis"))
    for verb in ("start", "restart"):
        guest.sh(f"systemctl {verb} redis-server")
        guest.until(lambda: guest.runs_on("redis-server.service", NODE[1], 3))


def test_postgresql_is_interleaved_on_its_first_start_after_a_reboot(guest):
    guest.write("/etc/numatune.conf", example("postgresql"))
    guest.undo("systemctl disable numad-tune postgresql")
    guest.sh("systemctl enable numad-tune postgresql")
    guest.reboot()
    pid = guest.main_pid("postgresql@15-main")
    assert "interleave:0-1" in guest.read(f"/proc/{pid}/numa_maps").splitlines()[0]
    buffers = guest.pages(pid, "/dev/zero")
    assert min(buffers) > 0.4 * sum(buffers) > 0
    guest.until(lambda: guest.service("db")["state"] == "aligned")
    assert guest.log("warning") == []


def test_drop_ins_come_and_go_with_their_rule(guest):
    def reloads():
        return guest.sh("journalctl -b -q -o cat _PID=1").count("Reloading")

    drop_in = "/run/systemd/system/redis-server.service.d/~numatune.conf"
    rule = "[service redis-server]\nnumactl = -N 1 -m 1\n"
    guest.sh("systemctl start redis-server")
    guest.start(rule)
    guest.until(lambda: guest.service("redis-server")["state"] == "restart-needed")
    before = reloads()
    guest.sh("numatunectl reload; systemctl restart numad-tune; numatunectl pause; systemctl restart redis-server")
    assert reloads() == before
    assert guest.runs_on("redis-server.service", NODE[1])
    assert "bind:1" in guest.read(f"/proc/{guest.main_pid('redis-server')}/numa_maps")

    guest.sh("numatunectl resume; for cpu in 4 5 6 7; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done")
    guest.until(lambda: guest.sh("systemctl show -P CPUAffinity redis-server") == "")
    guest.sh("systemctl restart redis-server; for cpu in 4 5 6 7; do echo 1 >/sys/devices/system/cpu/cpu$cpu/online; done")
    guest.until(lambda: guest.runs_on("redis-server.service", NODE[1]))
    guest.reload("")
    assert not guest.read(drop_in) and guest.runs_on("redis-server.service", ALL)

    guest.reload(rule)
    assert guest.read(drop_in)
    guest.sh("systemctl stop numad-tune")
    assert not guest.read(drop_in) and guest.runs_on("redis-server.service", NODE[1])


def test_each_instance_sits_near_its_own_device(guest):
    guest.undo("dmsetup remove lab; rm -r /var/lib/osd /run/systemd/system/osd@.service")
    guest.write("/run/systemd/system/osd@.service", f"[Service]\nExecStart={BROKER} idle=2\n")
    guest.sh("""dmsetup create lab --table '0 2048 linear /dev/nvme0n1 0'; mkdir -p /var/lib/osd/fast /var/lib/osd/slow
                ln -s /dev/mapper/lab /var/lib/osd/fast/block; ln -s /dev/vda /var/lib/osd/slow/block
                systemctl daemon-reload""")
    guest.start(example("per-instance") + "[device block:vda]\nnode = 0\n")
    guest.sh("systemctl start osd@fast osd@slow")
    guest.until(lambda: guest.runs_on("osd@fast.service", NODE[1], 3) and guest.runs_on("osd@slow.service", NODE[0], 3))


def test_selectors_through_stacked_links_and_routes(guest):
    guest.undo("ip link del br0; ip link del team0; ip link del lan1.5; ip route del 203.0.113.0/24; ip link set em0 up")
    guest.sh("""ip link add link lan1 name lan1.5 type vlan id 5; ip link add br0 type bridge; ip link set lan1.5 master br0
                ip link add team0 type team; teamnl team0 setoption mode roundrobin
                ip link set em0 down; ip link set em0 master team0; ip route add 203.0.113.0/24 dev lan0""")
    units = {name: guest.run_unit(f"t-{name}", BROKER) for name in ("bridge", "team", "route", "own", "nowhere")}
    guest.start(EVENTS_ONLY + "".join(f"[service t-{name}]\nnear = {selector}\n" for name, selector in zip(
        units, ["br0", "team0", "ip:203.0.113.7", "ip:198.18.3.2", "mgmt"])))
    for name, wanted in zip(units, [NODE[1], NODE[0], NODE[0], NODE[1], ALL]):
        assert guest.runs_on(units[name], wanted), name
    assert guest.service("t-nowhere")["code"] == "no-node"
    guest.sh("ip route replace 203.0.113.0/24 dev lan1")
    guest.until(lambda: guest.runs_on(units["route"], NODE[1]))


@pytest.mark.smoke
@pytest.mark.both_kernels
def test_shards_pools_and_round_robin(guest):
    guest.start(example("shards") + example("pools") + example("round-robin"))
    names = [f"{kind}-{index}" for kind in ("shard", "pool0", "pool1", "worker") for index in range(4)]
    unit = guest.run_unit("t-app", f"{BROKER} " + " ".join(f"thread={name}" for name in names))
    guest.until(lambda: sorted(map(sorted, guest.threads(unit, "shard"))) == [[0], [2], [4], [6]]
                and guest.threads(unit, "pool0") == [NODE[0]] * 4 and guest.threads(unit, "pool1") == [NODE[1]] * 4
                and sorted(map(sorted, guest.threads(unit, "worker"))) == [[0, 1, 2, 3]] * 2 + [[4, 5, 6, 7]] * 2)
    assert guest.threads(unit, "broker") == [ALL]
    before = guest.threads(unit)
    guest.sh("systemctl restart numad-tune")
    assert guest.threads(unit) == before


def test_interrupts_and_application_get_separate_cores(guest):
    guest.start(example("separate-cores"))
    unit = guest.run_unit("t-iperf", "iperf3 -s")
    guest.until(lambda: guest.runs_on(unit, {6, 7}))
    assert guest.within("lan1", {4, 5}) and guest.within("vmx1", {6, 7})


@pytest.mark.smoke
def test_a_registration_survives_a_restart_and_threads_born_since_are_released(guest):
    unit = guest.run_unit("t-app", f"{BROKER} pin=1 pause idle=3")
    guest.until(lambda: guest.threads(unit, "pinned") == [{1}])
    guest.start()
    assert "conflict" in guest.sh("numatunectl register t-app --near=lan1")
    guest.sh(f"systemctl stop numad-tune; kill -USR1 {guest.main_pid(unit)}")
    guest.until(lambda: guest.threads(unit, "broker") == [NODE[1]] * 4)
    guest.sh("systemctl start numad-tune; numatunectl register t-app -N 1 --force=pinned")
    assert guest.runs_on(unit, NODE[1], 5)
    guest.sh("systemctl restart numad-tune; numatunectl unregister t-app")
    assert guest.threads(unit, "broker") == [ALL] * 4 and guest.threads(unit, "pinned") == [{1}]


def test_a_process_rule_takes_descendants_but_not_neighbours(guest):
    guest.undo("rm /tmp/parent")
    guest.sh("cp /bin/dash /tmp/parent")
    guest.start(EVENTS_ONLY + "[service family]\nprocess = parent\ncpunodebind = 1\n")
    unit = guest.run_unit("t-app", f"sh -c 'taskset -c 4-7 sleep 300 & /tmp/parent -c \"{BROKER}; true\"; true'")
    guest.until(lambda: guest.threads(unit, "broker") == [NODE[1]] == guest.threads(unit, "sleep"))
    assert guest.threads(unit, "sh") == [ALL]
    guest.sh("numatunectl revert")
    assert guest.threads(unit, "broker") == [ALL] and guest.threads(unit, "sleep") == [NODE[1]]


def test_run(guest):
    assert {"policy: bind", "membind: 1", "physcpubind: 4 5 6 7"} <= {
        line.strip() for line in guest.sh("numatunectl run -N netdev:lan1 -m same -- numactl --show").splitlines()}
    assert guest.attempt("numatunectl run -C 2 sh -c 'exit 7'")[0] == 7
    assert guest.attempt("numatunectl run --near=absent -- true")[0] == 1
    assert guest.sh("taskset -c 4-7 numatunectl run -C +1 grep allowed_list /proc/self/status").split()[1] == "5"
    guest.make_bond()
    guest.start(EVENTS_ONLY)
    unit = guest.run_unit("t-app", f"numatunectl run --near=bond0 -- {BROKER} idle=1")
    guest.until(lambda: guest.threads(unit, "broker") == [NODE[0]] * 2)
    guest.fail_over("lan1")
    guest.until(lambda: guest.runs_on(unit, NODE[1], 2))
    guest.sh("systemctl stop t-app")
    guest.until(lambda: guest.report()["services"] == [])


@pytest.mark.parametrize("setting, code", [("CPUAffinity=2", "unit-settings"), ("AllowedCPUs=2", "cpuset")])
def test_a_units_own_placement_is_kept(guest, setting, code):
    unit = guest.run_unit("t-app", BROKER, setting)
    guest.start("[service t-app]\nnear = lan1\n")
    assert guest.runs_on(unit, {2})
    assert (guest.service("t-app")["state"], guest.service("t-app")["code"]) == ("conflict", code)


def test_a_busy_service_is_not_squeezed_unless_forced(guest):
    unit = guest.run_unit("t-app", f"{BROKER} spin=3")
    rule = "[daemon]\ninterval = 1s\n[service t-app]\nphyscpubind = 4\n"
    guest.start(rule)
    guest.until(lambda: guest.service("t-app")["code"] == "cpu-load")
    assert guest.runs_on(unit, ALL)
    guest.reload(rule + "force = cpu-load\n")
    assert guest.runs_on(unit, {4})
    guest.until(lambda: [warning["code"] for warning in guest.service("t-app")["warnings"]] == ["starving"])


def test_threads_stay_with_memory_that_cannot_follow(guest):
    unit, _ = guest.start_on_node_0("shared=100", 95 * MEGABYTE, "/dev/zero")
    guest.start("[service t-app]\nnear = lan1\n")
    guest.until(lambda: guest.service("t-app")["code"] == "memory-stuck")
    assert guest.runs_on(unit, ALL)
    guest.reload("[service t-app]\nnear = lan1\nforce = memory-stuck\n")
    assert guest.runs_on(unit, NODE[1])


def test_uneven_huge_pages_are_flagged_before_the_start(guest):
    pool = "/sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages"
    guest.undo(f"echo 0 >{pool}")
    guest.write(pool, "8")
    guest.start("[service redis-server]\nmembind = 1\n")
    assert "SIGBUS" in guest.sh("numatunectl plan")
    assert not guest.call("read", "/run/systemd/system/*/~numatune.conf")


def test_the_connector_is_open_only_for_service_rules(guest):
    def listening():
        return any(line.split()[1:4:2] == ["11", "00000001"] for line in guest.read("/proc/net/netlink").splitlines())

    guest.start()
    assert not listening()
    guest.reload("[service t-app]\nnear = lan1\n")
    assert listening()
    guest.reload("")
    assert not listening()


def test_ten_thousand_threads_and_their_stacks_move_and_come_back(guest):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", "0")
    unit = guest.run_unit("t-app", f"taskset -c 0-3 {BROKER} idle=9999", "TasksMax=infinity", "LimitNPROC=infinity")
    guest.until(lambda: guest.read(f"/sys/fs/cgroup/system.slice/{unit}/pids.current") == "10000", 120)
    pid = guest.main_pid(unit)
    guest.start(EVENTS_ONLY + "[service t-app]\nnear = lan1\nforce = pinned\n")
    guest.until(lambda: guest.runs_on(unit, NODE[1], 10000), 120)
    guest.until(lambda: (pages := guest.pages(pid))[1] > 0.9 * sum(pages), 180)
    guest.sh("numatunectl revert")
    assert guest.runs_on(unit, NODE[0], 10000) and guest.log("warning") == []
