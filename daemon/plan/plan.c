/* SPDX-License-Identifier: MIT */
#include "plan/plan.h"
#include "plan/cpus.h"
#include "plan/dropins.h"
#include "plan/irqs.h"
#include "plan/services.h"
#include "plan/steering.h"

static int add_subjects(const World *world, Plan *plan) {
        FOREACH(irq, world->host.inventory.irqs)
                if (!vector_push(&plan->irqs))
                        return -ENOMEM;

        FOREACH(device, world->host.inventory.devices) {
                DevicePlan *entry = (*device)->irqs.n > 0 ? vector_push(&plan->devices) : &(DevicePlan){};

                if (!entry)
                        return -ENOMEM;
                entry->device = *device;
                entry->node = world_match(world, *device)->node;
                FOREACH(irq, (*device)->irqs)
                        if (world_record(world, *irq)->script.has_node &&
                            !settings_has(&world_match(world, *device)->settings, KEY_NODE))
                                entry->node = world_record(world, *irq)->script.node;
        }

        FOREACH(service, world->roster.services) {
                bool running = service_is_running(service);

                FOREACH(instance, service->instances) {
                        ServicePlan *entry = vector_push(&plan->services);

                        if (!entry)
                                return -ENOMEM;
                        entry->instance = *instance;
                        entry->standby = running && (*instance)->members.n == 0;
                }
        }
        return 0;
}

int plan_make(const World *world, bool new_sample, Plan *ret) {
        _cleanup_(plan_done) Plan plan = {};
        int r = add_subjects(world, &plan) ?: plan_cpus(world, &plan) ?: plan_irqs(world, new_sample, &plan);

        r = r ?: plan_steering(world, &plan) ?: plan_services(world, &plan);
        r = r ?: plan_drop_ins(&plan, &world->roster.unpinned);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(plan);
        return 0;
}

int plan_make_revert(const World *world, Plan *ret) {
        _cleanup_(plan_done) Plan plan = {};
        int r = add_subjects(world, &plan) ?: plan_services(world, &plan);

        if (r < 0)
                return r;
        FOREACH(irq, world->host.inventory.irqs) {
                const PackedSet *original = world_record(world, irq)->original;
                IrqPlan *entry = plan_of_irq(&plan, world, irq);

                entry->reason = REASON_DEVICE;
                if (!packed_equal(original, irq->affinity) && packed_copy(&entry->move_to, original) < 0)
                        return -ENOMEM;
        }
        *ret = TAKE_STRUCT(plan);
        return 0;
}

static void choice_done(Choice *choice) {
        free(choice->region);
        free(choice->cpus);
}

void plan_done(Plan *plan) {
        FOREACH(irq, plan->irqs)
                free(irq->move_to);
        FOREACH(device, plan->devices) {
                choice_done(&device->choice);
                free(device->spill);
        }
        FOREACH(service, plan->services) {
                choice_done(&service->choice);
                vector_done(&service->warnings);
                free(service->policy_nodes);
                free(service->page_nodes);
        }
        FOREACH(reservation, plan->reservations)
                free(reservation->cpus);
        FOREACH(move, plan->thread_moves)
                free(move->cpus);
        vector_done(&plan->irqs);
        vector_done(&plan->devices);
        vector_done(&plan->services);
        vector_done(&plan->reservations);
        vector_done(&plan->thread_moves);
        vector_done(&plan->strain);
        knobs_done(&plan->knobs);
        drop_ins_done(&plan->drop_ins);
}
