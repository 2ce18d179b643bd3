rule_files: [../../conf/numatune.alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy host, and a short lapse, raise nothing
    interval: 1m
    input_series:
      - {series: 'numatune_mode{mode="act",instance="a"}', values: '1x40'}
      - {series: 'numatune_mode{mode="paused",instance="a"}', values: '0x40'}
      - {series: 'numatune_report_timestamp_seconds{instance="a"}', values: '0+60x40'}
      - {series: 'numatune_device_remote_interrupts{device="eth0",instance="a"}', values: '0x30 4x5 0x5'}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 35m, exp_samples: []}

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - {series: 'numatune_mode{mode="paused",instance="a"}', values: '1x40'}
      - {series: 'numatune_report_timestamp_seconds{instance="a"}', values: '0x40'}
      - {series: 'numatune_rule_mistakes{instance="a"}', values: '1x40'}
      - {series: 'numatune_device_remote_interrupts{device="eth0",instance="a"}', values: '4x40'}
      - {series: 'numatune_contested_interrupts{instance="a"}', values: '1x40'}
      - {series: 'numatune_service_threads_off_node{service="web",instance="a"}', values: '2x40'}
    promql_expr_test:
      - expr: 'count(ALERTS{alertstate="firing"})'
        eval_time: 35m
        exp_samples: [{labels: '{}', value: 6}]
    alert_rule_test:
      - alertname: NumatuneRemoteInterrupts
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, device: eth0, instance: a}
            exp_annotations: {summary: "eth0 on a has remote interrupts; see numatunectl explain."}
