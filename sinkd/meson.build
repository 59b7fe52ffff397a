driver_dir = get_option('libdir') / 'weir/drivers'

# Drivers call back into the executable, so it holds and exports all of common/ and proto/.
sinkd = executable('sinkd',
  files(
    'batch.c',
    'blocking.c',
    'confine.c',
    'guard.c',
    'lease.c',
    'lookup.c',
    'main.c',
    'module.c',
    'pem_file.c',
    'probe.c',
    'redactor.c',
    'resolve.c',
    'sink.c',
    'sources.c',
    'stream.c',
    'target.c',
  ),
  c_args: '-DWEIR_DRIVER_DIR="@0@"'.format(get_option('prefix') / driver_dir),
  implicit_include_directories: false,
  dependencies: [proto.as_link_whole(), common.as_link_whole()],
  export_dynamic: true,
  install: true,
)

subdir('drivers')
