import os
import signal
import socket

import pytest

from support.common import cpus, wait_for
from support.tree import CPU_DIR

FILE = "etc/sysconfig/irqbalance"


@pytest.mark.parametrize("text, wanted", [
    ("IRQBALANCE_BANNED_CPULIST=6-N", "4-5"), ("IRQBALANCE_BANNED_CPUS=0x30", "6-7"), ("IRQBALANCE_BANNED_CPUS=", "4-6"),
    ("IRQBALANCE_BANNED_CPUS=0\nIRQBALANCE_BANNED_CPULIST=4", "4-7"), ('IRQBALANCE_BANNED_CPUS="ffffffff,00000010"', "5-7"),
    ("IRQBALANCE_ARGS=--banmod=i40", "0"), ('IRQBALANCE_ARGS="-i 29,30 31 --banirq 32-33"', "0")])
def test_bans_have_irqbalances_precedence(host, place, text, wanted):
    host.write(f"{CPU_DIR}/isolated", "7")
    host.write(FILE, text)
    assert place()["eth1"] == cpus(wanted)


def test_a_change_to_the_file_is_followed(programs, host):
    programs.start(host.root)
    host.write(FILE, 'IRQBALANCE_BANNED_CPULIST=4-5\nIRQBALANCE_ARGS="--deepestcache=2"')
    wait_for(lambda: host.used("eth1") == {6, 7})
    assert f"{FILE}:1" in programs.run(programs.ctl, "explain", "eth1").stdout
    host.replace(FILE, "IRQBALANCE_BANNED_CPULIST=four")
    wait_for(lambda: "still apply" in programs.log())
    assert host.used("eth1") == {6, 7}
    host.replace(FILE, 'IRQBALANCE_ARGS="--deepestcache=2"')
    wait_for(lambda: host.used("eth1") == cpus("4-7"))
    assert programs.log().count("--deepestcache has no meaning") == 1


def test_policy_scripts(programs, host, tmp_path):
    banned, wide, *_ = host.devices["eth1"]
    for name, text in {"1": "echo ban=true; exit 1", "2": f"""
            case "$1 $2" in */devices/0000:10:00.1\\ {banned}) echo BAN=True;; *\\ {wide}) echo balance_level=package;;
            *:00.0\\ *) echo numa_node=1;; esac"""}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    host.write(FILE, f"IRQBALANCE_ARGS=--policyscript={tmp_path}")
    programs.oneshot(host.root)
    assert host.affinity(banned) == {0} and host.affinity(wide) == cpus("4-7")
    assert len({min(host.affinity(irq)) for irq in host.devices["eth0"][:4]} & cpus("4-7")) == 4


def test_a_hanging_script_is_killed_while_the_daemon_answers(programs, host, tmp_path):
    (tmp_path / "script").write_text(f"[ $2 != {host.devices['eth1'][0]} ] || sleep 100")
    (tmp_path / "script").chmod(0o755)
    programs.start(host.root)
    host.write(FILE, f"IRQBALANCE_ARGS='-l {tmp_path}/script'")
    wait_for(lambda: programs.ask("irqs")["irqs"][0]["code"] == "script-pending")
    wait_for(lambda: "was killed" in programs.log())


def test_the_command_and_its_socket(programs, host, scratch):
    def request(text):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            connection.sendall(text.encode())
            return connection.recv(1 << 20).decode()

    command = programs.build / "ctl/irqbalance/irqbalance"
    daemon = programs.start(host.root)
    assert programs.run(command, "-V").stdout.startswith("irqbalance version")
    programs.run(command, "--help", status=1)
    programs.run(command, "--oneshot", IRQBALANCE_BANNED_CPUS="00000000,000000c0")
    assert host.used("eth1") == {4, 5}
    programs.stop(daemon)
    programs.start(host.root)
    assert host.used("eth1") == {4, 5}

    client = programs.spawn(command, "-f", "-i", "24", log="client", RUNTIME_DIRECTORY=str(scratch))
    path = scratch / f"irqbalance{client.pid}.sock"
    wait_for(lambda: (scratch / f"numatune-client.{client.pid}").exists())
    assert request("setup") == "SLEEP 10 IRQ 24 LOAD 0 DIFF 0 CLASS 0 BANNED 00000000"
    assert request("stats").startswith("TYPE 3 NUMBER -1 LOAD 0 SAVE_MODE 0 TYPE 3 NUMBER 0 ")
    for text in ("settings cpus 4,5,NULL", "settings ban irqs  25 NONE", "settings sleep 3", "nonsense"):
        assert request(text) == ""
    assert host.used("eth1") == {6, 7}
    assert request("setup") == "SLEEP 3 IRQ 25 LOAD 0 DIFF 0 CLASS 0 BANNED 00000030"
    request("settings cpus NULL")
    assert host.used("eth1") == cpus("4-7")

    programs.stop(client, signal.SIGUSR1)
    host.set_affinity(host.devices["eth1"][0], "0")
    assert programs.ask("reload")["mode"] == "halted" and 0 in host.used("eth1") and not path.exists()


def test_a_scripts_endless_output_is_not_taken_in_part(programs, host, tmp_path):
    (tmp_path / "script").write_text("echo ban=true; exec yes")
    (tmp_path / "script").chmod(0o755)
    host.write(FILE, f"IRQBALANCE_ARGS='-l {tmp_path}/script'")
    assert programs.oneshot(host.root).count("more than the limit of 4096 bytes") == 1
    assert host.used("eth1") == cpus("4-7")


def test_the_command_detaches_and_asks_the_script_again_on_sighup(programs, host, scratch, tmp_path):
    script, pid_file = tmp_path / "script", scratch / "pid"
    script.write_text("echo ban=true")
    script.chmod(0o755)
    host.write(FILE, f"IRQBALANCE_ARGS='-l {script}'")
    programs.start(host.root)
    programs.run(programs.build / "ctl/irqbalance/irqbalance", "--pid", pid_file, RUNTIME_DIRECTORY=str(scratch))
    pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
    try:
        assert host.used("eth1") == {0}
        script.write_text("echo ban=false")
        os.kill(pid, signal.SIGHUP)
        wait_for(lambda: host.used("eth1") == cpus("4-7"))
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: programs.ask("status")["mode"] == "halted" and not pid_file.exists())
