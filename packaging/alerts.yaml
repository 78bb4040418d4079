# Example Prometheus alerts for `paimonfs mount --metrics HOST:PORT`, scraped as the job "paimonfs".
groups:
  - name: paimonfs
    rules:
      - alert: PaimonfsDown
        expr: up{job="paimonfs"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The daemon on {{ $labels.instance }} does not answer."}
      - alert: PaimonfsServerUnhealthy
        expr: paimonfs_server_healthy == 0 and paimonfs_server_refused == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.server }} of {{ $labels.instance }} does not answer; paimonfs status says why."}
      - alert: PaimonfsCredentialsRefused
        expr: paimonfs_server_refused == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.server }} refuses {{ $labels.instance }}; put new credentials in its config."}
      - alert: PaimonfsCommitsStuck
        expr: paimonfs_oldest_pending_age_seconds > 600
        labels: {severity: page}
        annotations: {summary: "A write on {{ $labels.instance }} is not committed after ten minutes."}
      - alert: PaimonfsFilesSetAside
        expr: paimonfs_lost_and_found_incidents > 0 or paimonfs_rejected_files > 0
        labels: {severity: ticket}
        annotations: {summary: "Files on {{ $labels.instance }} are in lost+found or rejected/, and not in their table."}
      - alert: PaimonfsStagingAlmostFull
        expr: paimonfs_staging_used_bytes / paimonfs_staging_limit_bytes > 0.8
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Writers on {{ $labels.instance }} will soon wait for room in the state directory."}
      - alert: PaimonfsIOErrors
        expr: sum by (instance) (rate(paimonfs_operation_errors_total{errno="EIO"}[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Programs on {{ $labels.instance }} keep getting EIO; sys/errors says why."}
      - alert: PaimonfsRendersWaitForMemory
        expr: paimonfs_render_memory_waiting > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Renders on {{ $labels.instance }} queue for memory; raise --memory."}
