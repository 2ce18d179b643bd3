"""plan: what would happen to services, and --with. Each plan is held against what the daemon then does."""

import shutil

import pytest

from support.common import cpu_list

RULES, FOLDER = "etc/numatune.conf", "etc/numatune.conf.d"


def text_of(programs, host, *words, status=0):
    done = programs.run(programs.ctl, "--root", host.root, "plan", *words, status=status)
    return done.stdout + done.stderr


def changes(entries):
    return [(entry["title"], entry["threads"], entry["from"], entry["to"]) for entry in entries]


def draft(scratch, name, text):
    (scratch / "drafts" / name).parent.mkdir(parents=True, exist_ok=True)
    (scratch / "drafts" / name).write_text(text)
    return scratch / "drafts" / name


def test_a_service_that_would_move_leads_the_headline(programs, host, place):
    web = host.add_process("nginx", "/system.slice/nginx.service", threads=["worker"])
    host.add_process("db", "/system.slice/db.service", allowed="0-3")
    place("[device eth0]\nignore = yes")
    movable = len(host.devices["eth1"]) + 1
    assert text_of(programs, host).startswith(f"0 of {movable} movable interrupts would move.\n")

    host.write(f"{FOLDER}/web.conf", "[service nginx]\nnear = eth1\n[service db]\nnear = eth0\n[service idle]\noptional = yes")
    lines = text_of(programs, host).splitlines()
    assert lines[0] == f"1 of 2 services and 0 of {movable} movable interrupts would move."
    assert lines[3].split()[:6] == ["nginx", "2", "0-7", "4-7", "near", "eth1,"]
    plan = programs.look(host.root, "plan")
    assert changes(plan["service_moves"]) == [("nginx", 2, "0-7", "4-7")] and plan["service_releases"] == []
    assert (plan["headline"], plan["movable_irqs"], plan["irqs_to_move"]) == (lines[0], movable, 0)

    assert host.processes.affinity(web) == "0-7"
    programs.oneshot(host.root)
    assert host.processes.affinity(web) == "4-7" and programs.look(host.root, "plan")["service_moves"] == []


@pytest.mark.parametrize("rules, title, why", [("", "nginx.service", "no rule matches it any more"),
                                               ("[service nginx]\nignore = yes", "nginx", "ignored by its rule")])
def test_what_would_be_released(programs, host, scratch, rules, title, why):
    web = host.add_process("nginx", "/system.slice/nginx.service", threads=["worker"])
    host.write("lib/systemd/system/nginx.service", "[Service]")
    host.write("sys/class/net/eth1/queues/tx-0/xps_cpus", "00")
    host.write(RULES, "[service nginx]\nnear = eth1\npreferred = 1\n[device eth1]\nxps = yes")
    programs.start(host.root)
    host.processes.wait_until_on("4-7", web)
    path = draft(scratch, "numatune.conf", rules)

    plan = programs.ask("plan", "--with", path)
    assert changes(plan["service_releases"]) == [(title, 2, "4-7", "0-7")] and why in plan["service_releases"][0]["reason"]
    assert plan["drop_in_removals"] == ["nginx.service"] and plan["steering_to_restore"] > 0
    text = programs.run(programs.ctl, "plan", "--with", path).stdout
    assert text.startswith("1 service would be released; 0 of ") and "RELEASED" in text and "lose numatune's drop-in" in text
    assert host.processes.affinity(web) == "4-7"

    shutil.copy(path, host.root / RULES)
    programs.ask("reload")
    assert host.processes.affinity(web) == "0-7" and not list(host.root.glob("run/systemd/system/*/*numatune*"))


@pytest.mark.parametrize("name, place_, how, cpu, banned", [
    ("10.conf", f"{FOLDER}/10.conf", "added as", 6, "0"), ("20.conf", f"{FOLDER}/20.conf", "in place of", 7, "0"),
    ("30.conf", f"{FOLDER}/30.conf", "added as", 7, "0"), ("numatune.conf", RULES, "in place of", 6, ""),
    ("numatune.conf.d/numatune.conf", f"{FOLDER}/numatune.conf", "added as", 7, "0")])
def test_a_draft_gets_the_plan_that_installing_it_gives(programs, host, scratch, name, place_, how, cpu, banned):
    host.write(RULES, "[daemon]\nbanned-cpus = 0\n[device eth1]\nphyscpubind = 5")
    host.write(f"{FOLDER}/20.conf", "[device eth1]\nphyscpubind = 6")
    path = draft(scratch, name, "[device eth1]\nphyscpubind = 7")
    plan = programs.look(host.root, "plan", "--with", path)
    assert f"with {path} {how} {host.root}/{place_}." in " ".join(text_of(programs, host, f"--with={path}").split())

    shutil.copy(path, host.root / place_)
    programs.oneshot(host.root)
    assert {irq["irq"]: irq["cpus"] for irq in plan["irqs"]} == {irq: cpu_list(on) for irq, on in host.affinities().items()}
    assert host.used("eth1") == {cpu} and (0 in host.used("eth0")) != bool(banned)


def test_a_draft_needs_no_folder_and_may_mend_a_mistake(programs, host, scratch):
    path = draft(scratch, "web.conf", "[device eth1]\nphyscpubind = 7")
    assert programs.look(host.root, "plan", "--with", path)["files"] == [str(path)]
    host.write(f"{FOLDER}/web.conf", "nonsense")
    text_of(programs, host, status=1)
    assert programs.look(host.root, "plan", "--with", path)["files"] == [str(path)]


@pytest.mark.parametrize("name, text, words", [
    ("web.txt", "", "does not end in .conf"), (".web.conf", "", "starts with a dot"),
    ("web.conf", None, "web.conf: cannot be read: No such file"), ("numatune.conf", None, "numatune.conf: cannot be read"),
    ("web.conf", "\n[device x]\ncores = many", "drafts/web.conf:3: cores = many")])
def test_a_draft_that_would_not_work_gets_no_plan(programs, host, scratch, name, text, words):
    path = scratch / name if text is None else draft(scratch, name, text)
    output = text_of(programs, host, "--with", path, status=1)
    assert words in output and "would move" not in output


def test_a_draft_beside_config(programs, host, scratch):
    (base := scratch / "base.conf").write_text("[device eth0]")
    extra, newer = draft(scratch, "a.conf", ""), draft(scratch, "base.conf", "")
    host.write(RULES, "nonsense")
    assert programs.look(host.root, "--config", base, "plan", "--with", extra)["files"] == [str(base), str(extra)]
    assert programs.look(host.root, "--config", base, "plan", "--with", newer)["files"] == [str(newer)]

    programs.start(host.root, "--config", str(base))
    assert programs.ask("plan", "--with", newer)["files"] == [str(newer)]
    assert f"reads only {base}" in programs.run(programs.ctl, "plan", "--with", extra, status=1).stderr
