# Prometheus alert rules for the metrics that numatune-metrics.timer writes.
groups:
  - name: numatune
    rules:
      - alert: NumatuneNotActing
        expr: numatune_mode{mode=~"stopped|paused|halted"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "numad-tune is {{ $labels.mode }} on {{ $labels.instance }}; see numatunectl status."
      - alert: NumatuneMetricsStale
        expr: time() - numatune_report_timestamp_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "numatune's metrics on {{ $labels.instance }} are old; see numatune-metrics.service."
      - alert: NumatuneBadRules
        expr: numatune_rule_mistakes > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The rules on {{ $labels.instance }} have a mistake; see numatunectl check."
      - alert: NumatuneRemoteInterrupts
        expr: numatune_device_remote_interrupts > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has remote interrupts; see numatunectl explain."
      - alert: NumatuneContestedInterrupts
        expr: numatune_contested_interrupts > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Something on {{ $labels.instance }} keeps moving interrupts; see numatunectl verify."
      - alert: NumatuneServiceOffNode
        expr: numatune_service_threads_off_node > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.instance }} runs outside its CPUs; see numatunectl explain."
