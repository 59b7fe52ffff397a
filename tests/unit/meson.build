check = dependency('check')
source_root = declare_dependency(compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()))

# One program a file, NAME_test.c, with what it links.
unit_tests = {
  'record': [proto],
  'store': [common],
  'redactor': [common, declare_dependency(sources: files('../../sinkd/redactor.c'))],
  'sql': sql,
  'sql_bounds': sql,
  'sql_model': sql,
  'sql_numbers': sql,
  'sql_windows': sql,
  'sql_stream_cases': [sql, source_root],
  'sql_functions': [sql, source_root],
  'sql_stream_functions': sql,
  'formats': formats,
  'lua': sql,
  'protobuf': sql,
  'cron': common,
  'encode': common,
  'fields': common,
  'go_template': go_template,
  'line_protocol': common,
  'map': common,
  'mqtt_codec': proto,
  'mqttd_schedule': [common, declare_dependency(sources: files('../../mqttd/schedule.c'))],
  'network': common,
  'pace': [common, declare_dependency(sources: files('../../ruled/outbox/pace.c'))],
  'packed': common,
  'template': common,
  'trie': common,
  'url': [proto],
}

foreach name, needs : unit_tests
  test(name, executable(name + '_test', name + '_test.c', dependencies: [check, needs]), timeout: 300)
endforeach
