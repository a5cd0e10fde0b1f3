{{- include "gpulot.fillValues" . }}
{{- if and .Values.dra.createClasses (include "gpulot.usesDra" .) }}
{{- $driver := .Values.dra.driver }}
{{- $attributes := printf "device.attributes[%q]" $driver }}
{{- $classes := dict
      $driver (printf "%s.type == 'gpu'" $attributes)
      (printf "mig.%s" (trimPrefix "gpu." $driver)) (printf "%s.type == 'mig'" $attributes)
      (printf "share.%s" $driver) (printf "%s.?sharing.orValue('none') != 'none'" $attributes) }}
{{- range $name, $selector := $classes }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: {{ $name }}
spec:
  selectors:
    - cel:
        expression: {{ printf "device.driver == %q && %s" $driver $selector | quote }}
  {{- if and (eq $name "gpu.nvidia.com") (not (has "nvidia.com/gpu" $.Values.resources.count)) }}
  extendedResourceName: nvidia.com/gpu
  {{- end }}
{{- end }}
{{- end }}
