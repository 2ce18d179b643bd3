/* SPDX-License-Identifier: MIT */
#include "plan/steering.h"
#include "plan/cpus.h"

/* The size that the kernel's scaling.rst suggests for a moderately loaded server. */
#define SOCKET_FLOWS 32768U

typedef struct Steerer {
        const World *world;
        const Topology *topology;
        Plan *plan;
        DevicePlan *device;
        const Link *link;
        int first_queue; /* the device's number for the link's queue 0 */
} Steerer;

static int add_knob(Plan *plan, Knob knob, const char *value) {
        return vector_append(&plan->knobs, knob) ?: replace_string(&plan->knobs.items[plan->knobs.n - 1].value, value);
}

/* The link's queue that the interrupt serves, and the one CPU that it will be on; else -1. */
static int planned_queue(const Steerer *steerer, const Irq *irq, unsigned n_queues, int *ret_cpu) {
        int queue = irq->queue - steerer->first_queue;

        *ret_cpu = packed_single(plan_irq_cpus(steerer->plan, steerer->world, irq));
        return irq->role == IRQ_QUEUE && queue >= 0 && (unsigned) queue < n_queues &&
                               set_has(&steerer->topology->online, *ret_cpu)
                       ? queue
                       : -1;
}

static int steer_transmit(const Steerer *steerer) {
        const Topology *topology = steerer->topology;
        unsigned n_queues = steerer->link->n_tx;
        _cleanup_free_ int *queue_of = calloc(topology->n_cpus, sizeof(int)); /* plus one; 0 for none yet */
        _cleanup_free_ unsigned *n_cpus = calloc(n_queues, sizeof(unsigned));
        Set serving = {};

        if (!queue_of || !n_cpus)
                return -ENOMEM;

        /* A vector that completes transmissions counts for more than one that only receives. */
        for (int receivers = false; receivers <= true; receivers++)
                FOREACH(irq, steerer->device->device->irqs) {
                        int cpu, queue = planned_queue(steerer, *irq, n_queues, &cpu);

                        if (queue >= 0 && !queue_of[cpu] && ((*irq)->direction == DIRECTION_RX) == receivers) {
                                queue_of[cpu] = queue + 1;
                                n_cpus[queue]++;
                                set_add(&serving, cpu);
                        }
                }

        /* The others share a sibling's queue, or else take the one with the fewest CPUs. */
        SET_FOREACH(cpu, &topology->online) {
                int sibling = topology->cpus[cpu].sibling;
                unsigned queue = 0;

                if (queue_of[cpu])
                        continue;
                for (unsigned other = 1; other < n_queues; other++)
                        if (n_cpus[other] < n_cpus[queue])
                                queue = other;
                if (set_has(&serving, sibling) && n_cpus[queue] > 0)
                        queue = queue_of[sibling] - 1;
                queue_of[cpu] = (int) queue + 1;
                n_cpus[queue]++;
        }

        for (int queue = 0; queue < (int) n_queues; queue++) {
                Set cpus = {};

                SET_FOREACH(cpu, &topology->online)
                        if (queue_of[cpu] == queue + 1)
                                set_add(&cpus, cpu);
                if (add_knob(steerer->plan, (Knob){ KNOB_XPS, steerer->link->index, queue }, SET_LIST(cpus)) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int steer_receive(const Steerer *steerer, bool only_if_few_queues) {
        const Topology *topology = steerer->topology;
        const Isolation *isolation = &steerer->world->host.isolation;
        const Choice *choice = &steerer->device->choice;
        unsigned n_queues = steerer->link->n_rx, flows = 1;
        Set local = topology_cpus_of_nodes(topology, topology_nodes_of_cpus(topology, unpack(choice->cpus))),
            serving = {}, cpus;
        char number[16];
        int r = 0;

        local = set_and(local, cpus_usable(steerer->world, steerer->plan, true, &(Choice){ .owner = choice->owner }));
        /* The kernel would strip these from the mask. */
        local = set_minus(local, set_or(isolation->unscheduled, isolation->nohz_full));
        if (set_empty(local)) {
                steerer->device->steering = "RPS is left alone: its node has no usable CPU";
                return 0;
        }
        if (n_queues == 0 || (only_if_few_queues && (int) n_queues >= topology_count_cores(topology, local)))
                return 0;

        FOREACH(irq, steerer->device->device->irqs) {
                int cpu;

                if (planned_queue(steerer, *irq, UINT_MAX, &cpu) >= 0)
                        set_add(&serving, cpu);
        }
        cpus = set_minus(local, topology_cores_of(topology, serving));
        if (set_empty(cpus))
                cpus = set_minus(local, serving);
        if (set_empty(cpus))
                cpus = local;

        while (flows * n_queues < SOCKET_FLOWS)
                flows *= 2;
        FORMAT(number, "%u", flows);
        for (int queue = 0; queue < (int) n_queues; queue++) {
                r = r ?: add_knob(steerer->plan, (Knob){ KNOB_RPS, steerer->link->index, queue }, SET_LIST(cpus));
                r = r ?: add_knob(steerer->plan, (Knob){ KNOB_QUEUE_FLOWS, steerer->link->index, queue }, number);
        }
        return r;
}

static int steer_threads(const Steerer *steerer, const LinkSteering *steering) {
        FOREACH(thread, steering->threads) {
                Set cpus = unpack(steerer->device->choice.cpus);

                FOREACH(irq, steerer->device->device->irqs) {
                        int cpu, queue = planned_queue(steerer, *irq, UINT_MAX, &cpu);

                        if (queue >= 0 && queue == thread->queue && (*irq)->direction != DIRECTION_TX)
                                cpus = set_of(cpu);
                }
                if (add_knob(steerer->plan,
                             (Knob){ KNOB_NAPI_THREAD, steerer->link->index, thread->pid, thread->start },
                             SET_LIST(cpus)) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int steer_link(const Steerer *steerer, const Settings *settings, const LinkSteering *steering) {
        int r = steer_threads(steerer, steering);

        if (settings->xps && steering->traffic_classes)
                steerer->device->steering =
                        "XPS is left alone: the interface has traffic classes, each with a map of its own";
        else if (settings->xps && steerer->link->n_tx > 1)
                r = r ?: steer_transmit(steerer);
        if (settings->rps != RPS_NO)
                r = r ?: steer_receive(steerer, settings->rps == RPS_AUTO);
        return r;
}

int plan_steering(const World *world, Plan *plan) {
        bool flows = false;
        char number[16];
        int r = 0;

        FOREACH(device, plan->devices) {
                const DeviceMatch *match = world_match(world, device->device);
                Steerer steerer = { world, &world->host.topology, plan, device };

                for (size_t i = 0; i < device->device->links.n && device->choice.cpus; i++) {
                        const LinkSteering *steering;

                        steerer.link = device->device->links.items[i];
                        steering = host_link_steering(&world->host, steerer.link);
                        if (steering && settings_rule(&match->settings) && !match->settings.ignore)
                                r = r ?: steer_link(&steerer, &match->settings, steering);
                        steerer.first_queue += (int) MAX(steerer.link->n_rx, steerer.link->n_tx);
                }
        }

        FOREACH(knob, plan->knobs)
                flows |= knob->kind == KNOB_QUEUE_FLOWS;
        if (flows)
                r = r ?: add_knob(plan, (Knob){ KNOB_SOCKET_FLOWS }, FORMAT(number, "%u", SOCKET_FLOWS));
        vector_sort(&plan->knobs, knob_compare);
        return r;
}
