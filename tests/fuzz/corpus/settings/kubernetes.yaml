kubernetes:
  scheduler_name: ours
  resources: {count: a.b/c, memory: [a.b/d]}
  cards:
    - {uuid: GPU-a, use: whole}
    - {model: [T4, L4], use: time-sliced, replicas: 4}
    - {model: A100, use: shared, slots: 10}
