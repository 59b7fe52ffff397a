# Only the fuzzing build has these; see the script beside this file.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('mqtt_fuzz', 'mqtt_fuzz.c', dependencies: proto, link_args: '-fsanitize=fuzzer')
  executable('protobuf_fuzz', 'protobuf_fuzz.c', dependencies: formats, link_args: '-fsanitize=fuzzer')
  executable('sql_fuzz', 'sql_fuzz.c', dependencies: [sql, go_template], link_args: '-fsanitize=fuzzer')
else
  # So that the linter knows how they compile.
  static_library('fuzz_targets', 'mqtt_fuzz.c', 'protobuf_fuzz.c', 'sql_fuzz.c', dependencies: sql, build_by_default: false)
endif
