{{- include "gpulot.fillValues" . }}
{{- define "gpulot.uninstallRules" -}}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [deletecollection]}
{{- end }}
{{- define "gpulot.uninstallOwnRules" -}}
- {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [deletecollection]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete]}
{{- end }}
{{- /* `lookup` finds nothing under `helm template`, whose output kubectl would apply at once. */}}
{{- if and .Values.cleanUpOnUninstall (lookup "v1" "Namespace" "" "kube-system") }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "gpulot.account" (dict "root" . "name" "uninstall" "annotations" $hook "clusterRules" (include "gpulot.uninstallRules" .) "namespaceRules" (include "gpulot.uninstallOwnRules" .)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-uninstall
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson $hook }}
data: {{- include "gpulot.controlSettings" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-uninstall
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson (merge (dict "helm.sh/hook-weight" "1") $hook) }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  template:
    metadata:
      labels: {{- include "gpulot.labels" (list . "uninstall") | nindent 8 }}
    spec:
      {{- include "gpulot.controlPod" (list . "uninstall") | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "gpulot.image" . | nindent 10 }}
          command: [gpulot-kube, uninstall]
          args:
            - --namespace={{ .Release.Namespace }}
            - --helm-release={{ .Release.Name }}
          env: {{ toJson .Values.scheduler.env }}
          {{- include "gpulot.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}-uninstall}}
{{- end }}
