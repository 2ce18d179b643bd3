"""The history on a real server: through a restart and a reboot, in journalctl, and for users other than root."""

import json

from support.guest import ALL, FAST, NODE

RULES = FAST + "[service nginx]\nnear = bond0\n"
FORGED = ("MESSAGE_ID=5c1f3a0e9b7d4e2a8f6b0d4c7e19a352\nMESSAGE=nginx: forged\nNUMATUNE_SERVICE=nginx\n"
          "SYSLOG_IDENTIFIER=numad-tune\n")
NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"


def history(guest, words):
    return json.loads(guest.sh(f"journalctl --sync; numatunectl --json history {words}"))["history"]


def test_history_outlives_a_restart_and_a_reboot(guest):
    since = f"--since @{guest.sh('sleep 1; date +%s')}"
    guest.make_bond()
    guest.sh("mkdir -p /var/log/journal; journalctl --flush; systemctl start nginx")
    guest.start(RULES)
    guest.until(lambda: guest.runs_on("nginx.service", NODE[0]))
    guest.fail_over("lan1")
    guest.until(lambda: guest.runs_on("nginx.service", NODE[1]))
    guest.sh("systemctl restart numad-tune")
    guest.reload(FAST)
    assert guest.runs_on("nginx.service", ALL)
    guest.write("/tmp/forged", FORGED)
    guest.sh(f"cp /usr/bin/logger /tmp/numad-tune; {NOBODY} /tmp/numad-tune --journald=/tmp/forged")

    status, said = guest.attempt(f"{NOBODY} numatunectl history nginx")
    assert status == 0 and "may not read" in said and "back to CPUs 0-7" in said and "failover" not in said

    guest.sh("systemctl stop numad-tune nginx; rm /root/undo")
    guest.reboot()
    guest.sh("systemctl stop numad-tune")
    moves = [entry for entry in history(guest, f"nginx {since}") if entry["action"].endswith("threads")]
    assert [(entry["subject"], entry["cause"], entry["from"], entry["to"]) for entry in moves] == [
        ("nginx", "start", "0-7", "0-3"), ("nginx", "failover", "0-3", "4-7"), ("nginx", "rules", "4-7", "0-7")]

    status, said = guest.attempt(f"numatunectl history nginx {since}")
    assert status == 0 and said.splitlines()[-1] == "-- Reboot --" and "forged" not in said
    assert "forged" in guest.sh("journalctl -q -o cat NUMATUNE_SERVICE=nginx")
    shown = guest.sh(f"journalctl -q -o cat -u nginx {since}").splitlines()
    assert all(f"nginx: {entry['message']}" in shown for entry in moves)
    guest.write("/etc/numatune.conf", "[service nginx]\nnear = lan0\n")
    assert "failover from lan0 to lan1" in " ".join(guest.sh("numatunectl explain nginx").split())

    status, said = guest.attempt(f"{NOBODY} numatunectl history")
    assert status == 1 and "may not read" in said


def test_history_tells_of_the_takeover_from_irqbalance(guest):
    def takeovers():
        return [entry["message"] for entry in history(guest, f"irqbalance {since}")]

    since = f"--since @{guest.sh('sleep 1; date +%s')}"
    guest.sh("systemctl start irqbalance")
    assert guest.attempt("systemctl is-active irqbalance")[0] == 0
    guest.start()
    guest.until(lambda: guest.attempt("systemctl is-active irqbalance")[0] != 0)
    guest.sh("systemctl restart numad-tune")
    assert len([message for message in takeovers() if "stopped irqbalance.service" in message]) == 1
    assert "No longer holding irqbalance back" in takeovers()[1]
    assert "Took over from irqbalance" in guest.sh(f"journalctl -q -o cat -u irqbalance {since}")


def test_history_sums_up_short_jobs_and_still_shows_a_lasting_one(guest):
    since = f"--since @{guest.sh('sleep 1; date +%s')}"
    guest.start(FAST + "[service jobs]\nunit = t-job*.service\nnear = lan1\n")
    # Each job ends once it has been moved.
    guest.write("/tmp/job", "until grep -q 'Cpus_allowed_list:.4-7' /proc/$$/status; do :; done\n")
    guest.sh("for n in $(seq 20); do systemd-run --quiet --wait --unit t-job$n sh /tmp/job; done")
    lasting = guest.run_unit("t-job-long", "sleep 600")
    guest.until(lambda: "moved 1 thread" in guest.sh(f"journalctl -q -o cat -u {lasting}"), 90)

    def moves():
        return [entry for entry in history(guest, f"jobs {since}") if entry["action"] == "move-threads"]

    guest.until(lambda: sum(entry["jobs"] or 0 for entry in moves()) >= 15, 90)
    assert len([entry for entry in moves() if "(" in entry["subject"]]) == 6
