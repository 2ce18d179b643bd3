"""A real Prometheus in the lab's guest, on its loopback, with the shipped alerts."""

import json

from support.common import PROJECT
from support.guest import Guest

PROMETHEUS = """
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [/run/t/alerts.yml]
scrape_configs:
  - job_name: numatune
    metrics_path: /numatune.prom
    static_configs: [{targets: ["127.0.0.1:9100"]}]
"""
FETCH = """python3 -c 'import http.client
connection = http.client.HTTPConnection("127.0.0.1", 9090)
connection.request("GET", "/api/v1/alerts")
print(connection.getresponse().read().decode())'"""


class Prometheus:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        guest.undo("rm -rf /run/t")
        guest.sh("mkdir /run/t")
        # Only the two minutes of patience are cut short. promtool's tests cover those.
        guest.write("/run/t/alerts.yml", (PROJECT / "conf/numatune.alerts.yml").read_text().replace("for: 2m", "for: 4s"))
        guest.write("/run/t/prometheus.yml", PROMETHEUS)
        guest.write("/run/t/export", "cd /run/t; while sleep 1; do numatunectl metrics >new && mv new numatune.prom; done")
        guest.run_unit("t-export", "sh /run/t/export")
        guest.run_unit("t-serve", "python3 -m http.server --bind 127.0.0.1 --directory /run/t 9100")
        guest.run_unit("t-prometheus", "prometheus --config.file=/run/t/prometheus.yml --storage.tsdb.path=/run/t/data "
                       "--web.listen-address=127.0.0.1:9090")
        guest.until(lambda: self.firing() == [], 120)

    def firing(self) -> "list[tuple[str, str]] | None":
        """The name and the subject of each alert, or None while the server is not ready."""
        status, output = self.guest.attempt(FETCH)
        if status != 0 or not output.startswith("{"):
            return None
        return [(alert["labels"]["alertname"], alert["labels"].get("subject"))
                for alert in json.loads(output)["data"]["alerts"] if alert["state"] == "firing"]
