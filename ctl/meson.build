executable('numatunectl',
           ['audit.c', 'client.c', 'control.c', 'explain.c', 'format.c', 'json-output.c', 'lists.c', 'main.c',
            'metrics.c', 'monitor.c', 'offline.c', 'output.c', 'run.c', 'screen.c', 'snapshot.c',
            'history.c', 'journal.c', 'subjects.c', 'timestamp.c', 'check.c', 'check-strict.c', 'cpu-threads.c', 'cpu-users.c', 'explain-cpu.c', 'plan.c', 'plan-changes.c',
            'snapshot-facts.c', 'snapshot-workloads.c', 'source.c', 'status.c', 'suggest.c', 'table.c', 'top.c', 'topology.c', 'verify.c'],
           dependencies: [layer['status'], dependency('smartcols'), dependency('ncursesw'), dependency('libarchive')],
           install: true)

install_data('completion/numatunectl.bash', rename: 'numatunectl',
             install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/_numatunectl', install_dir: get_option('datadir') / get_option('zshdir'))

subdir('irqbalance')
