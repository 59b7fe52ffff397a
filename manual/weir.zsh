#compdef weir
# Written by scripts/document-commands, from weir --help.
local flags='--help --version' types=''
case $words[2] in
    run) flags='--config --check-config --apply --help' types='' ;;
    status) flags='--json --config --url --key-file --ca-file --help' types='' ;;
    health) flags='--config --url --key-file --ca-file --help' types='' ;;
    top) flags='--count --json --seconds --config --url --key-file --ca-file --help' types='' ;;
    doctor) flags='--json --config --url --key-file --ca-file --help' types='' ;;
    list) flags='--count --json --tenant --config --url --key-file --ca-file --help' types='rules stream-rules connectors actions sources v1-connectors streams tables stream-connections schemas formats functions flows connections webhook-endpoints users access-rules keys tenants dead-letters clients subscriptions retained workers alarms' ;;
    show) flags='--json --tenant --config --url --key-file --ca-file --help' types='rule stream-rule connector action source v1-connector stream table stream-connection schema format function flow connection webhook-endpoint user access-rule key tenant dead-letter client subscription retained worker alarm' ;;
    create) flags='--confirm --json --tenant --config --url --key-file --ca-file --help' types='rule stream-rule connector action source v1-connector stream table stream-connection schema format function flow connection webhook-endpoint user access-rule key tenant' ;;
    edit) flags='--confirm --json --tenant --config --url --key-file --ca-file --help' types='rule stream-rule connector action source stream table stream-connection schema format function flow connection webhook-endpoint user access-rule key tenant' ;;
    delete) flags='--all --json --tenant --config --url --key-file --ca-file --help' types='rule stream-rule connector action source v1-connector stream table stream-connection schema format function flow connection webhook-endpoint user access-rule key tenant dead-letter client retained' ;;
    test) flags='--dialect --json --payload --seconds --sql --topic --config --url --key-file --ca-file --help' types='' ;;
    tail) flags='--count --dialect --json --seconds --sql --config --url --key-file --ca-file --help' types='' ;;
    replay) flags='--all --json --config --url --key-file --ca-file --help' types='' ;;
    export) flags='--json --config --url --key-file --ca-file --help' types='' ;;
    apply) flags='--dry-run --json --prune --config --url --key-file --ca-file --help' types='' ;;
    import) flags='--format --output --dry-run --config --url --key-file --ca-file --help' types='' ;;
    backup) flags='--json --config --url --key-file --ca-file --help' types='' ;;
    restore) flags='--json --config --url --key-file --ca-file --help' types='' ;;
    settings) flags='--help' types='' ;;
    keygen) flags='--help' types='' ;;
esac
if [[ $PREFIX == -* ]]; then
    compadd -- ${=flags}
elif ((CURRENT == 2)); then
    compadd run status health top doctor list show create edit delete test tail replay export apply import backup restore settings keygen
elif ((CURRENT == 3)) && [[ -n $types ]]; then
    compadd ${=types}
else
    _files
fi
