go_template = declare_dependency(
  dependencies: common,
  link_with: static_library('go_template',
    files('go/parse.c', 'go/render.c', 'go/text.c', 'go/values.c'),
    implicit_include_directories: false,
    dependencies: common,
  ),
)
