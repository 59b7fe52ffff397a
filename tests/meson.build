subdir('unit')
subdir('bench')
subdir('system')
subdir('fuzz')
