pbs:
  server: box
  gpu_mode: shared
  default_queue: gpu
  shared_jobs_per_gpu: 2
  mail_command: [a, -i]
  properties:
    box: [fat, ib]
  queues:
    gpu:
      defaults: {gpus: 1, walltime: "24:00:00"}
      limits: {gpus: 4, walltime: 7d, mem: 8G}
