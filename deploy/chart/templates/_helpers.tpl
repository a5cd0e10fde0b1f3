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

{{/* What node and scheduler must agree on. */}}
{{- define "gpulot.sharedSettings" -}}
scheduler_name: {{ .Values.schedulerName | quote }}
resources: {{ toJson .Values.resources }}
{{- end }}

{{- define "gpulot.nodeFiles" -}}
gpulot.yaml: |
  shares: {{ toJson .Values.shares }}
  ignored_xids: {{ toJson .Values.node.ignoredXids }}
  kubernetes:
    {{- include "gpulot.sharedSettings" . | nindent 4 }}
    cards: {{ toJson .Values.cards }}
nvidia.yaml: {{ toYaml .Values.node.nvidiaConfig | quote }}
{{- end }}

{{- define "gpulot.schedulerFiles" -}}
gpulot.yaml: |
  kubernetes:
    {{- include "gpulot.sharedSettings" . | nindent 4 }}
kube-scheduler.yaml: |
  apiVersion: kubescheduler.config.k8s.io/v1
  kind: KubeSchedulerConfiguration
  # gpulot's Lease decides who binds. A second election could choose another pod.
  leaderElection: {leaderElect: false}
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
