apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubenest-protect-virtualclusters
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kosmos.io]
        apiVersions: [v1alpha1]
        resources: [virtualclusters]
        operations: [DELETE]
  validations:
    - expression: "!oldObject.?spec.deletionProtection.orValue(false)"
      reason: Forbidden
      messageExpression: >-
        'spec.deletionProtection is set; lift it with: kubectl patch vc ' + oldObject.metadata.name +
        ' -n ' + oldObject.metadata.namespace + ' --type=merge -p \'{"spec":{"deletionProtection":false}}\''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubenest-protect-virtualclusters
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
spec:
  policyName: kubenest-protect-virtualclusters
  validationActions: [Deny]
---
# Deleting a namespace would take a protected cluster's Secrets and volumes with it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubenest-protect-namespaces
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
spec:
  # With Fail, no namespace could be deleted while the CRD is missing.
  failurePolicy: Ignore
  paramKind:
    apiVersion: kosmos.io/v1alpha1
    kind: VirtualCluster
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
  validations:
    - expression: >-
        params.metadata.namespace != oldObject.metadata.name || !params.?spec.deletionProtection.orValue(false)
      reason: Forbidden
      messageExpression: >-
        'the namespace holds a VirtualCluster with spec.deletionProtection; lift it with: kubectl patch vc ' +
        params.metadata.name + ' -n ' + params.metadata.namespace +
        ' --type=merge -p \'{"spec":{"deletionProtection":false}}\''
    # In a namespace that is being deleted no Job can start, and no claim stays.
    - expression: >-
        params.metadata.namespace != oldObject.metadata.name || params.?spec.deletionPolicy.orValue('Delete') == 'Delete'
      reason: Forbidden
      messageExpression: >-
        'the namespace holds the VirtualCluster ' + params.metadata.name + ', whose deletionPolicy ' + params.spec.deletionPolicy +
        ' cannot be followed once the namespace is being deleted; delete the cluster first, or set its policy to Delete'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubenest-protect-namespaces
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
spec:
  policyName: kubenest-protect-namespaces
  validationActions: [Deny]
  # With no namespace here, the parameters are the VirtualClusters of the namespace being deleted.
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubenest-warn-of-backups
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: kosmos.io/v1alpha1
    kind: VirtualClusterBackup
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
  validations:
    - expression: >-
        params.metadata.namespace != oldObject.metadata.name || !params.?status.sha256.hasValue()
      messageExpression: >-
        'the backups of ' + params.spec.virtualCluster + ' lose their key, in Secret ' + params.status.location.keySecret +
        (has(params.status.location.storage.volume) ? ', and their PersistentVolumeClaim ' + params.status.location.storage.volume.claimName : '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubenest-warn-of-backups
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
spec:
  policyName: kubenest-warn-of-backups
  validationActions: [Warn]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
