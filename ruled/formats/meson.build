formats_libraries = [common, dependency('libzstd'), dependency('zlib')]

formats = declare_dependency(
  dependencies: formats_libraries,
  link_with: static_library('formats',
    files(
      'compression.c',
      'delimited.c',
      'format.c',
    ),
    c_args: '-Wno-unused-parameter', # rows of a table share one signature
    implicit_include_directories: false,
    dependencies: formats_libraries,
  ),
)
