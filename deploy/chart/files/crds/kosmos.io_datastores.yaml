---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: datastores.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: DataStore
    listKind: DataStoreList
    plural: datastores
    singular: datastore
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.etcdVersion
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Healthy")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DataStore is an etcd that an admin runs and many VirtualClusters share, each with a prefix and a user of its own.
          A VirtualCluster names it in spec.datastore.shared.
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
            description: spec says how to reach etcd, and who may use it.
            properties:
              acceptEtcdClusterID:
                description: |-
                  acceptEtcdClusterID lets changed endpoints lead to another etcd than the one that the clusters use, if that has
                  this cluster ID, in hexadecimal. Stop the old etcd first: what is written there after the copy was made is lost.
                maxLength: 16
                pattern: ^[1-9a-f][0-9a-f]*$
                type: string
              allow:
                description: |-
                  allow lists the namespaces whose VirtualClusters may use the store; without it none may. It governs new
                  clusters: tightening it puts none out.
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
              compactionInterval:
                default: 5m
                description: compactionInterval is how often the operator compacts
                  etcd, and how much history it then leaves.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 10s to 24h, such as 5m
                  rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                    >= duration('10s') && duration(self) <= duration('24h')
              credentialsSecret:
                description: |-
                  credentialsSecret names a Secret in the operator's namespace. Its ca.crt verifies the members. tls.crt and
                  tls.key are of an etcd user with the role root. client-ca.crt and client-ca.key are a CA that etcd trusts for
                  clients, with which the operator issues each cluster's certificate.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              enableAuthentication:
                description: |-
                  enableAuthentication lets the operator turn etcd's authentication on, provided that etcd holds no key outside
                  the prefix. Otherwise an etcd that has it off is refused.
                type: boolean
              endpoints:
                description: |-
                  endpoints are the client URLs of etcd's members, one for each, as the operator and the host's pods reach them.
                  A change restarts the API servers of every cluster in the store.
                items:
                  description: EtcdEndpoint is the client URL of one etcd member.
                  maxLength: 270
                  type: string
                  x-kubernetes-validations:
                  - message: must be an https URL with a port and no path, such as
                      https://etcd-0.example.com:2379
                    rule: self.matches('^https://([a-z0-9][-a-z0-9.]*|[[][0-9a-f:.]+]):[0-9]{1,5}$')
                maxItems: 9
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              maxClusters:
                description: maxClusters is how many VirtualClusters may use the store.
                  Without it there is no limit. Lowering it puts none out.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              prefix:
                default: /kubenest/
                description: prefix starts every key that is written for this DataStore.
                  Hosts that share one etcd each need their own.
                maxLength: 65
                type: string
                x-kubernetes-validations:
                - message: must be one lower-case word between slashes, such as /kubenest/
                  rule: self.matches('^/[a-z0-9][-a-z0-9]*/$')
                - message: is immutable
                  rule: self == oldSelf
            required:
            - credentialsSecret
            - endpoints
            type: object
          status:
            description: status tells whether it can be used.
            properties:
              clusters:
                description: clusters is the number of VirtualClusters in the store.
                format: int32
                type: integer
              conditions:
                description: |-
                  conditions are Ready, which tells that etcd takes writes and keeps its users apart; Healthy, which also needs
                  every member to answer and have room; and Deleting, while clusters hold a deletion back.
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
              endpoints:
                description: endpoints are the last of spec.endpoints that worked,
                  and so those that the clusters are given.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              etcdClusterID:
                description: etcdClusterID is the cluster ID of the etcd at status.endpoints,
                  in hexadecimal.
                type: string
              etcdVersion:
                description: etcdVersion is that of the oldest member that answers.
                type: string
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
