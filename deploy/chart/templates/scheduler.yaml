{{- if .Values.scheduler.enabled }}
{{- $name := printf "%s-scheduler" .Release.Name }}
{{- $scheduler := .Values.scheduler }}
{{- $version := regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{- include "gpulot.schedulerFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpulot.labels" (list . "scheduler") | nindent 4 }}
spec:
  # The kube-scheduler of a copy that stood by would only fail pods.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "gpulot.labels" (list . "scheduler") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpulot.labels" (list . "scheduler") | nindent 8 }}
      annotations:
        checksum/config: {{ include "gpulot.schedulerFiles" . | sha256sum }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-cluster-critical
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $scheduler.nodeSelector }}
      tolerations: {{ toJson $scheduler.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
      containers:
        - name: extender
          {{- include "gpulot.image" . | nindent 10 }}
          command: [gpulot-kube, scheduler]
          args:
            - --policy={{ $scheduler.policy }}
            - --lease-name={{ $name }}
            - --namespace={{ .Release.Namespace }}
            - --metrics-address=[$(POD_IP)]:9395
            {{- if $scheduler.webhook }}
            - --webhook-address=[$(POD_IP)]:8443
            - --tls-cert-file=/etc/webhook/tls.crt
            - --tls-key-file=/etc/webhook/tls.key
            {{- end }}
            {{- range $scheduler.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- range $scheduler.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9395}
            - {name: webhook, containerPort: 8443}
          {{- include "gpulot.probes" . | nindent 10 }}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{ toJson $scheduler.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
            {{- if $scheduler.webhook }}
            - {name: certificate, mountPath: /etc/webhook, readOnly: true}
            {{- end }}
        - name: kube-scheduler
          image: {{ $scheduler.kubeSchedulerImage | default (printf "registry.k8s.io/kube-scheduler:%s" $version) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/etc/gpulot/kube-scheduler.yaml
            - --secure-port=0
            # It cannot see why an extender refused a pod, so it may miss the moment to try again.
            - --pod-max-in-unschedulable-pods-duration=10s
          securityContext: *confined
          resources: {{ toJson $scheduler.kubeSchedulerResources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if $scheduler.webhook }}
        - {name: certificate, secret: {secretName: {{ .Release.Name }}-webhook}}
        {{- end }}
{{- end }}
