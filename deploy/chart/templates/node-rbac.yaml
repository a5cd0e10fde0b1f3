{{- include "gpulot.fillValues" . }}
{{- $name := printf "%s-node" .Release.Name }}
{{- define "gpulot.nodeRules" -}}
# Labels and annotations go through the status too, which leaves the spec out of reach.
- {apiGroups: [""], resources: [nodes/status], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
# These stay when no rule asks for DRA any more, since prepared claims may still be running.
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
{{- end }}
{{ include "gpulot.account" (dict "root" . "name" "node" "clusterRules" (include "gpulot.nodeRules" .)) }}
---
# RBAC cannot say "its own Node", so this does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status, pods/status]}
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: is-gpulot
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  variables:
    - name: own
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
  validations:
    - expression: >-
        [dyn(object), dyn(oldObject)].all(o, o == null ||
        (request.resource.resource == "nodes" ? o.metadata.name : o.spec.?nodeName.orValue("")) in variables.own)
      message: gpulot-kube node may change only the Node that it runs on, and that Node's pods and slices
    - expression: >-
        request.resource.resource != "pods" || (object.status == oldObject.status &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}))
      message: gpulot-kube node may not change a pod's status or labels
---
{{ include "gpulot.policyBinding" $name }}
