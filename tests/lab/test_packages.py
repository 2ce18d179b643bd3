"""One guest's life with the packages. Each test goes on from where the last one ended."""

import subprocess

import pytest

from support.common import PROJECT, cpu_mask
from support.guest import ALL, BROKER, NICS, NODE

pytestmark = pytest.mark.bare
SYSCONFIG = "/etc/sysconfig/irqbalance"


def off(guest, banned):
    return guest.aligned() and all(guest.within(device, ALL - banned) for device in [*NICS, "mgmt"])


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debs")
    subprocess.run([PROJECT / "packaging/install-packages", "lintian"], check=True)
    subprocess.run([PROJECT / "packaging/build", "deb", folder], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["apt-get", "download", "-qq", "irqbalance"], check=True, cwd=folder)
    return folder


def test_lintian_is_content(debs):
    subprocess.run(["lintian", "--fail-on", "error,warning", *debs.glob("numatune*.deb")], check=True)


def test_installing_over_a_running_irqbalance(guest, debs):
    guest.lab("put", str(debs), "/root/debs")
    guest.write("/etc/default/irqbalance", 'IRQBALANCE_BANNED_CPULIST=7\nIRQBALANCE_ARGS=""\n')
    guest.sh("cp /usr/sbin/irqbalance-ui /root/; systemctl enable --now irqbalance; dpkg -i /root/debs/numatune_*")
    assert guest.attempt("systemctl is-active numad-tune")[1].strip() == "inactive"
    guest.sh("systemctl is-active irqbalance; dpkg -i /root/debs/numatune-irqbalance_*")
    assert off(guest, {7})
    assert guest.sh("systemctl is-enabled irqbalance") == "enabled"
    assert len(guest.sh("ps -C irqbalance -o pid=").split()) == 1
    assert "rival" not in guest.sh("numatunectl verify")
    assert "NUMA" in guest.sh("man numatunectl numatune.conf numad-tune irqbalance org.numatune.Manager1")


def test_a_reboot_and_an_upgrade(guest):
    guest.reboot()
    guest.until(lambda: off(guest, {7}))
    unit = guest.run_unit("t-app", BROKER)
    guest.sh("systemctl is-active irqbalance; numatunectl register t-app --near=lan1")
    before, daemon = guest.affinities(), guest.main_pid()
    guest.sh("dpkg -i /root/debs/numatune*")
    assert guest.main_pid() != daemon and guest.affinities() == before
    assert guest.runs_on(unit, NODE[1]) and guest.service("t-app")["state"] == "aligned"
    guest.write("/etc/default/irqbalance", 'IRQBALANCE_ARGS=""\n')


def test_cri_o_and_a_hundred_restarts(guest):
    for restart in range(100):
        banned, before = {4 + restart % 4} if restart % 5 else set(), guest.irqs("lan0")
        guest.write("/proc/irq/default_smp_affinity", cpu_mask(ALL - banned, 8)[-2:])
        guest.write(SYSCONFIG, f'IRQBALANCE_BANNED_CPUS="{cpu_mask(banned, 64)}"\n')
        guest.sh("systemctl restart irqbalance")
        assert off(guest, banned) and guest.irqs("lan0") == before, restart

    guest.write("/proc/irq/default_smp_affinity", "ff")
    guest.sh("env -i IRQBALANCE_BANNED_CPUS=00000000,00000022 /usr/sbin/irqbalance --oneshot")
    assert off(guest, {1, 5})
    guest.sh("systemctl restart numad-tune")
    assert off(guest, {1, 5})
    guest.write(SYSCONFIG, "")
    guest.sh("systemctl restart irqbalance")
    assert {5} in guest.irqs("lan1").values()


def test_perftune_and_vendor_scripts(guest):
    queues = guest.receive_irqs("lan1")
    guest.sh("ps -C irqbalance; test -e /lib/systemd/system/irqbalance.service")
    guest.write("/etc/default/irqbalance", f'IRQBALANCE_ARGS="{"".join(f" --banirq={irq}" for irq in queues)}"\n')
    guest.sh("systemctl try-restart irqbalance")
    for irq in queues:
        guest.set_affinity(irq, "0")
    guest.sh("numatunectl reload")
    assert all(guest.irqs("lan1")[irq] == {0} for irq in queues)

    guest.write("/etc/default/irqbalance", "")
    guest.sh("systemctl stop irqbalance")
    before = guest.misplace()
    guest.sh("numatunectl reload")
    assert guest.affinities() == before
    guest.sh("systemctl start irqbalance")
    assert guest.aligned()


def test_tuned(guest):
    guest.write("/etc/tuned/quiet/tuned.conf", "[main]\n[irqbalance]\nbanned_cpus = 6-7\n")
    guest.sh("systemctl start tuned; tuned-adm profile quiet")
    guest.until(lambda: off(guest, {6, 7}))
    assert "irqbalance" in guest.sh("numatunectl explain lan1")
    guest.sh("tuned-adm off")
    guest.until(lambda: {7} in guest.irqs("lan1").values())
    guest.sh("systemctl stop tuned")


def test_irqbalance_ui(guest):
    def shows(word):
        return guest.until(lambda: word in guest.sh("tmux capture-pane -p"))

    guest.sh("tmux new-session -d -x 160 -y 100 /root/irqbalance-ui")
    shows("NUMA NODE, number 1")
    guest.sh("tmux send-keys F4")
    shows("BANNED")
    guest.sh("tmux send-keys c")
    shows("toggle ban with Enter")
    guest.sh("tmux send-keys Enter s")
    guest.until(lambda: off(guest, {0}))
    guest.sh("tmux kill-server")


def test_purging_leaves_nothing_and_irqbalance_can_come_back(guest):
    guest.sh("numatunectl revert")
    before = guest.misplace()
    guest.sh("numatunectl resume; systemctl enable numad-tune; dpkg --purge numatune-irqbalance")
    assert guest.report()["mode"] == "act" and guest.aligned()
    guest.sh("dpkg --purge numatune")
    assert guest.affinities() == before and guest.runs_on("t-app.service", ALL)
    assert guest.sh("find /etc /run /usr/bin /usr/sbin /usr/share /usr/lib/systemd /var/lib "
                    "-name '*numatune*' -o -name '*numad-tune*' | grep -v /run/log || true") == ""
    guest.sh("dpkg -i --force-confold /root/debs/irqbalance_*; systemctl enable --now irqbalance; systemctl is-active irqbalance")
