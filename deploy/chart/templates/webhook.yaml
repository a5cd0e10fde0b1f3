{{- if and .Values.scheduler.enabled .Values.scheduler.webhook }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $tls }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $ca := genCA $name 3650 }}
{{- $own := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
{{- $resources := list }}
{{- range $kind, $names := .Values.resources }}
{{- $resources = concat $resources $names }}
{{- end }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{ toJson $tls }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {{- include "gpulot.labels" (list . "scheduler") | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: 8443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
webhooks:
  - name: {{ $name }}.{{ .Release.Namespace }}.svc
    admissionReviewVersions: [v1]
    sideEffects: None
    reinvocationPolicy: IfNeeded
    # Let through unseen, a pod that asks only for memory would run with no card. The condition
    # below keeps every other pod from depending on us.
    failurePolicy: Fail
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, path: /mutate}
      caBundle: {{ index $tls "ca.crt" }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: gpulot/webhook, operator: NotIn, values: [ignore]}
    matchConditions:
      - name: asks-for-shares
        expression: >-
          (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name in {{ toJson $resources }}))
{{- end }}
