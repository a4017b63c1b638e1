# The operator creates or overwrites a VirtualCluster for whoever creates a restore, who must be allowed as much.
# It also opens a backup for them, which may be any cluster's in the namespace, and holds that cluster's keys.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubenest-authorize-restores
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kosmos.io]
        apiVersions: [v1alpha1]
        resources: [virtualclusterrestores]
        operations: [CREATE]
  variables:
    - name: cluster
      expression: authorizer.group('kosmos.io').resource('virtualclusters').namespace(request.namespace).name(object.spec.virtualCluster)
    - name: verbs
      expression: "object.?spec.overwrite.orValue('') == '' ? ['create'] : ['update', 'delete']"
  validations:
    - expression: variables.cluster.check(variables.verbs[0]).allowed() && (size(variables.verbs) == 1 || variables.cluster.check(variables.verbs[1]).allowed())
      reason: Forbidden
      messageExpression: "'this restore needs the right to ' + variables.verbs.join(' and ') + ' the VirtualCluster ' + object.spec.virtualCluster"
    - expression: authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()
      reason: Forbidden
      message: a restore needs the right to get the Secrets of its namespace, since a backup holds a cluster's keys
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubenest-authorize-restores
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  policyName: kubenest-authorize-restores
  validationActions: [Deny]
