executable(
  'weir-load',
  files(
    'load/base.c',
    'load/connection.c',
    'load/histogram.c',
    'load/http.c',
    'load/ledger.c',
    'load/main.c',
    'load/mqtt.c',
    'load/plan.c',
    'load/reading.c',
    'load/tls.c',
    'load/traffic.c',
  ),
  dependencies: dependency('openssl'),
)
