units = get_option('prefix') / 'lib/systemd/system'

foreach daemon : ['mqttd', 'ruled', 'apid', 'sinkd@']
  configure_file(
    input: 'weir-' + daemon + '.service.in',
    output: 'weir-' + daemon + '.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: units,
  )
endforeach
install_data('weir.target', 'weir-mqttd.socket', install_dir: units)
install_subdir('weir-.service.d', install_dir: units)
install_data('sysusers.conf', rename: 'weir.conf', install_dir: 'lib/sysusers.d')
install_data('weir-alerts.yml')

# An upgrade must leave the operator's file alone.
meson.add_install_script('sh', '-c', 'to=$DESTDIR/etc/weir/weir.toml; [ -e "$to" ] || install -D -m 644 "$0" "$to"',
  files('weir.toml'))
