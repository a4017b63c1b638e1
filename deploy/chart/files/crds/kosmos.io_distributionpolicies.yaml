---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: distributionpolicies.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: DistributionPolicy
    listKind: DistributionPolicyList
    plural: distributionpolicies
    shortNames:
    - dp
    singular: distributionpolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DistributionPolicy says on which kind of Node pods of its namespace may run. It comes before every
          ClusterDistributionPolicy, and has effect once `kosmosctl install -m scheduler` has run.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec chooses pods, and their Nodes.
            properties:
              policyTerms:
                description: policyTerms describe Nodes.
                items:
                  description: PolicyTerm describes Nodes.
                  properties:
                    advancedTerm:
                      description: advancedTerm admits the Nodes that satisfy any
                        of its parts.
                      minProperties: 1
                      properties:
                        nodeName:
                          description: nodeName admits one Node.
                          maxLength: 253
                          minLength: 1
                          type: string
                        nodeSelector:
                          additionalProperties:
                            type: string
                          description: nodeSelector admits the Nodes that have all
                            these labels.
                          maxProperties: 64
                          minProperties: 1
                          type: object
                        tolerations:
                          description: tolerations admit the Nodes with a taint that
                            one of them tolerates. They are added to the pods.
                          items:
                            description: DistributionToleration is checked as a pod's
                              toleration is, since a bad one would have the selected
                              pods refused.
                            properties:
                              effect:
                                description: effect is the taint's. Without it all
                                  effects match.
                                enum:
                                - ""
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                              key:
                                description: key is the taint's. Without it all taints
                                  match.
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              operator:
                                default: Equal
                                description: operator is Equal, or Exists for any
                                  value.
                                enum:
                                - Equal
                                - Exists
                                type: string
                              tolerationSeconds:
                                description: tolerationSeconds is how long a pod stays
                                  on a Node that gets the taint.
                                format: int64
                                type: integer
                              value:
                                description: value is the taint's.
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: operator Exists takes no value, and Equal needs
                                a key
                              rule: 'self.operator == ''Exists'' ? !has(self.value)
                                || size(self.value) == 0 : has(self.key) && size(self.key)
                                > 0'
                            - message: tolerationSeconds needs the effect NoExecute
                              rule: '!has(self.tolerationSeconds) || has(self.effect)
                                && self.effect == ''NoExecute'''
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    name:
                      description: name is what policyName refers to.
                      maxLength: 63
                      minLength: 1
                      type: string
                    nodeType:
                      default: mix
                      description: nodeType is host for ordinary Nodes, leaf for leaf
                        Nodes, mix for both, or adv for those of advancedTerm.
                      enum:
                      - host
                      - leaf
                      - mix
                      - adv
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: nodeType adv needs advancedTerm, and no other takes it
                    rule: has(self.advancedTerm) == (self.nodeType == 'adv')
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              resourceSelectors:
                description: resourceSelectors give pods a term. A match by name comes
                  first, then the longest prefix, then labels.
                items:
                  description: ResourceSelector gives a term to the pods that match
                    any of its name, namePrefix and labelSelector.
                  properties:
                    labelSelector:
                      description: labelSelector is matched against the pods' labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions must all hold.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                          x-kubernetes-validations:
                          - message: operator must be In or NotIn with values, or
                              Exists or DoesNotExist without
                            rule: 'self.all(e, e.operator in (has(e.values) && size(e.values)
                              > 0 ? [''In'', ''NotIn''] : [''Exists'', ''DoesNotExist'']))'
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: matchLabels must all be on the pod.
                          maxProperties: 64
                          type: object
                      type: object
                    name:
                      description: name is a pod's.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namePrefix:
                      description: namePrefix is how the pods' names begin.
                      maxLength: 253
                      minLength: 1
                      type: string
                    policyName:
                      description: policyName is the name of one of policyTerms.
                      maxLength: 63
                      type: string
                  required:
                  - policyName
                  type: object
                  x-kubernetes-validations:
                  - message: set name, namePrefix or labelSelector; an empty labelSelector
                      matches every pod
                    rule: has(self.name) || has(self.namePrefix) || has(self.labelSelector)
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
            required:
            - policyTerms
            - resourceSelectors
            type: object
            x-kubernetes-validations:
            - message: each policyName must be the name of one of policyTerms
              rule: self.resourceSelectors.all(s, self.policyTerms.exists(t, t.name
                == s.policyName))
        required:
        - spec
        type: object
    served: true
    storage: true
