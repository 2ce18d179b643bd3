# Prometheus alert rules for the metrics that numatune-metrics.timer writes.
groups:
  - name: numatune
    rules:
      - alert: NumatuneNotActing
        expr: numatune_mode{mode=~"stopped|paused|halted"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "numad-tune is {{ $labels.mode }} on {{ $labels.instance }}."
          description: "Run 'numatunectl resume' if it is paused, or start numad-tune (stopped) or irqbalance (halted)."
      - alert: NumatuneMetricsStale
        expr: time() - numatune_report_timestamp_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "numatune's metrics on {{ $labels.instance }} are old."
          description: "Start numatune-metrics.timer, and make sure that its service can write to its folder."
      - alert: NumatuneBadRules
        expr: numatune_rule_mistakes > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The rules on {{ $labels.instance }} have a mistake."
          description: "Correct the line that 'numatunectl check' names, and run 'numatunectl reload'."
      - alert: NumatuneRemoteInterrupts
        expr: numatune_device_remote_interrupts > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has interrupts on the wrong CPUs."
          description: "Let numad-tune act, and stop whatever else moves them. 'numatunectl verify' says which applies."
      - alert: NumatuneContestedInterrupts
        expr: numatune_contested_interrupts > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Something on {{ $labels.instance }} keeps moving interrupts."
          description: "Stop the program or script that does it, or set 'drift = keep' for the device."
      - alert: NumatuneServiceStarving
        expr: numatune_finding{code="starving"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} waits for a CPU much of the time."
          description: "Give it more CPUs. If its rule is the cause, 'numatunectl revert {{ $labels.subject }}' frees it."
      - alert: NumatuneServiceOffNode
        expr: numatune_service_threads_off_node > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.instance }} runs outside its rule's CPUs."
          description: "Remove what holds it back, which 'numatunectl explain {{ $labels.service }}' names, or change its rule."
