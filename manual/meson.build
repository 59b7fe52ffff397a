install_man('weir.1', 'weir-daemons.1', 'weir-jq.1')
foreach daemon : ['mqttd', 'ruled', 'sinkd', 'apid']
  install_symlink(daemon + '.1', pointing_to: 'weir-daemons.1', install_dir: get_option('mandir') / 'man1')
endforeach

# Debian's zsh reads site-functions only under /usr/local.
zsh = get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('weir.zsh', rename: '_weir', install_dir: get_option('datadir') / zsh)
install_data('weir.bash', rename: 'weir', install_dir: get_option('datadir') / 'bash-completion/completions')
