{{- include "gpulot.fillValues" . }}
{{- $node := .Values.node }}
{{- $defaults := dict "cards" .Values.cards "nvidiaConfig" $node.nvidiaConfig "migStrategy" $node.migStrategy }}
{{- /* One DaemonSet for the Nodes that name no config, and one for each config. */}}
{{- range $configName := prepend (keys $node.configs | sortAlpha) "" }}
{{- $config := deepCopy $defaults }}
{{- range $key, $value := index $node.configs $configName }}{{ $_ := set $config $key $value }}{{ end }}
{{- $component := trimSuffix "-" (printf "node-%s" $configName) }}
{{- $name := printf "%s-%s" $.Release.Name $component }}

{{- /* A MIG strategy can come by a value, a flag, a variable or NVIDIA's file. */}}
{{- $ways := toJson (list $config.migStrategy (dig "flags" "migStrategy" "" ($config.nvidiaConfig | default dict))) }}
{{- $mig := or (regexMatch "single|mixed" $ways) (regexMatch "(?i)mig.strategy\\W+(value\\W+)?(single|mixed)" (toJson (list $node.args $node.env))) }}
{{- $security := deepCopy ($node.securityContext | default dict) }}
{{- $added := dig "capabilities" "add" list $security }}
{{- if $mig }}{{ $added = append $added "SYS_ADMIN" }}{{ end }}
{{- if and $node.measureMemory (has $.Values.shares.enforce (list "stop" "cap")) }}{{ $added = append $added "KILL" }}{{ end }}
{{- $_ := set $security "capabilities" (set ($security.capabilities | default dict) "add" (uniq $added)) }}

{{- /* NVIDIA's operator sets the first label to make device plugins let go of the driver. */}}
{{- $needs := list (dict "key" "nvidia.com/gpu.deploy.device-plugin" "operator" "NotIn" "values" (list "paused-for-mig-change" "paused-for-driver-upgrade")) }}
{{- if $configName }}
{{- $needs = append $needs (dict "key" "gpulot/config" "operator" "In" "values" (list $configName)) }}
{{- else if $node.configs }}
{{- $needs = append $needs (dict "key" "gpulot/config" "operator" "NotIn" "values" (keys $node.configs | sortAlpha)) }}
{{- end }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $affinity := deepCopy $node.affinity }}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $affinity }}
{{- range $terms }}{{ $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $needs) }}{{ end }}
{{- $_ = set $affinity "nodeAffinity" (set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
data: {{- include "gpulot.nodeFiles" (list $ $config) | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "gpulot.labels" (list $ $component) | nindent 4 }}
spec:
  {{- with $node.updateStrategy }}
  updateStrategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: {{- include "gpulot.labels" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpulot.labels" (list $ $component) | nindent 8 }}
        {{- /* NVIDIA's MIG manager waits for the pods with this label to go. */}}
        {{- with merge (deepCopy ($node.podLabels | default dict)) (ternary (dict "app" "nvidia-device-plugin-daemonset") dict $mig) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ include "gpulot.nodeFiles" (list $ $config) | sha256sum }}
        {{- with $node.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $.Release.Name }}-node
      priorityClassName: system-node-critical
      hostPID: {{ $node.measureMemory }}
      {{- with $node.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $node.nodeSelector }}
      tolerations: {{ toJson $node.tolerations }}
      affinity: {{ toJson $affinity }}
      containers:
        - name: node
          {{- include "gpulot.image" $ | nindent 10 }}
          command: [gpulot-kube, node]
          args:
            - --config-file=/etc/gpulot/nvidia.yaml
            - --fail-on-init-error=false
            - {{ printf "--host-state-dir=%s" $node.stateDir | quote }}
            - --label-node={{ $node.labelNode }}
            - --measure-memory={{ $node.measureMemory }}
            - --metrics-address=[$(POD_IP)]:9394
            {{- with $config.migStrategy }}
            - --mig-strategy={{ . }}
            {{- end }}
            {{- with $node.driverRoot }}
            - {{ printf "--nvidia-driver-root=%s" . | quote }}
            {{- end }}
            {{- range $node.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: GPULOT_CLAIMS, value: /run/lock/gpulot-claims}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- if $mig }}
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
            {{- end }}
            {{- range $node.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9394}
          {{- include "gpulot.probes" $ | nindent 10 }}
          securityContext: {{ toJson $security }}
          resources: {{ toJson $node.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpulot, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: claim-specs, mountPath: /var/run/cdi}
            - {name: state, mountPath: /var/lib/gpulot-kube}
            - {name: lock, mountPath: /run/lock}
            {{- if include "gpulot.usesDra" $ }}
            - {name: host-specs, mountPath: /etc/cdi, readOnly: true}
            {{- end }}
            {{- if $node.driverRoot }}
            - {name: host-driver, mountPath: /driver-root, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- range $node.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: device-plugins, hostPath: {path: "{{ $node.kubeletDir }}/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "{{ $node.kubeletDir }}/pod-resources", type: Directory}}
        - {name: plugins-registry, hostPath: {path: "{{ $node.kubeletDir }}/plugins_registry", type: Directory}}
        - {name: claim-specs, hostPath: {path: {{ quote $node.cdiDir }}, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: {{ quote $node.stateDir }}, type: DirectoryOrCreate}}
        - {name: lock, hostPath: {path: {{ quote $node.lockDir }}, type: DirectoryOrCreate}}
        {{- if include "gpulot.usesDra" $ }}
        - {name: host-specs, hostPath: {path: {{ quote $node.cdiStaticDir }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- with $node.driverRoot }}
        - {name: host-driver, hostPath: {path: {{ quote . }}, type: Directory}}
        {{- end }}
        {{- range $node.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
