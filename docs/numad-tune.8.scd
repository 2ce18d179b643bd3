numad-tune(8)

# NAME

numad-tune - keep interrupts and services on their device's NUMA node

# SYNOPSIS

*numad-tune* [--config _FILE_] [--root _DIR_] [--oneshot] [--dry-run] [--revert]

# DESCRIPTION

numad-tune puts every movable interrupt on its device's NUMA node, and keeps it
there through hot-plug, driver resets, channel changes, CPU hotplug and resume.
With rules (*numatune.conf*(5)) it also places services and steers queues. Start
it with *systemctl enable --now numad-tune*, and look at it with *numatunectl*(1).

When it starts acting, it stops irqbalance.service and keeps it from starting.
It honours irqbalance's bans; see *irqbalance*(1). Only one instance acts on a
host at a time.

Stopping the daemon leaves placements as they are. It does remove the drop-ins
that it wrote, unless it is being restarted, because nobody would keep them
current.

# OPTIONS

*--config* _FILE_
	Read this file alone, at the path given.

*--root* _DIR_
	Take _DIR_/proc, sys, etc and run for the host's. Threads and pages move in
	those files. Nothing outside _DIR_ and no real process is changed, and no bus is
	joined unless DBUS_SYSTEM_BUS_ADDRESS names one. A policy script that the
	tree's irqbalance settings name is run, so read somebody else's tree with
	*numatunectl* instead.

*--oneshot*
	Place once, and exit. No pages are moved and, except in a tree, no drop-ins
	are written.

*--dry-run*
	The same as *mode = watch*.

*--revert*
	Restore all originals, and exit. The daemon must be stopped; while it runs,
	use *numatunectl revert*.

# HOW INTERRUPTS ARE PLACED

A device's CPUs are those that its rule gives, else the usable CPUs of its node.
Where there are none, or they run out of vectors (192 each), the rest of the
socket follows, then the nearest node. A device on no known node may use every
usable CPU.

Each queue gets one CPU, for its receive and transmit vectors together: separate
cores first, SMT siblings after. Other interrupts only have to be inside the
device's CPUs. Whatever is already well placed stays.

Left alone are interrupts that the kernel manages, per-CPU interrupts, ignored
devices, and vfio and uio devices that no rule names. The acting daemon asks the
kernel which are managed. Without that answer, the queues of storage drivers are
taken to be.

Busy interrupts that share a core are parted once that has lasted for three
intervals and the gain is clear. Each moves once for a change of load. When all
usable CPUs of a node spend over 85% of their time on interrupts for three
intervals, queues spill to the nearest node. They return when the node could
carry them at under 60%. A device that has to spill again within 360 intervals of
its return waits twice as long for the next, up to 384 intervals.

Somebody else's write to an interrupt's affinity is noticed at once, for up to
4096 interrupts. A driver's change, or a write through another mount of _/proc_,
is found by a sweep: each interval checks 64 of the interrupts that fire, and all
others come up within 64 intervals. After three corrections in a row an interrupt
is _contested_, and the wait before the next doubles each time, up to an hour.

# HOW THREADS ARE FOLLOWED

New processes and threads are heard of as they are born, and inherit their
parent's original along with its CPUs. A thread that sets its own CPUs raises no
event. Each interval checks 256 threads for that, and each is checked just before
it is moved.

If events were lost, or the daemon was not running, a thread gets the original of
those that can have created it. Where they differ, it gets the widest, and a
revert names it and fails. Some things leave no trace, so a revert cannot name them:

- A thread that pins itself to exactly the CPUs that numatune gave it is taken to
  have kept those.
- Where a cpuset hides some of the CPUs that a thread has asked for, its original
  is the part that shows.
- An orphan that is born unheard, and is then moved into another service, keeps
  numatune's CPUs.
- If tuned isolates CPUs after a thread was placed on others, the thread's original
  still has them.
- Without process events, as in a container, a process whose PID was in use at the
  last interval may be missed.

A memory policy that a rule once gave is known as ours only until the daemon
restarts, or the rule is renamed or removed. After that, it counts as the program's,
and its pages stay. A policy that a single thread has set is not seen if the lowest
mapping of its process is no file of at most 256 MiB, as with a JVM's heap there.

# SIGNALS

SIGHUP reloads the rules. *systemctl reload numad-tune* does so too, and fails if
they have a mistake. SIGTERM and SIGINT stop the daemon.

# LOG

One line tells of each decision about a device or a service. In the journal it has
MESSAGE_ID=5c1f3a0e9b7d4e2a8f6b0d4c7e19a352 and the fields NUMATUNE_DEVICE or
NUMATUNE_SERVICE, NUMATUNE_CAUSE, NUMATUNE_CPUS and NUMATUNE_MOVES. Setting
NUMATUNE_DEBUG in the environment adds debug messages.

# FILES

_/etc/numatune.conf_, _/etc/numatune.conf.d/\*.conf_
	The rules.

_/etc/default/irqbalance_, _/etc/sysconfig/irqbalance_
	irqbalance's bans and flags. They are followed as they change.

_/run/numatune/_
	The originals, the registrations and the lock.

_/var/lib/numatune/reverted.json_
	What has been reverted with *--persist*.

_/run/systemd/system/UNIT.d/~numatune.conf_
	A unit's memory policy and CPUs, for its next start. The name sorts last. One
	under the earlier name, _00-numatune.conf_, is replaced.

# EXIT STATUS

0 on success, 1 on failure, 2 for wrong usage. With *--oneshot*, a mistake in the
rules or a refused write is a failure. With *--revert*, so is anything that could
not be restored exactly.

# SEE ALSO

*numatunectl*(1), *numatune.conf*(5), *org.numatune.Manager1*(5)
