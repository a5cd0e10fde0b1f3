{{- include "gpulot.fillValues" . }}
{{- define "gpulot.schedulerRules" -}}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
{{- end }}
{{- define "gpulot.schedulerLeaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update]
  resourceNames: [{{ .Release.Name }}-scheduler, {{ .Release.Name }}-kube-scheduler]
{{- end }}
{{- if .Values.scheduler.enabled }}
{{ include "gpulot.account" (dict "root" . "name" "scheduler" "clusterRules" (include "gpulot.schedulerRules" .) "namespaceRules" (include "gpulot.schedulerLeaseRules" .)) }}
{{- /* kube-scheduler's own roles have the rest of what the extender needs: to watch nodes and pods, and to bind. */}}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $.Release.Name }}-{{ . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-scheduler, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
