groups:
  - name: hintgate
    rules:
      - alert: HintgateDown
        expr: absent(ray_hintgate_ledger_lag_seconds)
        for: 5m
        annotations: {summary: No Router is reporting.}
      - alert: HintgateRequestsFailing
        expr: >
          sum by (kind) (rate(ray_hintgate_requests_total{outcome=~"failed|degraded"}[5m]))
          / sum by (kind) (rate(ray_hintgate_requests_total[5m])) > 0.05
        for: 10m
        annotations: {summary: "Over 5% of {{ $labels.kind }} requests fail or are degraded."}
      - alert: HintgateCostsMoreThanAllStrong
        expr: >
          sum by (kind) (rate(ray_hintgate_cost_usd_total{purpose="served"}[30m]))
          > 1.02 * sum by (kind) (rate(ray_hintgate_baseline_usd_total[30m]))
        for: 30m
        annotations: {summary: "The cascade is losing money on {{ $labels.kind }}."}
      - alert: HintgateLedgerBehind
        expr: max(ray_hintgate_ledger_lag_seconds) > 60
        for: 2m
        annotations: {summary: Records are waiting in a spool; losing its node would lose them.}
      - alert: HintgateStageMissing
        expr: sum by (stage) (rate(ray_hintgate_stage_losses_total[5m])) > 0
        for: 10m
        annotations: {summary: "Calls to {{ $labels.stage }} are being lost."}
      - alert: HintgateShedding
        expr: sum(rate(ray_hintgate_rejections_total{code="overloaded"}[5m])) > 0
        for: 10m
        annotations: {summary: Routers are at their limit and are refusing requests.}
      - alert: HintgateKindSteppedBack
        expr: >
          max by (kind) (ray_hintgate_kind_state{state="live"}) == 0
          and max by (kind) (max_over_time(ray_hintgate_kind_state{state="live"}[1h])) == 1
        annotations: {summary: "{{ $labels.kind }} is back on the strong model. `hintgate report` says why."}
      - alert: HintgateKindUnmeasured
        expr: max by (kind) (ray_hintgate_kind_unmeasured) == 1
        for: 10m
        annotations: {summary: "The judge of {{ $labels.kind }} fails its controls, or gives no verdicts."}
