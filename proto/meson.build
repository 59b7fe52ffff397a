proto_libraries = [common, dependency('libzmq'), dependency('msgpack')]

proto = declare_dependency(
  dependencies: proto_libraries,
  link_with: static_library('proto',
    files(
      'call.c',
      'catalog.c',
      'curve.c',
      'kind.c',
      'kinds/console.c',
      'kinds/http.c',
      'kinds/redis.c',
      'kinds/ssl.c',
      'kinds/url.c',
      'link.c',
      'message.c',
      'mqtt/codes.c',
      'mqtt/decode.c',
      'mqtt/encode.c',
      'mqtt/property.c',
      'properties.c',
      'record.c',
      'resource_opts.c',
    ),
    implicit_include_directories: false,
    dependencies: proto_libraries,
  ),
)
