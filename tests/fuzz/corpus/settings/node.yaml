node:
  address: 10.0.0.2
  labels: {rack: r2, fabric: infiniband}
shares: {enforce: stop, grace: 30s}
