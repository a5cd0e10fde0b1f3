{{/* `helm upgrade --reuse-values` gives a chart only the values that the installed one had. So each
template begins with this, which fills in the defaults that 0.1.0 lacked. */}}
{{- define "gpulot.fillValues" -}}
{{- include "gpulot.fill" (list .Values (dict "trustedSchedulers" (list "volcano") "cleanUpOnUninstall" true "dra" dict "webhook" dict)) }}
{{- include "gpulot.fill" (list .Values.dra (dict "driver" "gpu.nvidia.com" "createClasses" true)) }}
{{- include "gpulot.fill" (list .Values.node (dict "measureMemory" true "cdiDir" "/var/run/cdi" "cdiStaticDir" "/etc/cdi" "configs" dict "affinity" dict)) }}
{{- include "gpulot.fill" (list .Values.scheduler (dict "replicas" 2 "percentageOfNodesToScore" 0)) }}
{{- include "gpulot.fill" (list .Values.webhook (dict "replicas" 2 "certManager" dict "resources" (dict "requests" (dict "cpu" "20m" "memory" "32Mi")))) }}
{{- end }}

{{- define "gpulot.fill" -}}
{{- range $key, $value := last . }}
{{- if not (hasKey (first $) $key) }}{{ $_ := set (first $) $key $value }}{{ end }}
{{- end }}
{{- end }}

{{/* The labels of one component. Takes (list $ COMPONENT). */}}
{{- define "gpulot.labels" -}}
app.kubernetes.io/name: gpulot
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "gpulot.image" -}}
image: {{ required "set image.name to an image made from deploy/Containerfile" .Values.image.name | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "gpulot.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- define "gpulot.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Where, and as whom, a pod that needs no GPU runs. Takes (list $ COMPONENT). */}}
{{- define "gpulot.controlPod" -}}
{{- $values := (first .).Values -}}
serviceAccountName: {{ (first .).Release.Name }}-{{ last . }}
priorityClassName: system-cluster-critical
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.scheduler.nodeSelector }}
tolerations: {{ toJson $values.scheduler.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
{{- with $values.scheduler.affinity }}
affinity: {{ toJson . }}
{{- else }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include "gpulot.labels" . | nindent 14 }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT). With one replica it could only block a drain. */}}
{{- define "gpulot.disruptionBudget" -}}
{{- if gt (int (index (first .).Values (last .)).replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ (first .).Release.Name }}-{{ last . }}
  namespace: {{ (first .).Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gpulot.labels" . | nindent 6 }}
{{- end }}
{{- end }}

{{/* A ServiceAccount with rules for the cluster, and for our namespace. Takes a dict of root, name,
clusterRules, namespaceRules and annotations. */}}
{{- define "gpulot.account" -}}
{{- $name := printf "%s-%s" .root.Release.Name .name }}
{{- $namespace := .root.Release.Namespace }}
{{- $annotations := toJson (.annotations | default dict) -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ $namespace }}, annotations: {{ $annotations }}}
{{- range $kind, $rules := dict "ClusterRole" .clusterRules "Role" .namespaceRules }}
{{- if $rules }}
{{- $place := eq $kind "Role" | ternary (printf "namespace: %s, " $namespace) "" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {name: {{ $name }}, {{ $place }}annotations: {{ $annotations }}}
rules: {{- $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {name: {{ $name }}, {{ $place }}annotations: {{ $annotations }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the name of a ValidatingAdmissionPolicy. */}}
{{- define "gpulot.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}

{{/* Not empty if some rule gives cards to DRA. */}}
{{- define "gpulot.usesDra" -}}
{{- range append (values .Values.node.configs) .Values }}
{{- range .cards }}{{ if hasPrefix "dra" .use }}true{{ end }}{{ end }}
{{- end }}
{{- end }}

{{/* What all of our programs must agree on. */}}
{{- define "gpulot.sharedSettings" -}}
{{- $own := .Values.schedulerName }}
{{- $trusted := prepend .Values.trustedSchedulers $own | uniq }}
{{- $default := $own }}
{{- if and (not .Values.scheduler.enabled) (eq $own "gpulot") (rest $trusted) }}
{{- $default = first (rest $trusted) }}
{{- end }}
{{- $default = .Values.defaultScheduler | default $default }}
{{- if not (has $default $trusted) }}
{{- fail (printf "defaultScheduler is %s, which trustedSchedulers lacks" $default) }}
{{- end -}}
scheduler_name: {{ quote $own }}
trusted_schedulers: {{ toJson $trusted }}
default_scheduler: {{ quote $default }}
dra_driver: {{ quote .Values.dra.driver }}
resources: {{ toJson .Values.resources }}
{{- with .Values.workloadRuntimeClassName }}
runtime_class: {{ quote . }}
{{- end }}
{{- end }}

{{- define "gpulot.controlSettings" -}}
gpulot.yaml: |
  kubernetes:
    {{- include "gpulot.sharedSettings" . | nindent 4 }}
{{- end }}

{{/* Takes (list $ CONFIG). */}}
{{- define "gpulot.nodeFiles" -}}
{{- $values := (first .).Values -}}
gpulot.yaml: |
  shares: {{ toJson $values.shares }}
  ignored_xids: {{ toJson $values.node.ignoredXids }}
  kubernetes:
    {{- include "gpulot.sharedSettings" (first .) | nindent 4 }}
    cards: {{ toJson (last .).cards }}
nvidia.yaml: {{ toYaml (last .).nvidiaConfig | quote }}
{{- end }}

{{- define "gpulot.schedulerFiles" -}}
{{ include "gpulot.controlSettings" . }}
kube-scheduler.yaml: |
  apiVersion: kubescheduler.config.k8s.io/v1
  kind: KubeSchedulerConfiguration
  # The extender follows this election, so that both leaders are in one pod.
  leaderElection:
    leaderElect: true
    resourceNamespace: {{ .Release.Namespace }}
    resourceName: {{ .Release.Name }}-kube-scheduler
    leaseDuration: 10s
    renewDeadline: 8s
    retryPeriod: 1s
  # A new leader's first pods fail until its extender has read the cluster.
  podMaxBackoffSeconds: 2
  percentageOfNodesToScore: {{ .Values.scheduler.percentageOfNodesToScore }}
  profiles:
    - schedulerName: {{ .Values.schedulerName | quote }}
      plugins:
        score:
          # These spread pods by CPU and RAM, against a policy that packs cards.
          disabled: [{name: NodeResourcesFit}, {name: NodeResourcesBalancedAllocation}]
  extenders:
    - urlPrefix: http://127.0.0.1:8766
      filterVerb: filter
      prioritizeVerb: prioritize
      bindVerb: bind
      weight: {{ .Values.scheduler.weight }}
      nodeCacheCapable: true
      httpTimeout: 15s
      managedResources:
        {{- range $kind, $names := .Values.resources }}
        {{- range $names }}
        - {name: {{ quote . }}, ignoredByScheduler: {{ ne $kind "count" }}}
        {{- end }}
        {{- end }}
{{- end }}
