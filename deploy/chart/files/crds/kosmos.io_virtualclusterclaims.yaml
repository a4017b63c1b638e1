---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualclusterclaims.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: VirtualClusterClaim
    listKind: VirtualClusterClaimList
    plural: virtualclusterclaims
    shortNames:
    - vcclaim
    singular: virtualclusterclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool.name
      name: Pool
      type: string
    - jsonPath: .status.virtualCluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.expiryTime
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VirtualClusterClaim takes one ready cluster out of a VirtualClusterPool. The cluster's admin kubeconfig is put in
          the Secret <name>-kubeconfig, under the key kubeconfig. Deleting the claim deletes the cluster.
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
            description: spec names the pool.
            properties:
              lifetime:
                description: lifetime has the claim and its cluster deleted so long
                  after status.boundTime. It can be changed until then.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 87600h, such as 90m
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('87600h')
              pool:
                description: pool is where the cluster comes from.
                properties:
                  name:
                    description: name is the pool's.
                    maxLength: 34
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: namespace is the claim's unless set.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
            required:
            - pool
            type: object
          status:
            description: status names the cluster.
            properties:
              boundTime:
                description: boundTime is when the claim got its cluster.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions are Ready, which holds while the cluster is ready and the Secret has its kubeconfig, and otherwise
                  Reconciling or Stalled.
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
              endpoint:
                description: endpoint is the URL of its API server.
                type: string
              expiryTime:
                description: expiryTime is when the claim will be deleted.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              virtualCluster:
                description: virtualCluster is the cluster's name, in the pool's namespace.
                  A claim never gets a second one.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 242 characters, since a Secret
            is named after it
          rule: size(self.metadata.name) <= 242
    served: true
    storage: true
    subresources:
      status: {}
