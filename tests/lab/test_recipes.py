"""Runs the blocks of docs/recipes.md with the real programs, and shows the traps that the page names."""

import re

import pytest

from support.common import PROJECT, cpus
from support.guest import ALL, BROKER, FAST, NODE

RULES, COMMAND_LINE = "/etc/numatune.conf", "The kernel's command line"
NGINX_CONF, HAPROXY_CFG, REDIS_CONF = "/etc/nginx/nginx.conf", "/etc/haproxy/haproxy.cfg", "/etc/redis/redis.conf"
CLUSTER = "postgresql@15-main.service"
PSQL = "runuser -u postgres -- /usr/lib/postgresql/15/bin/psql -Atq"
# Some 55 huge pages of buffers, a row to a block. The session stays open, as in a pool.
FILL_BUFFERS = """CREATE UNLOGGED TABLE filler (n int, pad char(800)) WITH (fillfactor = 10);
INSERT INTO filler SELECT generate_series(1, 14000), '';
DROP TABLE filler;
\\! touch /tmp/filled
SELECT pg_sleep(300);
"""
# Compressing costs the server much, and the client next to nothing.
GZIP_SITE = "server { listen 127.0.0.1:8080; root /run/site; gzip_types *; gzip_comp_level 9; }"
CLIENTS = """
import concurrent.futures, urllib.request
request = urllib.request.Request("http://127.0.0.1:8080/text", headers={"Accept-Encoding": "gzip"})
list(concurrent.futures.ThreadPoolExecutor(12).map(lambda _: len(urllib.request.urlopen(request).read()), range(1000)))
"""


def recipe(title):
    """The section's code blocks, by the place that the first line of each names."""
    (section,) = [text for text in (PROJECT / "docs/recipes.md").read_text().split("\n## ") if text.startswith(title)]
    return dict(re.findall(r"^```\w*\n# ([^\n]+)\n(.*?)^```$", section, re.MULTILINE | re.DOTALL))


NGINX, HAPROXY, POSTGRESQL, REDIS = map(recipe, ["nginx", "HAProxy", "PostgreSQL", "Redis"])
SHARDS, RESERVED = recipe("A thread-per-core broker"), recipe("Keeping other processes")


def number(text, key):
    return int(re.search(rf"^\s*{key}[ =]+(\d+)", text, re.MULTILINE)[1])


def configure(guest, path, settings, instead_of=""):
    """Add settings to a file as its package has it, for the length of the test."""
    if not guest.read(f"{path}.packaged"):
        guest.sh(f"cp -p {path} {path}.packaged")
        guest.undo(f"mv {path}.packaged {path}")
    guest.write(path, guest.read(f"{path}.packaged").replace(instead_of, "") + f"\n{settings}\n")


def wait_for_code(guest, name, code):
    guest.until(lambda: guest.service(name)["code"] == code)


@pytest.mark.parametrize("name, blocks", [("nginx-bond", NGINX), ("haproxy", HAPROXY), ("postgresql", POSTGRESQL),
                                          ("redis", REDIS), ("shards", SHARDS), ("reserved-cores", RESERVED)])
def test_the_examples_have_the_same_rules(name, blocks):
    assert re.sub(r"(?m)^#.*\n", "", (PROJECT / f"conf/examples/{name}.conf").read_text()) == blocks[RULES]


def start_nginx(guest, settings):
    configure(guest, NGINX_CONF, settings, instead_of="worker_processes auto;")
    guest.sh("systemctl restart nginx")


def test_nginx(guest):
    guest.make_bond()
    guest.start(NGINX[RULES])
    start_nginx(guest, NGINX[NGINX_CONF])
    for port, node in [("lan0", 0), ("lan1", 1)]:
        guest.fail_over(port)
        guest.until(lambda: guest.threads("nginx.service") == [NODE[node]] * (1 + len(NODE[node])))

    start_nginx(guest, "worker_processes auto;")
    guest.until(lambda: guest.threads("nginx.service") == [NODE[1]] * (1 + len(ALL)))


def test_nginx_that_pins_its_workers(guest):
    guest.make_bond()
    guest.fail_over("lan1")
    guest.start(FAST + NGINX[RULES])
    start_nginx(guest, NGINX[NGINX_CONF] + "worker_cpu_affinity auto;")
    guest.until(lambda: sorted(map(sorted, guest.threads("nginx.service"))) == [[0], [1], [2], [3], sorted(NODE[1])])
    wait_for_code(guest, "nginx", "pinned")


def test_a_note_says_that_busy_workers_have_too_few_cpus(guest):
    def notes():
        return [note["code"] for note in guest.service("nginx")["notes"]]

    guest.undo("rm -r /etc/nginx/conf.d/gzip.conf /run/site")
    guest.write("/etc/nginx/conf.d/gzip.conf", GZIP_SITE)
    guest.write("/run/site/clients.py", CLIENTS)
    guest.sh("head -c 3M /dev/urandom | base64 >/run/site/text; systemctl start nginx")
    guest.start(FAST + "[service nginx]\nnear = lan1\ncores = 1\n")
    guest.until(lambda: [len(mask) for mask in guest.threads("nginx.service")] == [2] * (1 + len(ALL)))
    guest.wait_for_passes()
    assert notes() == []

    guest.run_unit("t-clients", "python3 /run/site/clients.py", "RuntimeMaxSec=90")
    guest.until(lambda: notes() == ["narrowed"], 60)
    for verb in ("plan", "explain nginx"):
        assert "threads busy, and the rule leaves it 2 CPUs" in " ".join(guest.sh(f"numatunectl {verb}").split())


def haproxy_threads(guest, verb):
    """The masks of the new worker's threads. It answers on its socket only once it has started them all."""
    def worker():
        answer = guest.attempt("echo show info | socat - /run/haproxy/admin.sock")[1]
        return [pid for pid in re.findall(r"(?m)^Pid: (\d+)", answer) if int(pid) not in old]

    old = guest.tids("haproxy.service")
    guest.sh(f"systemctl {verb} haproxy")
    (pid,) = guest.until(worker)
    return [cpus(re.search(r"Cpus_allowed_list:\s(.*)", status)[1])
            for status in guest.call("read", f"/proc/{pid}/task/*/status").values()]


@pytest.fixture
def haproxy_stops(guest):
    guest.undo("systemctl stop haproxy")


@pytest.mark.usefixtures("haproxy_stops")
@pytest.mark.parametrize("settings, before", [(HAPROXY[HAPROXY_CFG], 4), ("global\n no numa-cpu-mapping", 8)],
                         ids=["recipe", "without-nbthread"])
def test_haproxy_across_a_reload(guest, settings, before):
    configure(guest, HAPROXY_CFG, settings)
    assert haproxy_threads(guest, "start") == [ALL] * before
    guest.start(HAPROXY[RULES])
    guest.until(lambda: guest.threads("haproxy.service") == [NODE[0]] * (1 + before))
    assert haproxy_threads(guest, "reload") == [NODE[0]] * 4
    guest.sh("numatunectl revert")
    assert haproxy_threads(guest, "reload") == [ALL] * before


@pytest.mark.usefixtures("haproxy_stops")
def test_haproxy_that_has_bound_itself_needs_a_restart(guest):
    assert haproxy_threads(guest, "start") == [NODE[1]] * 4
    guest.start(HAPROXY[RULES])
    wait_for_code(guest, "haproxy", "pinned")
    configure(guest, HAPROXY_CFG, HAPROXY[HAPROXY_CFG])
    assert haproxy_threads(guest, "reload") == [NODE[1]] * 4
    haproxy_threads(guest, "restart")
    guest.until(lambda: guest.threads("haproxy.service") == [NODE[0]] * 5)


def huge_pages_in_use(guest):
    pools = [f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB" for node in NODE]
    return [int(guest.read(f"{pool}/nr_hugepages")) - int(guest.read(f"{pool}/free_hugepages")) for pool in pools]


def fill_buffers_from_node_0(guest):
    guest.write("/tmp/fill.sql", FILL_BUFFERS)
    guest.sh(f"rm -f /tmp/filled; systemctl stop 't-*'; systemctl reset-failed; taskset -pc 0-3 {guest.main_pid(CLUSTER)}")
    guest.run_unit("t-session", f"{PSQL} -f /tmp/fill.sql")
    guest.until(lambda: guest.call("read", "/tmp/filled"), 90)
    guest.attempt("; ".join(f"taskset -pc 0-7 {tid} || true" for tid in guest.tids(CLUSTER)))
    return huge_pages_in_use(guest)


def test_postgresql(guest):
    settings = {path: text for path, text in POSTGRESQL.items() if path != RULES}
    guest.undo(f"rm {' '.join(settings)}; sysctl vm.nr_hugepages=0")
    for path, text in settings.items():
        guest.write(path, text)
    guest.sh(f"systemctl restart systemd-sysctl; systemctl start {CLUSTER}")
    needed = int(guest.sh(f"cd /; {PSQL} -c 'SHOW shared_memory_size_in_huge_pages'"))
    assert needed <= int(guest.read("/proc/sys/vm/nr_hugepages"))

    pages = fill_buffers_from_node_0(guest)
    assert pages[0] > 0.75 * sum(pages)
    guest.start("[service db]\nunit = postgresql@*.service\nnear = lan1\nforce = memory-stuck\n")
    guest.until(lambda: guest.runs_on(CLUSTER, NODE[1]) and any("of its memory to node 1" in line for line in guest.log()))
    assert huge_pages_in_use(guest)[0] >= pages[0]

    guest.reload(POSTGRESQL[RULES])
    wait_for_code(guest, "db", "restart-needed")
    guest.sh(f"systemctl restart {CLUSTER}")
    assert "interleave:0-1 file=/anon_hugepage" in guest.read(f"/proc/{guest.main_pid(CLUSTER)}/numa_maps")
    pages = fill_buffers_from_node_0(guest)
    assert min(pages) > 0.4 * sum(pages) > 20
    guest.until(lambda: guest.service("db")["state"] == "aligned")


def test_redis(guest):
    unit, n_threads = "redis-server.service", number(REDIS[REDIS_CONF], "io-threads")
    configure(guest, REDIS_CONF, REDIS[REDIS_CONF])
    guest.undo("rm -f /var/lib/redis/*.rdb")
    guest.start(REDIS[RULES])
    guest.sh(f"systemctl start {unit}")
    guest.until(lambda: guest.runs_on(unit, NODE[1]))
    assert len(guest.threads(unit, "io_thd")) + 1 == n_threads < len(NODE[1])

    # The delay keeps the child there to be looked at.
    before = guest.tids(unit)
    guest.sh("redis-cli config set save '' rdb-key-save-delay 60000000; redis-cli set key value; redis-cli bgsave")
    guest.until(lambda: set(guest.tids(unit)) - set(before))
    assert guest.runs_on(unit, NODE[1], len(before) + 1)


def test_debians_unit_kills_a_redis_that_pins_itself(guest):
    configure(guest, REDIS_CONF, "server_cpulist 4-7")
    guest.attempt("systemctl start redis-server")
    guest.until(lambda: "status=31/SYS" in guest.sh(f"journalctl -q -o cat --cursor '{guest.since}' -u redis-server"))


def test_a_thread_per_core_broker(guest):
    def shards(first, count):
        return " ".join(f"thread=shard-{index}" for index in range(first, first + count))

    n_shards = number(SHARDS[RULES], "cores") * len(NODE)
    guest.start(SHARDS[RULES])
    unit = guest.run_unit("t-app", f"{BROKER} thread=helper {shards(0, n_shards)} pause {shards(n_shards, 1)}")
    guest.until(lambda: sorted(map(sorted, guest.threads(unit, "shard"))) == [[0], [2], [4], [6]])
    assert guest.threads(unit, "broker") == guest.threads(unit, "helper") == [ALL]
    assert guest.service("shards")["warnings"] == []
    assert guest.sh("ps -L -o comm -p $(pidof broker)").count("shard-") == n_shards

    guest.unpause(guest.main_pid(unit))
    guest.until(lambda: [warning["code"] for warning in guest.service("shards")["warnings"]] == ["no-room"])
    assert sorted(map(len, guest.threads(unit, "shard"))) == [1] * (n_shards + 1)


def processes_on(guest, reserved):
    """The names of the programs that have a thread which may run there. Kernel threads have no memory."""
    return {status.split()[1] for status in guest.call("read", "/proc/[0-9]*/task/*/status").values()
            if "VmSize" in status and cpus(re.search(r"Cpus_allowed_list:\s(.*)", status)[1]) & reserved}


def test_exclusive_alone_holds_no_process_back(guest):
    engine, other = guest.run_unit("engine", BROKER), guest.run_unit("t-other", "sleep 600")
    guest.undo(f"systemctl stop {engine}")
    guest.start(RESERVED[RULES])
    assert guest.runs_on(engine, {6, 7}) and guest.runs_on(other, ALL)


@pytest.mark.boot("--append", RESERVED[COMMAND_LINE].strip())
def test_reserved_cores(guest):
    reserved = {6, 7}
    guest.start(RESERVED[RULES] + "[service t-near]\nnear = lan1\n")
    engine = guest.run_unit("engine", f"{BROKER} idle=2")
    near, other = guest.run_unit("t-near", "sleep 600"), guest.run_unit("t-other", "sleep 600")
    guest.until(lambda: guest.runs_on(engine, reserved, 3) and guest.runs_on(near, NODE[1] - reserved))
    assert processes_on(guest, reserved) == {"broker"}
    assert not set().union(*guest.affinities().values()) & reserved

    guest.reload("[service engine]\nnear = lan1\n")
    assert guest.runs_on(engine, NODE[1] - reserved, 3)

    guest.run_unit("t-limited", "sleep 600", "AllowedCPUs=0")
    guest.until(lambda: guest.runs_on(other, ALL))
    guest.sh(f"systemctl restart {other}")
    assert guest.threads(other) == [ALL]
