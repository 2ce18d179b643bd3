executable('numatunectl',
           ['control.c', 'explain.c', 'lists.c', 'main.c', 'metrics.c', 'output.c', 'prepare.c', 'run.c',
            'snapshot.c', 'snapshot-facts.c', 'source.c', 'status.c', 'suggest.c', 'top.c', 'topology.c',
            'verify.c'],
           dependencies: [layer['report'], dependency('smartcols'), dependency('ncursesw'), dependency('libarchive')],
           install: true)

install_data('completion/numatunectl.bash', rename: 'numatunectl',
             install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/_numatunectl', install_dir: get_option('datadir') / get_option('zshdir'))

subdir('irqbalance')
