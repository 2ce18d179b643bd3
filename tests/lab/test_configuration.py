"""What configuration management relies on, against real units, drivers and kernel threads."""

import json

from support.guest import ALL, BROKER, EVENTS_ONLY, NODE


def test_strict_goes_by_what_is_installed(guest):
    guest.write("/tmp/good.conf", "[service nginx]\nnear = lan1\n[service dbus-org.freedesktop.login1]\n[service getty@*]\n"
                                  "[device ip:198.18.2.1]\n[device block:nvme0n1]\n")
    assert guest.attempt("numatunectl --config /tmp/good.conf check --strict")[0] == 0
    guest.write("/tmp/bad.conf", "[service ngnix]\n[service hwclock]\n[device lan9]\n")
    report = json.loads(guest.sh("numatunectl --config /tmp/bad.conf --json check --strict 2>/dev/null || true"))
    assert sorted(entry["line"] for entry in report["mistake_details"]) == [1, 2, 3]


def test_a_draft_foretells_a_move_and_a_release(guest):
    unit = guest.run_unit("t-app", BROKER)
    guest.start(EVENTS_ONLY)
    for rules, key, before, after, cpus in [("[service t-app]\nnear = lan1\n", "service_moves", "0-7", "4-7", NODE[1]),
                                            ("", "service_releases", "4-7", "0-7", ALL)]:
        guest.write("/tmp/numatune.conf", EVENTS_ONLY + rules)
        (change,) = guest.report("plan --with /tmp/numatune.conf")[key]
        assert (change["from"], change["to"]) == (before, after)
        guest.reload(EVENTS_ONLY + rules)
        guest.until(lambda: guest.runs_on(unit, cpus))


def test_an_optional_device_without_a_node(guest):
    show = "-- grep Cpus_allowed_list /proc/self/status 2>&1"
    assert guest.attempt(f"numatunectl run --near=mgmt {show}")[0] == 1
    notice, mask = guest.sh(f"numatunectl run --optional=yes --near=mgmt {show}").splitlines()
    assert "unplaced" in notice and "mgmt" in notice and mask.split()[1] == "0-7"
    assert guest.sh(f"numatunectl run --optional=yes --near=lan1 {show}").split() == ["Cpus_allowed_list:", "4-7"]


def test_explain_finds_every_thread_on_a_reserved_core(guest):
    owner, intruder = guest.run_unit("t-app", BROKER), guest.run_unit("t-own", BROKER, "CPUAffinity=6")
    guest.start(EVENTS_ONLY + "banned-cpus = 6-63\n[service t-app]\nphyscpubind = 6-7\nexclusive = yes\n")
    guest.until(lambda: guest.runs_on(owner, {6, 7}))
    assert guest.within("lan1", {4, 5}) and any("CPUs 8-63" in line for line in guest.log("warning"))

    report = json.loads(guest.sh("setpriv --reuid=nobody numatunectl --json explain cpu:6"))
    assert [entry["code"] for entry in report["restrictions"]] == ["exclusive", "banned"]
    assert [(entry["name"], entry["tids"]) for entry in report["services"]] == [("t-app", sorted(guest.tids(owner)))]
    assert [(entry["name"], entry["tids"]) for entry in report["pinned_processes"]] == [(intruder, sorted(guest.tids(intruder)))]
    assert {"ksoftirqd", "migration"} <= {entry["name"] for entry in report["bound_kernel_threads"]}
    assert ("nvme0", "kernel") in [(entry["name"], entry["placed_by"]) for entry in report["irqs"]]
    assert len(guest.sh("numatunectl explain cpu:6").splitlines()) <= 24
