version: v1
flags:
  migStrategy: mixed
  plugin: {deviceListStrategy: [envvar, cdi-cri], deviceIDStrategy: index}
  gfd: {sleepInterval: 1m30s}
sharing:
  timeSlicing:
    renameByDefault: true
    resources: [{name: gpu, replicas: 4, devices: all}]
