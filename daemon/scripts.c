/* SPDX-License-Identifier: MIT */
/* irqbalance's policy scripts: asked once about each interrupt, on a worker, with a time limit. */

#include "base/log.h"
#include "manager.h"

typedef struct Job {
        Manager *manager;
        ScriptRun run;
} Job;

static void job_free(Job *job) {
        script_run_done(&job->run);
        free(job);
}

DEFINE_CLEANUP(Job *, job_free)

static void run(void *userdata) {
        Job *job = userdata;

        script_run_execute(&job->run, &job->manager->scripts.cancelled);
}

static void finish(void *userdata) {
        _cleanup_(job_freep) Job *job = userdata;
        Manager *manager = job->manager;
        World *world = &manager->world;
        char message[1024];

        manager_schedule_pass(manager);
        if (manager->scripts.cancelled || !manager->coherent ||
            !streq_ptr(job->run.path, world->irqbalance.in_force.flags.script))
                return;
        if (job->run.complaint[0])
                manager_say_once(manager, LOG_WARNING,
                                 FORMAT(message, "The policy script %s %s.", job->run.path, job->run.complaint));

        FOREACH(question, job->run.questions) {
                const Irq *irq = inventory_irq(&world->host.inventory, question->irq);

                if (!irq || irq->generation != question->generation)
                        continue;
                if (question->verdict.node >= 0 && !topology_node(&world->host.topology, question->verdict.node))
                        question->verdict.has_node = false;
                world_record(world, irq)->script = question->verdict;
        }
        world->state.changed = true;
        manager->cause = manager->ready ? CAUSE_RULES : CAUSE_START;
        /* Those who wait for the daemon to have acted must see the pass that follows from this. */
        (void) reconcile(manager);
}

int scripts_ask(Manager *manager) {
        _cleanup_(job_freep) Job *job = NULL;
        const World *world = &manager->world;
        int r;

        if (!world->irqbalance.in_force.flags.script || manager->scripts.job)
                return 0;
        job = calloc(1, sizeof(Job));
        if (!job || replace_string(&job->run.path, world->irqbalance.in_force.flags.script) < 0)
                return -ENOMEM;
        job->manager = manager;

        FOREACH(irq, world->host.inventory.irqs) {
                const IrqRecord *record = world_record(world, irq);

                if (!record->script.asked && record_mobility(record, irq) == MOBILITY_MOVABLE &&
                    script_run_add(&job->run, irq) < 0)
                        return -ENOMEM;
        }
        if (job->run.questions.n == 0)
                return 0;
        r = worker_start(&manager->scripts, manager->event, run, finish, job);
        if (r >= 0)
                job = NULL;
        return r;
}
