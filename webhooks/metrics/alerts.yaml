# Prometheus alert rules for the metrics of package metrics. For the Prometheus
# Operator, put "groups" under the spec of a PrometheusRule.
groups:
  - name: hookmux
    rules:
      - alert: HookmuxReviewsFailing
        expr: |
          sum by (job, path) (rate(hookmux_reviews_total{outcome="failed"}[5m]))
            / sum by (job, path) (rate(hookmux_reviews_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of the reviews at {{ $labels.path }} fail, so its failurePolicy decides them.
      - alert: HookmuxCallsNotArriving
        # A call that never arrives leaves no trace in the webhook's own metrics, so
        # this needs those of kube-apiserver. It fires for failed reviews too. If you
        # set Policy.Name, or adopt entries, add those names to both patterns.
        expr: |
          sum by (name) (
            rate(apiserver_admission_webhook_rejection_count{name=~".+[.]hookmux", error_type="calling_webhook_error"}[5m])
              or rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]hookmux"}[5m])
          ) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server gets no verdict from {{ $labels.name }}, so its requests fail or go unchecked.
      - alert: HookmuxRulesNotInForce
        # One replica is enough: in a rollout, a new version may be waiting to add a
        # type of entry that the old version has no use for.
        expr: max by (job) (hookmux_rules_in_force) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A configuration of {{ $labels.job }} is missing or empty, so requests go unchecked. Apply the install.
      - alert: HookmuxMostReviewsDenied
        # Dry runs are left out, since a GitOps tool repeats a denied one all day.
        # The last line keeps a few denials on a quiet path from raising the alert.
        expr: |
          sum by (job, path) (increase(hookmux_reviews_total{outcome="denied"}[5m]) - increase(hookmux_dry_run_reviews_total[5m]))
            / sum by (job, path) (increase(hookmux_reviews_total[5m]) - increase(hookmux_dry_run_reviews_total[5m])) > 0.5
          and sum by (job, path) (increase(hookmux_reviews_total{outcome="denied"}[5m]) - increase(hookmux_dry_run_reviews_total[5m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over half of the requests at {{ $labels.path }} are denied, so a rule may be wrong.
      - alert: HookmuxLookupFailing
        expr: max by (job, resource) (hookmux_lookup_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot look up {{ $labels.resource }}, so the rules that read them fail there.
      - alert: HookmuxConversionsFailing
        expr: sum by (job, kind) (rate(hookmux_conversions_total{outcome="failed"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Objects of {{ $labels.kind }} cannot be read in every version.
      - alert: HookmuxReviewsNearTimeout
        expr: |
          sum by (job, path) (rate(hookmux_reviews_near_timeout_total[5m]))
            / sum by (job, path) (rate(hookmux_reviews_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the reviews at {{ $labels.path }} come close to their timeout.
      - alert: HookmuxCertificateExpiring
        # The default certificate is renewed four months ahead. Lower this for one
        # that lives less than three weeks.
        expr: hookmux_certificate_expiry_timestamp_seconds - time() < 7 * 24 * 3600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The certificate of {{ $labels.instance }} expires within a week, so it is not being renewed.
      - alert: HookmuxReconcileFailing
        expr: sum by (job) (rate(hookmux_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook cannot keep its configurations or its Secret current.
