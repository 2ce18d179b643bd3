irqbalance_protocol = files('protocol.c')

executable('irqbalance', ['daemon.c', 'main.c', 'server.c', irqbalance_protocol],
           dependencies: layer['status'],
           install: get_option('irqbalance'), install_dir: get_option('sbindir'))
