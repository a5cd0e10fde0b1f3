# docs/kubernetes-operations.md explains these.
image:
  name: ""  # required: an image made from deploy/Containerfile
  pullPolicy: IfNotPresent
  pullSecrets: []

# gpulot.yaml's `kubernetes` section. With no rule, every card is offered whole.
#   cards:
#     - {model: A100, use: shared}
cards: []
# What happens to a container that takes more GPU memory than its share: warn, stop or cap.
shares: {enforce: warn}
resources:
  count: [volcano.sh/vgpu-number, volcano.sh/gpu-number]
  memory: [volcano.sh/vgpu-memory, volcano.sh/gpu-memory]
  memory_percent: [volcano.sh/vgpu-memory-percentage]
  cores: [volcano.sh/vgpu-cores]

schedulerName: gpulot         # of our own scheduler
trustedSchedulers: [volcano]  # the others whose grants the nodes honour
defaultScheduler: ""          # for a pod that names none: ours, or without it the first of those
workloadRuntimeClassName: ""  # for a pod with shares that names none
cleanUpOnUninstall: true

dra:
  driver: gpu.nvidia.com
  createClasses: true  # once a rule has `use: dra` or `use: dra-shared`

node:
  args: []          # more flags for gpulot-kube node
  nvidiaConfig: {}  # the contents of NVIDIA's config file
  ignoredXids: []   # that take no card out of service
  # Other settings for the Nodes that have the label gpulot/config=NAME.
  #   configs:
  #     inference: {cards: [{use: shared}], migStrategy: none, nvidiaConfig: {}}
  configs: {}
  labelNode: true
  measureMemory: true   # which puts the pod in the host's PID namespace
  migStrategy: ""       # none, single or mixed; by default as nvidiaConfig has it
  runtimeClassName: ""  # NVIDIA's runtime, where it is not the default
  driverRoot: ""        # the host's folder with the driver, if no runtime adds it to the pod
  kubeletDir: /var/lib/kubelet
  stateDir: /var/lib/gpulot-kube
  lockDir: /run/lock  # where a gpulotd on the host keeps gpulot-claims/
  cdiDir: /var/run/cdi
  cdiStaticDir: /etc/cdi
  nodeSelector: {}
  affinity: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  updateStrategy: {}
  podAnnotations: {}
  podLabels: {}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    # CHOWN lets the plugin take over claims folders that a user of the host made first. The chart
    # adds SYS_ADMIN for MIG, and KILL to stop a container that overruns.
    capabilities: {drop: [ALL], add: [CHOWN]}
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  env: []
  volumes: []
  volumeMounts: []

scheduler:
  enabled: true
  replicas: 2  # one binds, and the others stand by
  policy: auto
  args: []  # more flags for gpulot-kube scheduler
  weight: 1  # of gpulot's scores; at 1, a pod's preferred affinities count for more
  percentageOfNodesToScore: 0  # that are tried for a pod; at 0, the more nodes the smaller a part
  kubeSchedulerImage: ""  # by default the Kubernetes project's, of the cluster's version
  kubeSchedulerArgs: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  kubeSchedulerResources:
    requests: {cpu: 100m, memory: 128Mi}
  # These are for the webhook too, which runs with or without the scheduler.
  webhook: true
  env: []
  nodeSelector: {}
  tolerations: []
  affinity: {}  # by default, replicas prefer different Nodes
  podAnnotations: {}

webhook:
  replicas: 2
  readSecrets: false  # to find NVIDIA_VISIBLE_DEVICES in a Secret that a pod names in envFrom
  # With neither of these two, Helm makes a certificate at the first install.
  certManager: {enabled: false, issuerRef: {}}
  existingSecret: ""
  caBundle: ""  # the PEM of the authority of existingSecret; by default its ca.crt
  resources:
    requests: {cpu: 20m, memory: 32Mi}
