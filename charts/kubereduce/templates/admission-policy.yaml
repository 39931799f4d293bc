{{- /*
A job borrows the operator's right to create pods, and a pod can read any Secret of its namespace.
The policy covers every namespace, watched or not: a job planted today would start when its namespace is listed.
For the same reason it outlives an uninstall, as the CRDs do. Helm then cannot remove it in an upgrade either, so turning
it off leaves it in place, matching nothing.
*/}}
{{- if or .Values.admissionPolicy.enabled .Values.crds.install }}
{{- $name := include "kubereduce.fullname" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubereduce.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [mapreducejobs, mapreducejobs/status, scheduledmapreducejobs, scheduledmapreducejobs/status]
  matchConditions:
    {{- if not .Values.admissionPolicy.enabled }}
    - name: turned-off
      expression: "false"
    {{- end }}
    # The garbage collector may not create pods, yet must be able to remove finalizers and owner references.
    - name: changes-what-runs
      expression: >-
        oldObject == null
        || object.?spec != oldObject.?spec
        || object.?status != oldObject.?status
        || object.metadata.?labels != oldObject.metadata.?labels
        || object.metadata.?annotations != oldObject.metadata.?annotations
  validations:
    - expression: authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'a job runs pods, so ' + request.userInfo.username + ' needs permission to create pods in namespace '
        + request.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "kubereduce.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
