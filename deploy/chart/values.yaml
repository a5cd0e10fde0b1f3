# docs/kubernetes.md explains these.
image:
  name: ""  # required: an image made from deploy/Containerfile
  pullPolicy: IfNotPresent
  pullSecrets: []

# gpulot.yaml's `kubernetes` section. With no rule, every card is offered whole.
#   cards:
#     - {model: A100, use: shared}
cards: []
# With cap, which is experimental, a container cannot allocate more GPU memory than its share.
shares: {enforce: warn}
schedulerName: gpulot
resources:
  count: [volcano.sh/vgpu-number, volcano.sh/gpu-number]
  memory: [volcano.sh/vgpu-memory, volcano.sh/gpu-memory]
  memory_percent: [volcano.sh/vgpu-memory-percentage]
  cores: [volcano.sh/vgpu-cores]

node:
  args: []          # more flags for gpulot-kube node
  nvidiaConfig: {}  # the contents of NVIDIA's config file
  ignoredXids: []   # that take no card out of service
  labelNode: true
  runtimeClassName: ""  # NVIDIA's runtime, where it is not the default
  kubeletDir: /var/lib/kubelet
  stateDir: /var/lib/gpulot-kube
  lockDir: /run/lock  # where a gpulotd on the host keeps gpulot-claims/
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    # CHOWN lets the plugin take over claims folders that a user of the host made first.
    capabilities: {drop: [ALL], add: [CHOWN]}
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  env: []
  volumes: []
  volumeMounts: []

scheduler:
  enabled: true
  policy: auto
  args: []  # more flags for gpulot-kube scheduler
  env: []
  webhook: true
  weight: 1  # of gpulot's scores; at 1, a pod's preferred affinities count for more
  kubeSchedulerImage: ""  # by default the Kubernetes project's, of the cluster's version
  nodeSelector: {}
  tolerations: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  kubeSchedulerResources:
    requests: {cpu: 100m, memory: 128Mi}
