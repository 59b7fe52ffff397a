formats_libraries = [compression, common, dependency('lua5.4'), cc.find_library('m')]

formats = declare_dependency(
  dependencies: formats_libraries,
  link_with: static_library('formats',
    files(
      'definition.c',
      'delimited.c',
      'format.c',
      'lua/cage.c',
      'lua/library.c',
      'lua/script.c',
      'protobuf/decode.c',
      'protobuf/descriptors.c',
      'protobuf/encode.c',
      'protobuf/sparkplug.c',
      'registered.c',
    ),
    c_args: '-Wno-unused-parameter', # rows of a table share one signature
    implicit_include_directories: false,
    dependencies: formats_libraries,
  ),
)
