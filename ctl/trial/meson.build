# These need neither a daemon nor a terminal, so the unit tests link to them too.
trial_parts = declare_dependency(
        link_with: static_library('trial-parts', ['command.c', 'effort.c', 'figure.c', 'rule-text.c', 'statistics.c'],
                                  dependencies: layer['plan']),
        include_directories: include_directories('..'),
        dependencies: layer['plan'])

trial_sources = files('report.c', 'session.c', 'trial.c')
