# promtool test rules k8s/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ray_hintgate_requests_total{kind="title", outcome="small"}', values: 0+90x70}
      - {series: 'ray_hintgate_requests_total{kind="title", outcome="failed"}', values: 0+10x70}
      - {series: 'ray_hintgate_requests_total{kind="chat", outcome="small"}', values: 0+99x70}
      - {series: 'ray_hintgate_requests_total{kind="chat", outcome="degraded"}', values: 0+1x70}
      - {series: 'ray_hintgate_cost_usd_total{kind="title", purpose="served"}', values: 0+11x70}
      - {series: 'ray_hintgate_baseline_usd_total{kind="title"}', values: 0+10x70}
      - {series: 'ray_hintgate_cost_usd_total{kind="chat", purpose="shadow"}', values: 0+11x70}
      - {series: 'ray_hintgate_baseline_usd_total{kind="chat"}', values: 0+10x70}
      - {series: ray_hintgate_ledger_lag_seconds, values: 0+60x70}
    alert_rule_test:
      - {alertname: HintgateDown, eval_time: 60m, exp_alerts: []}
      - alertname: HintgateRequestsFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {kind: title}
            exp_annotations: {summary: Over 5% of title requests fail or are degraded.}
      - alertname: HintgateCostsMoreThanAllStrong
        eval_time: 60m
        exp_alerts:
          - exp_labels: {kind: title}
            exp_annotations: {summary: The cascade is losing money on title.}
      - alertname: HintgateLedgerBehind
        eval_time: 60m
        exp_alerts:
          - exp_annotations: {summary: Records are waiting in a spool; losing its node would lose them.}
  - interval: 1m
    input_series:
      - {series: 'ray_hintgate_kind_state{kind="title", state="live"}', values: 1x30 0x30}
      - {series: 'ray_hintgate_kind_state{kind="chat", state="live"}', values: 0x30 1x30}
      - {series: 'ray_hintgate_kind_state{kind="essay", state="live"}', values: 0x60}
      - {series: 'ray_hintgate_kind_unmeasured{kind="essay"}', values: 1x60}
      - {series: 'ray_hintgate_kind_unmeasured{kind="chat"}', values: 0x60}
    alert_rule_test:
      - alertname: HintgateKindSteppedBack
        eval_time: 45m
        exp_alerts:
          - exp_labels: {kind: title}
            exp_annotations: {summary: title is back on the strong model. `hintgate report` says why.}
      - alertname: HintgateKindUnmeasured
        eval_time: 45m
        exp_alerts:
          - exp_labels: {kind: essay}
            exp_annotations: {summary: "The judge of essay fails its controls, or gives no verdicts."}
