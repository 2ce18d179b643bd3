"""A tree's unified cgroup hierarchy: who is in each cgroup, its cpuset and its CPU time."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from support.common import cpu_list, cpus
from support.folder import Folder


def ancestry(cgroup: str) -> list[str]:
    """From the root down to the cgroup itself."""
    return [*map(str, reversed(PurePosixPath(cgroup).parents)), cgroup]


def folder_of(cgroup: str) -> str:
    return f"sys/fs/cgroup{cgroup}".rstrip("/")


class Cgroups:
    def __init__(self, tree: Folder, online: set[int]) -> None:
        self.tree, self.online = tree, online
        self.cpusets: dict[str, set[int]] = {}
        self.usage_usec: Counter[str] = Counter()
        self.create("/")
        tree.write("sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids")

    def create(self, cgroup: str) -> None:
        for folder in map(folder_of, ancestry(cgroup)):
            if not (self.tree.root / folder).exists():
                with self.tree.creating(folder) as draft:
                    (draft.root / "cgroup.procs").touch()
                    (draft.root / "cgroup.threads").touch()
                    draft.write("cpu.stat", "usage_usec 0")

    def list_members(self, cgroup: str, pids: Iterable[int], tids: Iterable[int]) -> None:
        self.create(cgroup)
        for name, ids in [("cgroup.procs", pids), ("cgroup.threads", tids)]:
            draft = self.tree.root / folder_of(cgroup) / f"{name}.new"
            draft.write_text("".join(f"{number}\n" for number in ids))
            draft.rename(draft.with_name(name))

    def charge(self, cgroup: str, usec: int) -> None:
        for level in ancestry(cgroup):
            self.usage_usec[level] += usec
            self.tree.replace(f"{folder_of(level)}/cpu.stat", f"usage_usec {self.usage_usec[level]}")

    def cpuset_of(self, cgroup: str) -> str:
        """The nearest cgroup that has the controller's files. Those below it share its cpuset."""
        return next((level for level in reversed(ancestry(cgroup))
                     if (self.tree.root / folder_of(level) / "cpuset.cpus.effective").exists()), "/")

    def effective_cpus(self, cgroup: str) -> set[int]:
        owner = self.cpuset_of(cgroup)
        return set(self.online) if owner == "/" else cpus(self.tree.read(f"{folder_of(owner)}/cpuset.cpus.effective"))

    def set_cpuset(self, cgroup: str, wanted: set[int]) -> None:
        """A cgroup that asks for none of its parent's CPUs has them all."""
        self.create(cgroup)
        self.cpusets[cgroup] = wanted
        self.tree.replace("sys/fs/cgroup/cpuset.cpus.effective", cpu_list(self.online))
        self.tree.replace(f"{folder_of(cgroup)}/cpuset.cpus", cpu_list(wanted))
        for level, own in sorted(self.cpusets.items()):
            inherited = self.effective_cpus(ancestry(level)[-2])
            self.tree.replace(f"{folder_of(level)}/cpuset.cpus.effective", cpu_list(own & inherited or inherited))
