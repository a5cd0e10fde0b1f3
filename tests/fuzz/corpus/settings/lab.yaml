order: quick
limits: {default_time: 24h, idle: 2h, reserve: 4h, ram: 256G}
projects:
  vision: {members: [ci, "@vision"], weight: 2.5, limits: {gpus: 8}}
prolog: {command: /etc/gpulot/check-host, timeout: 1m}
epilog: {command: [sync]}
