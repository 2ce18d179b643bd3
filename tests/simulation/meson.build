test('simulation',
     executable('simulation', 'driver.c', 'history.c', 'machine.c', 'main.c', 'model.c', 'oracle.c', 'rulebook.c',
                dependencies: manager, link_args: '-Wl,--wrap=pthread_create'),
     timeout: 600)
