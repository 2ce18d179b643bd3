units = ['numad-tune.service', 'numatune-metrics.service']
if get_option('irqbalance')
        units += 'irqbalance.service'
        install_data('60-numatune-client.conf', install_dir: unitdir / 'irqbalance.service.d')
endif
foreach unit: units
        configure_file(input: unit + '.in', output: unit, configuration: paths, install_dir: unitdir)
endforeach

install_data('numatune-metrics.timer', install_dir: unitdir)
install_data('50-numatune.conf', install_dir: unitdir / 'irqbalance.service.d')
install_data('org.numatune.Manager1.conf', install_dir: system_datadir / 'dbus-1/system.d')
install_data('org.numatune.policy', install_dir: system_datadir / 'polkit-1/actions')
