project('weir', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: [
    'buildtype=debugoptimized', 'c_std=gnu17', 'cpp_std=gnu++17', 'warning_level=2', 'werror=true',
    'b_asneeded=true', 'b_pie=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wno-missing-field-initializers', '-fno-semantic-interposition',
  language: ['c', 'cpp'])
add_project_arguments('-Wmissing-prototypes', '-Wvla', language: 'c')
add_project_link_arguments(cc.get_supported_link_arguments(
  '-mmemset-strategy=libcall:-1:noalign', # GCC's own `rep stos` takes longer to start than memset() takes in all
  '-Wl,-z,pack-relative-relocs', # the tables' relocations would stay in memory, 24 bytes each
), language: ['c', 'cpp'])
root = include_directories('.')

subdir('common')
subdir('proto')
subdir('mqttd')
subdir('ruled')
subdir('sinkd')
subdir('apid')
subdir('ctl')
subdir('manual')
subdir('systemd')
if get_option('tests')
  subdir('tests')
endif
