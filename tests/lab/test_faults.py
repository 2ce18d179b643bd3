"""After each fault the host is aligned again, the daemon is alive, the log is quiet, and revert is exact."""

import random

import pytest

from support.guest import ALL, BROKER, NODE

RULES = "[daemon]\ninterval = 1s\n[service t-app]\nnear = lan1\n"
STATE = "/run/numatune/state.json"


class Scene:
    def __init__(self, guest):
        self.guest = guest
        self.originals = guest.misplace()
        self.unit = guest.run_unit("t-app", f"{BROKER} idle=2")
        guest.start(RULES)
        guest.until(self.aligned)
        self.pid = guest.main_pid()

    def aligned(self):
        return self.guest.aligned() and self.guest.runs_on(self.unit, NODE[1], 3)

    def recovered(self, warnings=0, restarted=False, lines=60, gone=()):
        guest = self.guest
        guest.until(self.aligned)
        guest.until(lambda: guest.attempt("numatunectl reload")[0] == 0)
        assert restarted or guest.main_pid() == self.pid
        assert len(guest.log("warning")) <= warnings, guest.log("warning")
        assert len(guest.log()) <= lines, guest.log()
        guest.sh("numatunectl revert")
        now = guest.affinities()
        assert all(now[irq] == mask for irq, mask in self.originals.items() if irq not in gone)
        assert guest.runs_on(self.unit, ALL, 3)


@pytest.fixture
def scene(guest):
    return Scene(guest)


def test_kill_at_random_moments(guest, scene):
    dice = random.Random(7)
    guest.sh("systemctl stop numad-tune")
    for _ in range(12):
        guest.sh(f"""{dice.choice(['numad-tune --revert; ', ''])} numad-tune >/dev/null 2>&1 &
                     sleep {dice.uniform(0.05, 0.7):.2f}; kill -9 $!; wait $! || true""")
    guest.sh("systemctl start numad-tune")
    scene.recovered(restarted=True)


@pytest.mark.parametrize("victim", ["daemon", "service"])
def test_a_death_during_a_page_move(guest, scene, victim):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.write("/proc/sys/kernel/numa_balancing", "0")
    pid = guest.main_pid(guest.run_unit("t-big", f"taskset -c 0-3 {BROKER} private=400"))
    guest.until(lambda: guest.pages(pid)[0] > 100000)
    guest.sh(f"taskset -pc 0-7 {pid}; numatunectl register t-big --near=lan1")
    guest.until(lambda: guest.pages(pid)[1] > 2000)
    guest.sh(f"kill -9 {scene.pid if victim == 'daemon' else pid}")
    if victim == "daemon":
        guest.until(lambda: guest.pages(pid)[1] > 0.95 * sum(guest.pages(pid)))
    scene.recovered(restarted=victim == "daemon")


@pytest.mark.parametrize("damage", [f"truncate -s 300 {STATE}", f"head -c 4096 /dev/urandom >{STATE}",
                                    f"""echo '{{"format": 99}}' >{STATE}"""], ids=["cut", "corrupt", "future"])
def test_a_bad_state_file(guest, scene, damage):
    guest.sh(f"systemctl stop numad-tune; {damage}; systemctl start numad-tune")
    scene.recovered(warnings=1, restarted=True)


def test_a_full_run(guest, scene):
    guest.undo("rm -f /run/filler")
    guest.sh("numatunectl revert; head -c 1G /dev/zero >/run/filler 2>/dev/null || true")
    assert guest.attempt("numatunectl resume")[0] == 1
    assert guest.affinities() == scene.originals and guest.runs_on(scene.unit, ALL)
    assert "state-unsaved" in [finding["code"] for finding in guest.report()["findings"]]
    guest.sh("rm /run/filler")
    scene.recovered(warnings=1)


def test_the_bus_goes_and_comes(guest, scene):
    guest.undo("systemctl start dbus.socket dbus")
    guest.sh("systemctl restart dbus")
    guest.until(lambda: guest.attempt("numatunectl reload")[0] == 0)
    guest.sh("systemctl stop dbus.socket dbus; systemctl restart numad-tune")
    guest.misplace()
    guest.until(guest.aligned)
    guest.sh("systemctl start dbus.socket dbus")
    scene.recovered(restarted=True)


def test_systemd_reexecutes_and_udevd_stops(guest, scene):
    guest.undo("systemctl start systemd-udevd; ethtool -L lan1 combined 4")
    guest.reload(RULES.replace("1s", "1h") + "[service redis-server]\nlocalalloc\n")
    guest.sh("systemctl daemon-reexec; systemctl stop 'systemd-udevd*'; ethtool -L lan1 combined 3")
    guest.until(scene.aligned)
    guest.reload(RULES + "[service redis-server]\ninterleave = all\n")
    assert guest.sh("systemctl show -P NUMAPolicy redis-server") == "interleave"
    scene.recovered()


def test_a_client_that_never_reads(guest, scene):
    guest.write("/tmp/deaf.py", r"""
import socket, struct, time
def field(code, kind, text):
    data = bytes([code, 1, ord(kind), 0]) + struct.pack("<I", len(text)) + text.encode() + b"\0"
    return data + bytes(-len(data) % 8), len(data)
def call(serial, destination, path, member):
    fields = [field(1, "o", path), field(6, "s", destination), field(2, "s", destination), field(3, "s", member)]
    data = b"".join(padded for padded, _ in fields)
    return struct.pack("<c3BIII", b"l", 1, 0, 1, 0, serial, len(data) - len(fields[-1][0]) + fields[-1][1]) + data
bus = socket.socket(socket.AF_UNIX)
bus.connect("/run/dbus/system_bus_socket")
bus.sendall(b"\0AUTH EXTERNAL 3635353334\r\n")
bus.recv(100)
bus.sendall(b"BEGIN\r\n" + call(1, "org.freedesktop.DBus", "/org/freedesktop/DBus", "Hello"))
for serial in range(2, 1000):
    bus.sendall(call(serial, "org.numatune.Manager1", "/org/numatune/Manager1", "Describe"))
    time.sleep(0.005)
open("/tmp/deaf.done", "w").write("1")
time.sleep(120)
""")
    guest.undo("rm -f /tmp/deaf.*")
    guest.run_unit("t-deaf", "python3 /tmp/deaf.py", "User=nobody")
    guest.until(lambda: guest.read("/tmp/deaf.done"))
    guest.misplace()
    scene.recovered()


def test_unplugging_during_passes_and_reused_numbers(guest, scene):
    guest.plug()
    guest.until(lambda: guest.within("hot", NODE[1]))
    numbers = set(guest.irqs("hot"))
    guest.run_unit("t-passes", "sh -c 'for i in $(seq 200); do numatunectl reload; done'")
    guest.unplug()
    guest.sh("systemctl stop t-passes")

    # em0, on the other node, gives its numbers up; the next device to come takes them.
    old, address = set(guest.irqs("em0")), guest.sh("basename $(readlink /sys/class/net/em0/device)")
    guest.sh(f"numatunectl pause; echo {address} >/sys/bus/pci/drivers/e1000e/unbind")
    guest.plug()
    guest.until(lambda: len(guest.irqs("hot")) == len(numbers))
    guest.sh(f"echo {address} >/sys/bus/pci/drivers/e1000e/bind; numatunectl resume")
    guest.until(lambda: guest.within("hot", NODE[1]))
    assert old & set(guest.irqs("hot"))
    guest.unplug()
    scene.recovered(gone=old)


def test_200_link_flaps(guest, scene):
    guest.sh("for i in $(seq 200); do echo link set lan1 down; echo link set lan1 up; done | ip -batch -")
    scene.recovered()


def test_1000_veth_pairs_and_a_netlink_overflow(guest, scene):
    def drops():
        return sum(int(line.split()[8]) for line in guest.read("/proc/net/netlink").splitlines()[1:]
                   if line.split()[2] == str(scene.pid))

    # The other listeners would take minutes over these under emulation.
    guest.undo("systemctl start systemd-udevd systemd-networkd; ethtool -L lan1 combined 4")
    guest.sh("systemctl stop 'systemd-udevd*' 'systemd-networkd*'")
    pairs = "for i in $(seq {} {}); do echo link add a$i group 7 type veth peer name b$i; done | ip -batch -"
    guest.sh(pairs.format(1, 1000) + "; ip link del group 7")
    guest.reload(RULES.replace("1s", "1h"))
    guest.sh(f"""kill -STOP {scene.pid}
                 python3 -c "[open('/sys/class/net/lo/uevent', 'w').write('change') for _ in range(14000)]"
                 ethtool -L lan1 combined 3""")
    assert drops() > 0
    guest.misplace()
    guest.sh(f"kill -CONT {scene.pid}")
    scene.recovered()


def test_a_whole_node_goes_offline_and_comes_back(guest, scene):
    guest.sh("for cpu in 4 5 6 7; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done")
    guest.until(lambda: guest.within("lan1", NODE[0]) and guest.within("vmx1", NODE[0]))
    guest.sh("for cpu in 4 5 6 7; do echo 1 >/sys/devices/system/cpu/cpu$cpu/online; done")
    scene.recovered()


def test_a_fork_storm_and_a_reused_pid(guest, scene):
    guest.sh("numatunectl register t-storm -N 1")
    guest.run_unit("t-storm", "sh -c 'for i in $(seq 400); do /bin/true & done; wait; exec sleep 200'")
    guest.until(lambda: guest.threads("t-storm.service", "sleep") == [NODE[1]])

    old = guest.main_pid(guest.run_unit("t-old", BROKER))
    guest.sh(f"numatunectl register {old} -C 6; kill -STOP {scene.pid}; systemctl stop t-old")
    guest.sh(f"echo {old - 1} >/proc/sys/kernel/ns_last_pid; {BROKER} >/dev/null 2>&1 & test $! = {old}")
    guest.undo(f"kill {old}")
    guest.sh(f"kill -CONT {scene.pid}; numatunectl reload")
    assert guest.sh(f"taskset -pc {old}").endswith("0-7")
    scene.recovered()


def test_a_target_node_without_room(guest, scene):
    guest.undo("echo 1 >/proc/sys/kernel/numa_balancing")
    guest.sh("echo 0 >/proc/sys/kernel/numa_balancing; echo 3 >/proc/sys/vm/drop_caches")
    free = int(guest.sh("awk '/MemFree/ {print $4}' /sys/devices/system/node/node1/meminfo")) // 1024
    hog = guest.main_pid(guest.run_unit("t-hog", f"numactl -N 1 -m 1 {BROKER} private={free - 120}"))
    pid = guest.main_pid(guest.run_unit("t-big", f"taskset -c 0-3 {BROKER} private=300"))
    guest.until(lambda: guest.pages(hog)[1] > (free - 125) * 256 and guest.pages(pid)[0] > 295 * 256)
    guest.sh(f"taskset -pc 0-7 {pid}; numatunectl register t-big --near=lan1")
    guest.until(lambda: "memory-fit" in [warning["code"] for warning in guest.service("t-big")["warnings"]])
    assert guest.pages(pid)[0] > 295 * 256
    guest.sh("numatunectl register t-big --near=lan1 --force=memory-fit")
    guest.until(lambda: "page-move-failed" in [finding["code"] for finding in guest.report()["findings"]], 180)
    guest.sh("systemctl is-active t-hog t-big")
    scene.recovered(warnings=1)


def test_a_rival_is_reported_and_not_fought(guest, scene):
    irq = guest.receive_irqs("lan1")[0]
    guest.write("/tmp/rival", f"for i in $(seq 25); do echo 0 >/proc/irq/{irq}/smp_affinity_list; sleep 1; done")
    guest.run_unit("t-rival", "sh /tmp/rival")
    guest.until(lambda: "contested-irq" in [finding["code"] for finding in guest.report("verify")["findings"]])
    guest.until(lambda: not guest.threads("t-rival.service"))
    assert guest.report()["counters"]["irq_moves"]["drift"] <= 7
    scene.recovered(warnings=1)


@pytest.mark.parametrize("command, properties, words", [
    (f"chrt -d -T 1000000 -P 100000000 0 {BROKER}", [], "busy"), (BROKER, ["AllowedCPUs=2"], "only CPU 2")],
    ids=["EBUSY", "cpuset"])
def test_a_thread_that_the_kernel_will_not_move(guest, scene, command, properties, words):
    unit = guest.run_unit("t-fixed", command, *properties)
    guest.until(lambda: guest.threads(unit, "broker"))
    before = guest.threads(unit)
    guest.reload(RULES + "[service t-fixed]\nnear = lan1\nforce = all\n")
    guest.until(lambda: words in guest.service("t-fixed")["reason"])
    guest.wait_for_passes()
    assert len([line for line in guest.log() if line.startswith("t-fixed")]) == 1
    scene.recovered()
    assert guest.threads(unit) == before
