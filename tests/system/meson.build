shared_module('disk_shim', 'support/disk_shim.c', name_prefix: '')
