"""One incident from its alert to its cure: a rule starves a service, and that service alone is freed."""

import json

from support.guest import ALL, BROKER, FAST, NODE
from support.prometheus import Prometheus

RULES = f"{FAST}[service t-app]\nphyscpubind = 4\nforce = cpu-load\n[service t-other]\nnear = lan0\n"


def start_services(guest):
    app, other = guest.run_unit("t-app", f"{BROKER} spin=2"), guest.run_unit("t-other", BROKER)
    guest.until(lambda: guest.runs_on(other, NODE[0]))
    return app, other


def test_a_rule_starves_a_service(guest):
    guest.undo("systemctl disable numad-tune")
    guest.sh("systemctl enable numad-tune")
    guest.start(RULES)
    since = guest.sh("date +%s")
    prometheus = Prometheus(guest)
    app, other = start_services(guest)
    guest.until(lambda: prometheus.firing() == [("NumatuneServiceStarving", "t-app")], 120)
    assert guest.runs_on(app, {4}) and guest.sh("numatunectl status").startswith("t-app is starving")

    guest.reboot()
    boot = guest.read("/proc/sys/kernel/random/boot_id").replace("-", "").strip()
    entries = json.loads(guest.sh(f"numatunectl --json history t-app --since @{since}"))["history"]
    assert all(entry["boot_id"] != boot for entry in entries)
    assert ("0-7", "4") in [(entry["from"], entry["to"]) for entry in entries]
    assert "starving" in [entry["cause"] for entry in entries]

    app, other = start_services(guest)
    guest.until(lambda: guest.runs_on(app, {4}))
    guest.sh("numatunectl revert t-app --persist")
    assert guest.runs_on(app, ALL) and guest.runs_on(other, NODE[0]) and guest.aligned()

    guest.reboot()
    app, other = start_services(guest)
    guest.until(lambda: guest.service("t-app")["threads"] > 0)
    assert guest.runs_on(app, ALL) and guest.service("t-app")["state"] == "reverted"
    print(guest.sh(f"numatunectl status; numatunectl history --since @{since}; numatunectl explain t-app"))
