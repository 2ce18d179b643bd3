"""explain cpu:N."""

import pytest

from support.common import wait_for
from support.tree import CPU_DIR, Host

RULES, PF_KTHREAD = "etc/numatune.conf", 0x200000


def add_kernel_thread(host, name, allowed):
    pid = host.add_process(name, "/", allowed=allowed)
    host.write(f"proc/{pid}/stat", host.read(f"proc/{pid}/stat").replace(" -1 0 ", f" -1 {PF_KTHREAD} ", 1))
    return pid


def groups(report, kind, ids="tids"):
    return {entry["name"]: (entry["placed_by"], entry[ids]) for entry in report[kind]}


def test_what_else_can_run_on_a_reserved_core(programs, host):
    add = host.add_process
    feed = add("feed", "/system.slice/feed.service", threads=["poll"])
    web, stray = add("nginx", "/system.slice/nginx.service"), add("nginx", "/system.slice/nginx.service", allowed="6")
    cron, spinner = add("cron", "/system.slice/cron.service"), add("spin", "/user.slice/session-1.scope", allowed="6-7")
    add("elsewhere", "/user.slice/session-1.scope", allowed="0-5")
    host.processes.set_cpuset("/system.slice/docker-1.scope", "4-6")
    boxed = add("redis", "/system.slice/docker-1.scope")
    bound = [add_kernel_thread(host, f"kworker/6:{n}", "6") for n in range(2)]
    unbound = add_kernel_thread(host, "kswapd1", "4-7")
    add_kernel_thread(host, "ksoftirqd/7", "7")
    managed = host.devices["nvme0"][1]
    host.set_affinity(managed, "6")
    (host.root / f"proc/irq/{managed}/smp_affinity_list").chmod(0o444)
    host.write("sys/class/net/eth0/queues/rx-1/rps_cpus", "c0")
    host.write(RULES, "[service feed]\nphyscpubind = 6-7\nexclusive = yes\n"
                      "[service nginx]\nnear = eth1\n[device eth1]\nxps = yes")
    programs.start(host.root)
    host.processes.wait_until_on("4-5", web)
    queue = wait_for(lambda: [n for n in range(4) if int(host.read(f"sys/class/net/eth1/queues/tx-{n}/xps_cpus"), 16) & 1 << 6])
    # What counts is what the daemon has loaded.
    host.write(RULES, "")

    report = programs.ask("explain", "cpu:6")
    assert (report["state"], report["node"], report["core_cpus"]) == ("reserved", 1, "6-7")
    assert [entry["reason"] for entry in report["restrictions"]] == [
        f"reserved for service feed by 'exclusive = yes' ({host.root}/{RULES}:3)"]
    assert groups(report, "irqs", "irqs") == {"nvme0": ("kernel", [managed])}
    assert groups(report, "steering", "queues") == {"eth0 RPS": ("other", [1]), "eth1 XPS": ("rule", queue)}
    assert groups(report, "services") == {"feed": ("rule", [feed, feed + 1]), "nginx": ("other", [stray])}
    assert groups(report, "pinned_processes") == {"spin": ("other", [spinner]), "redis": ("cpuset", [boxed])}
    assert groups(report, "other_processes") == {"systemd": ("nobody", [1]), "cron.service": ("nobody", [cron])}
    assert groups(report, "bound_kernel_threads") == {"kworker": ("kernel", bound)}
    assert groups(report, "other_kernel_threads") == {"kswapd1": ("kernel", [unbound])}

    text = " ".join(programs.run(programs.ctl, "explain", "cpu:6").stdout.split())
    for words in ("CPU 6: reserved", "shares its core with CPU 7", "feed: 2 threads on CPUs 6-7, as its rule says",
                  "nginx: 1 thread on CPU 6, although its rule gives it CPUs 4-5", "2 threads bound to this CPU: kworker (2)"):
        assert words in text


def test_who_put_each_interrupt_there(programs, host):
    banned, *rest = host.devices["eth1"]
    host.write("etc/default/irqbalance", f"IRQBALANCE_ARGS=--banirq={banned}")
    host.write(RULES, "[device block:nvme0n1]\nphyscpubind = 0")
    host.set_affinity(host.devices["nvme0"][0], "1")

    def causes():
        return {(entry["name"], entry["placed_by"]): entry["irqs"] for entry in programs.ask("explain", "cpu:0")["irqs"]}

    assert [(entry["irqs"], entry["reason"]) for entry in programs.look(host.root, "explain", "cpu:0")["irqs"]][0] == (
        rest, "numatune would choose other CPUs")
    programs.start(host.root)
    for irq, on in host.affinities().items():
        host.write(f"proc/irq/{irq}/effective_affinity_list", min(on))
    found = causes()
    assert found[("eth1", "other")] == [banned] and found[("nvme0", "rule")] == host.devices["nvme0"][:1]
    assert found[("eth0", "numatune")] == [irq for irq in host.devices["eth0"] if 0 in host.affinity(irq)]


def test_a_rule_for_some_threads_claims_only_those(programs, host, place):
    pid = host.add_process("db", "/system.slice/db.service", threads=["io-1"])
    place("[service db]\nthreads = io-*\nnear = eth1")
    report = programs.look(host.root, "explain", "cpu:4")
    assert groups(report, "services") == {"db": ("rule", [pid + 1])}
    assert groups(report, "other_processes")["db.service"] == ("nobody", [pid])


@pytest.mark.parametrize("files, state, limits", [
    ({}, "shared", []), ({RULES: "[daemon]\nbanned-cpus = 5"}, "banned", [("numatune.conf:2", True, False)]),
    ({RULES: "[daemon]\nbanned-cpus = 4"}, "shared", []),
    ({"etc/default/irqbalance": "IRQBALANCE_BANNED_CPUS=20"}, "banned", [("irqbalance:1", True, False)]),
    ({f"{CPU_DIR}/isolated": "5"}, "isolated", [("isolcpus=", True, False), ("scheduler", False, True)]),
    ({f"{CPU_DIR}/nohz_full": "5", "etc/default/irqbalance": "IRQBALANCE_BANNED_CPUS=0"}, "isolated",
     [("nohz_full=", False, False)]),
    ({"sys/fs/cgroup/cpuset.cpus.isolated": "5"}, "isolated", [("partition", True, True)]),
    ({RULES: "[service x]", "etc/systemd/system.conf": "[Manager]\nCPUAffinity=0-3"}, "isolated",
     [("CPUAffinity=", False, True)]),
    ({RULES: "[device eth1]\nphyscpubind = 4\nsmt = no\nexclusive = yes"}, "reserved", [("device eth1", True, True)])])
def test_who_has_set_a_cpu_aside(programs, host, files, state, limits):
    for path, text in files.items():
        host.write(path, text)
    report = programs.look(host.root, "explain", "cpu:5")
    assert report["state"] == state and len(report["restrictions"]) == len(limits)
    for entry, (words, bars_irqs, bars_services) in zip(report["restrictions"], limits):
        assert words in entry["reason"] and (entry["bars_irqs"], entry["bars_services"]) == (bars_irqs, bars_services)


def test_a_crowded_cpu_fits_a_screen(programs, host):
    for n in range(40):
        host.add_process("evil\033[2J", f"/system.slice/free{n}.service")
        host.add_process(f"pinned\033{n}", "/user.slice/session-1.scope", allowed="0")
        add_kernel_thread(host, f"k{n}/0", "0")
    text = programs.run(programs.ctl, "--root", host.root, "explain", "cpu:0").stdout
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 80 and "\033" not in text
    assert "and 37 more, with 37 threads" in text and "41 threads that nothing keeps off" in text
    assert len(programs.look(host.root, "explain", "cpu:0")["pinned_processes"]) == 40


def test_a_cpu_that_is_offline_or_absent(programs, scratch):
    host = Host(scratch / "host", offline=[7])
    host.write(f"{CPU_DIR}/cpu7/online", 0)
    assert programs.run(programs.ctl, "--root", host.root, "explain", "cpu:7").stdout.startswith("CPU 7: offline")
    for name, status, words in [("cpu:8", 1, "only CPUs 0-7"), ("cpu:99999", 1, "no CPU 99999"), ("cpu:", 2, "like cpu:4"),
                                ("cpu:4-5", 2, "one CPU")]:
        assert words in programs.run(programs.ctl, "--root", host.root, "explain", name, status=status).stderr
