executable('weir',
  files(
    'child.c',
    'keygen.c',
    'main.c',
    'run.c',
    'settings.c',
    'supervisor.c',
  ),
  dependencies: common,
  install: true,
)
