{{- include "gpulot.fillValues" . }}
{{- if .Values.scheduler.enabled }}
{{- $name := printf "%s-scheduler" .Release.Name }}
{{- $scheduler := .Values.scheduler }}
{{- $others := without .Values.trustedSchedulers "gpulot" | concat (list "default-scheduler" "volcano") }}
{{- /* These names are free once their schedulers have been removed. */}}
{{- if has .Values.schedulerName (list "hami-scheduler" "kai-scheduler") }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- if and (hasPrefix $.Values.schedulerName .metadata.name) (ne (dig "labels" "app.kubernetes.io/name" "" .metadata) "gpulot") }}
{{- $others = append $others $.Values.schedulerName }}
{{- end }}
{{- end }}
{{- end }}
{{- if has .Values.schedulerName $others }}
{{- fail (printf "schedulerName is %s, which is another scheduler's name, and two of one name would both bind its pods. To use that scheduler, set scheduler.enabled=false; otherwise choose another name" .Values.schedulerName) }}
{{- end }}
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
  replicas: {{ $scheduler.replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 1}}
  selector:
    matchLabels: {{- include "gpulot.labels" (list . "scheduler") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpulot.labels" (list . "scheduler") | nindent 8 }}
      annotations:
        checksum/config: {{ include "gpulot.schedulerFiles" . | sha256sum }}
        {{- with $scheduler.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "gpulot.controlPod" (list . "scheduler") | nindent 6 }}
      containers:
        - name: extender
          {{- include "gpulot.image" . | nindent 10 }}
          command: [gpulot-kube, scheduler]
          args:
            - --policy={{ $scheduler.policy }}
            - --lease-name={{ $name }}
            - --follow-lease={{ .Release.Name }}-kube-scheduler
            - --namespace={{ .Release.Namespace }}
            - --metrics-address=[$(POD_IP)]:9395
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
          {{- include "gpulot.probes" . | nindent 10 }}
          {{- include "gpulot.confined" . | nindent 10 }}
          resources: {{ toJson $scheduler.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
        - name: kube-scheduler
          image: {{ $scheduler.kubeSchedulerImage | default (printf "registry.k8s.io/kube-scheduler:%s" $version) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/etc/gpulot/kube-scheduler.yaml
            - --secure-port=0
            # It cannot see why an extender refused a pod, so it may miss the moment to try again.
            - --pod-max-in-unschedulable-pods-duration=10s
            {{- range $scheduler.kubeSchedulerArgs }}
            - {{ quote . }}
            {{- end }}
          # This asks the extender. If that is down, kube-scheduler is stopped, and a standby leads.
          livenessProbe:
            httpGet: {path: /healthz, port: 9395}
            initialDelaySeconds: 5
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 3
          {{- include "gpulot.confined" . | nindent 10 }}
          resources: {{ toJson $scheduler.kubeSchedulerResources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
{{- include "gpulot.disruptionBudget" (list . "scheduler") }}
{{- end }}
