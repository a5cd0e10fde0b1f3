kubernetes:
  scheduler_name: ""
