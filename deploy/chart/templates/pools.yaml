# The operator creates VirtualClusters for whoever writes a pool's template, who must be allowed as much.
# It also gives their keys to claims.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubenest-authorize-pools
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kosmos.io]
        apiVersions: [v1alpha1]
        resources: [virtualclusterpools, virtualclusterpools/scale]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    - expression: authorizer.group('kosmos.io').resource('virtualclusters').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: a pool needs the right to create VirtualClusters in its namespace
    - expression: authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()
      reason: Forbidden
      message: a pool needs the right to get the Secrets of its namespace, since claims are given its clusters' kubeconfigs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubenest-authorize-pools
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  policyName: kubenest-authorize-pools
  validationActions: [Deny]
---
# With either label, a claim could be given the kubeconfig of any cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubenest-authorize-pool-labels
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kosmos.io]
        apiVersions: [v1alpha1]
        resources: [virtualclusters]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: labels-change
      expression: >-
        ['kosmos.io/pool', 'kosmos.io/claim-uid'].exists(key,
          object.metadata.?labels[?key].orValue('') != (oldObject == null ? '' : oldObject.metadata.?labels[?key].orValue('')))
  validations:
    - expression: authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()
      reason: Forbidden
      message: changing the labels kosmos.io/pool and kosmos.io/claim-uid needs the right to get the Secrets of the namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubenest-authorize-pool-labels
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  policyName: kubenest-authorize-pool-labels
  validationActions: [Deny]
