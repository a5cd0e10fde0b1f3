kill_grace: 30s
limits: {gpus: 4, time: 7d, priority: 0}
user_limits:
  ci: {gpus: 1, jobs: 5}
history: {keep: 30d}
ignored_xids: [13]
sysfs_root: /sys
cuda_visible_devices: uuids
metrics: {port: 0, address: "::1"}
sampling: {every: 2s}
hook: {command: [a, b], timeout: 1m}
