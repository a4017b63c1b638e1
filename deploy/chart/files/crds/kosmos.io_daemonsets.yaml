---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: daemonsets.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: DaemonSet
    listKind: DaemonSetList
    plural: daemonsets
    shortNames:
    - kdaemon
    - kds
    singular: daemonset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.desiredNumberScheduled
      name: Desired
      type: integer
    - jsonPath: .status.currentNumberScheduled
      name: Current
      type: integer
    - jsonPath: .status.numberReady
      name: Ready
      type: integer
    - jsonPath: .status.updatedNumberScheduled
      name: Up-to-date
      type: integer
    - jsonPath: .status.numberAvailable
      name: Available
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DaemonSet runs a pod on the nodes of the root and of every member that is a leaf, by making an ordinary DaemonSet of
          the same name in each. It needs ClusterTree's --daemonset-controller.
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
            description: spec is that of the DaemonSet in each cluster.
            properties:
              minReadySeconds:
                description: minReadySeconds is how long a pod must be ready to count
                  as available.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              revisionHistoryLimit:
                description: revisionHistoryLimit is how many earlier revisions each
                  cluster keeps; 10 unless set.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              selector:
                description: selector chooses the pods, and must match the template's
                  labels.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
              template:
                description: template is a pod template. It has no schema here, so
                  a mistake in it shows in the condition Ready.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              updateStrategy:
                description: updateStrategy says how each cluster replaces its pods.
                  The clusters do not wait for each other.
                properties:
                  rollingUpdate:
                    description: rollingUpdate sets the pace.
                    properties:
                      maxSurge:
                        anyOf:
                        - type: integer
                        - type: string
                        description: maxSurge is how many nodes may have a new pod
                          beside the old one; 0 unless set.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a percentage, or from 0 to 1000000
                          rule: type(self) == string || self >= 0 && self <= 1000000
                      maxUnavailable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: maxUnavailable is how many nodes may be without
                          an available pod; 1 unless set.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a percentage, or from 0 to 1000000
                          rule: type(self) == string || self >= 0 && self <= 1000000
                    type: object
                  type:
                    description: type is RollingUpdate, the default, or OnDelete.
                    enum:
                    - RollingUpdate
                    - OnDelete
                    type: string
                type: object
            required:
            - selector
            - template
            type: object
            x-kubernetes-validations:
            - message: selector cannot be changed
              rule: self.selector == oldSelf.selector
          status:
            description: status sums up all clusters.
            properties:
              collisionCount:
                description: collisionCount counts the collisions among the names
                  of revisions.
                format: int32
                type: integer
              conditions:
                description: conditions hold Ready, which tells that every node has
                  an available pod of the present template.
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
              currentNumberScheduled:
                description: currentNumberScheduled counts the nodes that should have
                  a pod and do.
                format: int32
                type: integer
              desiredNumberScheduled:
                description: desiredNumberScheduled counts the nodes that should have
                  a pod.
                format: int32
                type: integer
              numberAvailable:
                description: numberAvailable counts the nodes whose pod has been ready
                  for minReadySeconds.
                format: int32
                type: integer
              numberMisscheduled:
                description: numberMisscheduled counts the nodes that have a pod and
                  should not.
                format: int32
                type: integer
              numberReady:
                description: numberReady counts the nodes whose pod is ready.
                format: int32
                type: integer
              numberUnavailable:
                description: numberUnavailable counts the nodes that should have a
                  pod and have no available one.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              updatedNumberScheduled:
                description: updatedNumberScheduled counts the nodes whose pod is
                  of the present template.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
