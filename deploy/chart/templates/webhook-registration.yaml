{{- include "gpulot.fillValues" . }}
{{- define "gpulot.certificateSecret" -}}
{{- .Values.webhook.existingSecret | default (printf "%s-webhook" .Release.Name) }}
{{- if .Values.webhook.certManager.enabled }}-issued{{ end }}
{{- end }}
{{- if .Values.scheduler.webhook }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $webhook := .Values.webhook }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace (include "gpulot.certificateSecret" .)).data | default dict }}
{{- $authority := "" }}

{{- if and $webhook.certManager.enabled $webhook.existingSecret }}
{{- fail "give webhook.certManager.enabled or webhook.existingSecret, not both" }}
{{- else if $webhook.certManager.enabled }}
{{- if not $webhook.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  secretName: {{ include "gpulot.certificateSecret" . }}
  dnsNames: [{{ $host }}]
  issuerRef: {{ $webhook.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- else if $webhook.existingSecret }}
{{- $authority = $webhook.caBundle | default "" | b64enc | default (index $stored "ca.crt") | required "set webhook.caBundle to the PEM of the authority that signed webhook.existingSecret" }}
{{- else }}
{{- if not $stored }}
{{- $ca := genCA $name 3650 }}
{{- $own := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $stored = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
{{- $authority = index $stored "ca.crt" }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{ toJson $stored }}
{{- end }}

{{- $resources := list }}
{{- range $kind, $names := .Values.resources }}
{{- $resources = concat $resources $names }}
{{- end }}
{{- range $kind, $path := dict "Mutating" "/mutate" "Validating" "/validate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $name }}
  {{- if $webhook.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: {{ $host }}
    admissionReviewVersions: [v1]
    # Let through unseen, a pod that asks only for memory would run with no card. The condition
    # below keeps every other pod from depending on us.
    failurePolicy: Fail
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}, path: {{ $path }}}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    {{- if eq $kind "Mutating" }}
    sideEffects: None
    reinvocationPolicy: IfNeeded
    objectSelector:
      matchExpressions:
        - {key: gpulot/webhook, operator: NotIn, values: [ignore]}
    {{- else }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: 25
    {{- end }}
    # A pod's own label cannot take it past the checks, but its namespace's can.
    namespaceSelector:
      matchExpressions:
        - {key: gpulot/webhook, operator: NotIn, values: [ignore]}
    matchConditions:
      - name: asks-for-shares
        expression: >-
          (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name in {{ toJson $resources }}))
{{- end }}
{{- end }}
