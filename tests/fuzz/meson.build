# Only the build that the script beside this file makes can link them. Others compile them, so that they do not rot.
foreach name, needs : {'framed': [framed, proto], 'line': [common], 'mqtt': [proto], 'protobuf': [formats], 'sql': [sql, go_template]}
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable(name + '_fuzz', name + '_fuzz.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
  else
    static_library(name + '_fuzz', name + '_fuzz.c', dependencies: needs)
  endif
endforeach
