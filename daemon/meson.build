configure_file(output: 'version.h',
               configuration: {'NUMATUNE_VERSION': '"@0@"'.format(meson.project_version())})

# Each layer links only to those above it: [name, its own libraries, sources].
layers = [
        ['base', [libsystemd, json_c],
         ['affinity.c', 'document.c', 'log.c', 'root.c', 'set.c', 'text.c', 'vector.c']],
        ['rules', [inih],
         ['builder.c', 'id-list.c', 'key.c', 'mistakes.c', 'options.c', 'parser.c', 'rule.c', 'rules.c',
          'selector.c', 'settings.c', 'textfile.c', 'value.c', 'write-monitor.c']],
        ['host', [hwloc, libnl],
         ['host.c', 'interrupts.c', 'inventory.c', 'isolation.c', 'load.c', 'memory.c', 'netdev.c',
          'processes.c', 'queues.c', 'route.c', 'sockets.c', 'stack.c', 'steering.c',
          'selectors.c', 'target.c', 'topology.c', 'units.c']],
        ['irqbalance', [],
         ['files.c', 'flags.c', 'request.c', 'script.c', 'settings.c', 'variables.c']],
        ['state', [],
         ['history.c', 'instance.c', 'members.c', 'records.c', 'roster.c', 'state.c', 'state-file.c', 'world.c']],
        ['plan', [cc.find_library('m')],
         ['balance.c', 'cpus.c', 'dropins.c', 'explain.c', 'guards.c', 'irqs.c', 'plan.c', 'services.c',
          'spread.c', 'steering.c']],
        ['report', [],
         ['audit.c', 'devices.c', 'machine.c', 'report.c', 'services.c']],
        ['apply', [],
         ['apply.c', 'dropins.c', 'irqs.c', 'pages.c', 'steering.c', 'systemd.c', 'threads.c']],
        ['watch', [],
         ['files.c', 'network.c', 'processes.c', 'resume.c', 'uevents.c', 'units.c', 'watch.c']],
        ['bus', [],
         ['bus.c', 'manager.c', 'objects.c', 'polkit.c']],
]

layer = {}
above = declare_dependency(include_directories: include_directories('.'))
foreach entry: layers
        sources = []
        foreach source: entry[2]
                sources += entry[0] / source
        endforeach
        archive = static_library(entry[0], sources, dependencies: [above, entry[1]])
        above = declare_dependency(link_with: archive, dependencies: [above, entry[1]])
        layer += {entry[0]: above}
endforeach

manager_dependencies = [layer['bus'], dependency('threads')]
manager = declare_dependency(
        link_with: static_library('manager',
                                  ['commands.c', 'inspect.c', 'manager.c', 'migration.c', 'reconcile.c',
                                   'scripts.c', 'worker.c'],
                                  dependencies: manager_dependencies),
        dependencies: manager_dependencies)

executable('numad-tune', 'main.c', dependencies: manager, install: true, install_dir: get_option('sbindir'))
