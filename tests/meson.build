subdir('unit')
subdir('bench')
subdir('system')
