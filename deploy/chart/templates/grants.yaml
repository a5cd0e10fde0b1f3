{{- $name := printf "%s-grants" .Release.Name }}
# A grant is an annotation, which a pod's author could otherwise write, change or remove.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/status]}
  matchConditions:
    - name: changes-a-grant
      expression: >-
        ["volcano.sh/vgpu-ids-new", "volcano.sh/vgpu-node", "hami.io/vgpu-devices-allocated"].exists(key,
        object.metadata.?annotations[?key].orValue("") !=
        (oldObject == null ? "" : oldObject.metadata.?annotations[?key].orValue("")))
  validations:
    - expression: >-
        authorizer.group("").resource("pods").subresource("binding")
        .namespace(request.namespace).check("create").allowed()
      message: only a scheduler may write the annotations that say which GPUs a pod has
---
{{ include "gpulot.policyBinding" $name }}
