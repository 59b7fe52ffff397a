# Alert rules for Prometheus. Name this file under rule_files, and Weir's scrape job "weir".
groups:
  - name: weir
    rules:
      - alert: WeirUnreachable
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Weir's API on {{ $labels.instance }} does not answer, or refuses the key."
      - alert: WeirDaemonDown
        expr: weir_daemon_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} is not running."
      - alert: WeirAlarm
        expr: weir_alarm
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is active; GET /api/v5/alarms has the reason."
      - alert: WeirDiskFilling
        expr: weir_disk_used_bytes / weir_disk_allowed_bytes > 0.6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} has used {{ $value | humanizePercentage }} of its share of the disk."
      - alert: WeirRulesBehind
        expr: weir_feed_backlog_age_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The rules are {{ $value | humanizeDuration }} behind the broker."
      - alert: WeirActionBehind
        expr: weir_action_backlog_age_seconds > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A row for {{ $labels.action }} has waited {{ $value | humanizeDuration }}."
      - alert: WeirDeadLetters
        expr: delta(weir_dead_letters[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Rows have become dead letters; GET /api/v5/dead_letters has the reasons."
      - alert: WeirSlowDisk
        expr: histogram_quantile(0.9, rate(weir_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in ten of {{ $labels.daemon }}'s commits takes over half a second."
