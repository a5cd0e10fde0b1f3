{{- $name := printf "%s-node" .Release.Name }}
{{- $node := .Values.node }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{- include "gpulot.nodeFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpulot.labels" (list . "node") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpulot.labels" (list . "node") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpulot.labels" (list . "node") | nindent 8 }}
      annotations:
        checksum/config: {{ include "gpulot.nodeFiles" . | sha256sum }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-node-critical
      {{- with $node.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $node.nodeSelector }}
      tolerations: {{ toJson $node.tolerations }}
      # NVIDIA's operator sets this label to make device plugins let go of the driver.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: nvidia.com/gpu.deploy.device-plugin
                    operator: NotIn
                    values: [paused-for-mig-change, paused-for-driver-upgrade]
      containers:
        - name: node
          {{- include "gpulot.image" . | nindent 10 }}
          command: [gpulot-kube, node]
          args:
            - --config-file=/etc/gpulot/nvidia.yaml
            - --fail-on-init-error=false
            - {{ printf "--host-state-dir=%s" $node.stateDir | quote }}
            - --label-node={{ $node.labelNode }}
            - --metrics-address=[$(POD_IP)]:9394
            {{- range $node.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: GPULOT_CLAIMS, value: /run/lock/gpulot-claims}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- range $node.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9394}
          {{- include "gpulot.probes" . | nindent 10 }}
          securityContext: {{ toJson $node.securityContext }}
          resources: {{ toJson $node.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: state, mountPath: /var/lib/gpulot-kube}
            - {name: lock, mountPath: /run/lock}
            {{- range $node.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: device-plugins, hostPath: {path: "{{ $node.kubeletDir }}/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "{{ $node.kubeletDir }}/pod-resources", type: Directory}}
        - {name: state, hostPath: {path: {{ quote $node.stateDir }}, type: DirectoryOrCreate}}
        - {name: lock, hostPath: {path: {{ quote $node.lockDir }}, type: DirectoryOrCreate}}
        {{- range $node.volumes }}
        - {{ toJson . }}
        {{- end }}
