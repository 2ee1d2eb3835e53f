# Prometheus rules for hosts that are scraped under the job name "harrier".
groups:
  - name: harrier
    rules:
      - alert: HarrierDown
        expr: up{job="harrier"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The daemon on {{ $labels.instance }} does not answer; see `systemctl status harrier`."
      - alert: HarrierVersionRefused
        expr: harrier_runners{state="version_refused"} > 0
        labels: {severity: critical}
        annotations:
          summary: "GitHub refuses the runner version of {{ $labels.instance }}; raise github.runner_version."
      - alert: HarrierRunnersInTrouble
        expr: harrier_runners{state!~"idle|busy|holding|waiting|drained|version_refused"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Runners of {{ $labels.pool }} on {{ $labels.instance }} are {{ $labels.state }}; see `harrier status`."
      - alert: HarrierDeviceQuarantined
        expr: harrier_device_state{state="quarantined"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is quarantined; see `harrier devices`."
      - alert: HarrierDriverFault
        expr: harrier_driver_faults > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An accelerator driver on {{ $labels.instance }} does not work; see `harrier doctor`."
      - alert: HarrierJobsLost
        expr: increase(harrier_jobs_total{result="lost"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker on {{ $labels.instance }} ended before its job did; see the journal."
      - alert: HarrierDiskLow
        expr: harrier_disk_free_bytes < 2 * harrier_disk_min_free_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is close to the floor at which it stops taking jobs."
      - alert: HarrierReloadRefused
        expr: harrier_config_last_reload_successful == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on an old configuration, and would not start with the new one."
