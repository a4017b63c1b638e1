---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualclusterpools.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: VirtualClusterPool
    listKind: VirtualClusterPoolList
    plural: virtualclusterpools
    shortNames:
    - vcpool
    singular: virtualclusterpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.size
      name: Size
      type: integer
    - jsonPath: .status.ready
      name: Ready
      type: integer
    - jsonPath: .status.claimed
      name: Claimed
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VirtualClusterPool keeps ready VirtualClusters in its namespace, for VirtualClusterClaims to take.
          Deleting it deletes those that nobody has claimed.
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
            description: spec says which clusters to keep, and for whom.
            properties:
              allow:
                description: allow lists the other namespaces that may claim. The
                  pool's own always may.
                items:
                  description: NamespaceGrant admits namespaces to something that
                    they share.
                  properties:
                    namespaceSelector:
                      description: namespaceSelector admits namespaces by their labels.
                        Whoever can label a namespace can then admit it.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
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
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: namespaces are admitted by name.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: set
                  type: object
                  x-kubernetes-validations:
                  - message: set either namespaces or namespaceSelector; an empty
                      namespaceSelector matches every namespace
                    rule: has(self.namespaces) != has(self.namespaceSelector)
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              maxClusters:
                default: 20
                description: |-
                  maxClusters limits the pool's clusters, with those that are claimed or being deleted. Lowering it takes none
                  from a claim.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
              size:
                description: size is how many unclaimed clusters to keep. With 0,
                  each claim waits for a new one.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              template:
                description: template is what each cluster is made from. A change
                  replaces the unclaimed ones.
                properties:
                  metadata:
                    description: metadata is put on each.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations are the object's annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: labels are the object's labels.
                        type: object
                    type: object
                  spec:
                    description: spec is that of a VirtualCluster. It has no schema
                      here, so a mistake in it shows in the condition Ready.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
            required:
            - size
            type: object
            x-kubernetes-validations:
            - message: size must not exceed maxClusters
              rule: self.size <= self.maxClusters
          status:
            description: status counts the pool's clusters and claims.
            properties:
              claimed:
                description: claimed counts the clusters that claims have.
                format: int32
                type: integer
              conditions:
                description: conditions are Ready, which holds while the pool is full,
                  and otherwise Reconciling or Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              ready:
                description: ready counts the clusters that a claim can have at once.
                format: int32
                type: integer
              waiting:
                description: waiting counts the claims that wait for a cluster.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must start with a letter and have at most 34 lower-case
            letters, digits and hyphens, since clusters are named after it
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,32}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.size
        statusReplicasPath: .status.ready
      status: {}
