{{- include "gpulot.fillValues" . }}
{{- define "gpulot.webhookRules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods, resourcequotas], verbs: [list]}
# For what a pod's envFrom would set.
- {apiGroups: [""], resources: [configmaps{{ if .Values.webhook.readSecrets }}, secrets{{ end }}], verbs: [get]}
{{- end }}
{{- define "gpulot.webhookRecordRules" -}}
- {apiGroups: [""], resources: [configmaps], verbs: [update], resourceNames: [{{ .Release.Name }}-admissions]}
{{- end }}
{{- if .Values.scheduler.webhook }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{ include "gpulot.account" (dict "root" . "name" "webhook" "clusterRules" (include "gpulot.webhookRules" .) "namespaceRules" (include "gpulot.webhookRecordRules" .)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{- include "gpulot.controlSettings" . | nindent 2 }}
---
# The replicas record here the pods that they have just admitted under a quota.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-admissions
  namespace: {{ .Release.Namespace }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {{- include "gpulot.labels" (list . "webhook") | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpulot.labels" (list . "webhook") | nindent 4 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels: {{- include "gpulot.labels" (list . "webhook") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpulot.labels" (list . "webhook") | nindent 8 }}
      annotations:
        checksum/config: {{ include "gpulot.controlSettings" . | sha256sum }}
        {{- with .Values.scheduler.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "gpulot.controlPod" (list . "webhook") | nindent 6 }}
      containers:
        - name: webhook
          {{- include "gpulot.image" . | nindent 10 }}
          command: [gpulot-kube, webhook]
          args:
            - --namespace={{ .Release.Namespace }}
            - --helm-release={{ .Release.Name }}
            - --metrics-address=[$(POD_IP)]:9396
            - --webhook-address=[$(POD_IP)]:8443
            - --tls-cert-file=/etc/webhook/tls.crt
            - --tls-key-file=/etc/webhook/tls.key
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- range .Values.scheduler.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9396}
            - {name: webhook, containerPort: 8443}
          {{- include "gpulot.probes" . | nindent 10 }}
          # The API server goes on calling a pod for a moment after that has been told to stop.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
          {{- include "gpulot.confined" . | nindent 10 }}
          resources: {{ toJson .Values.webhook.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
            - {name: certificate, mountPath: /etc/webhook, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - name: certificate
          secret: {secretName: {{ include "gpulot.certificateSecret" . | quote }}}
{{- include "gpulot.disruptionBudget" (list . "webhook") }}
{{- end }}
