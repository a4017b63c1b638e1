---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusters.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.readyNodes
      name: Nodes
      type: string
    - jsonPath: .spec.clusterLinkOptions.networkType
      name: Network_Type
      type: string
    - jsonPath: .spec.clusterLinkOptions.ipFamily
      name: IP_Family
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
          Cluster is another Kubernetes cluster that has joined this one, the root. It can lend its machines, run tenants'
          control planes, and appear here as leaf Nodes. `kosmosctl join cluster` makes it.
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
            default: {}
            description: spec says how to reach the cluster, and what it is used for.
            properties:
              clusterLinkOptions:
                description: clusterLinkOptions connect the cluster's pod network
                  to the others'.
                properties:
                  autodetectionMethod:
                    description: |-
                      autodetectionMethod chooses among a Node's addresses: kubernetes-internal-ip, which is the default,
                      kubernetes-external-ip, or cidr= and ranges separated by commas.
                    maxLength: 512
                    pattern: ^(kubernetes-(in|ex)ternal-ip|cidr=[0-9a-fA-F.:/, ]+)?$
                    type: string
                  bridgeCIDRs:
                    default:
                      ip: 220.0.0.0/8
                      ip6: 9470::/16
                    description: bridgeCIDRs hold the addresses of the tunnel devices
                      between clusters.
                    properties:
                      ip:
                        description: ip is the IPv4 range.
                        maxLength: 49
                        pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                        type: string
                      ip6:
                        description: ip6 is the IPv6 range.
                        maxLength: 49
                        pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                        type: string
                    type: object
                  cni:
                    default: calico
                    description: |-
                      cni names the cluster's network plugin. With calico, a node's pod ranges are its Calico blocks if the cluster has
                      any. Otherwise they are the Node's podCIDRs.
                    maxLength: 63
                    type: string
                  defaultNICName:
                    default: '*'
                    description: defaultNICName is the interface that tunnels leave
                      by; * leaves that to the node's routes.
                    maxLength: 15
                    type: string
                  enable:
                    default: true
                    description: enable connects it.
                    type: boolean
                  globalCIDRsMap:
                    additionalProperties:
                      description: LinkRange is a range of addresses in any notation.
                      maxLength: 49
                      pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                      type: string
                    description: globalCIDRsMap gives, for a pod or Service range
                      of the cluster, the range of the same size under which the others
                      know it.
                    maxProperties: 32
                    type: object
                  ipFamily:
                    default: all
                    description: ipFamily is ipv4, ipv6, or all for those in which
                      the cluster has both pods and node addresses.
                    enum:
                    - all
                    - ipv4
                    - ipv6
                    type: string
                  localCIDRs:
                    default:
                      ip: 210.0.0.0/8
                      ip6: 9480::/16
                    description: localCIDRs hold the addresses of the tunnel devices
                      within the cluster.
                    properties:
                      ip:
                        description: ip is the IPv4 range.
                        maxLength: 49
                        pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                        type: string
                      ip6:
                        description: ip6 is the IPv6 range.
                        maxLength: 49
                        pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                        type: string
                    type: object
                  mtu:
                    description: mtu is the largest packet that the network between
                      this cluster and the others carries. Without it that is 1500.
                    format: int32
                    maximum: 9216
                    minimum: 1000
                    type: integer
                  networkType:
                    default: p2p
                    description: networkType is p2p, in which each node has tunnels
                      to the other clusters, or gateway, in which one node has.
                    enum:
                    - p2p
                    - gateway
                    type: string
                  nicNodeNames:
                    description: nicNodeNames give the nodes whose tunnels use another
                      interface than defaultNICName.
                    items:
                      description: NICNodeNames give some nodes an interface.
                      properties:
                        interfaceName:
                          description: interfaceName is the interface.
                          maxLength: 15
                          type: string
                        nodeName:
                          description: nodeName lists the nodes.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - interfaceName
                      - nodeName
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  podCIDRs:
                    description: podCIDRs are the cluster's pod ranges. Without them,
                      those in kubeadm's configuration are used.
                    items:
                      description: LinkRange is a range of addresses in any notation.
                      maxLength: 49
                      pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  serviceCIDRs:
                    description: serviceCIDRs are the cluster's Service ranges. Without
                      them, its ServiceCIDR objects or kubeadm's configuration tell.
                    items:
                      description: LinkRange is a range of addresses in any notation.
                      maxLength: 49
                      pattern: ^[0-9a-fA-F.:]+/[0-9]{1,3}$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  useIPPool:
                    description: useIPPool takes the cluster's pod ranges from Calico's
                      IPPools.
                    type: boolean
                type: object
              clusterTreeOptions:
                description: clusterTreeOptions make the cluster appear in the root
                  as leaf Nodes.
                properties:
                  enable:
                    default: true
                    description: enable gives the member leaf Nodes. Pods that are
                      bound to those run in the member.
                    type: boolean
                  leafModels:
                    description: |-
                      leafModels divide the member into leaf Nodes. Without a selector in the first there is one Node, kosmos-<cluster>,
                      for all of it; with nodeName one for each node named; with labelSelector one for each group.
                    items:
                      description: LeafModel describes one leaf Node.
                      properties:
                        labels:
                          additionalProperties:
                            type: string
                          description: labels are put on the leaf Node.
                          type: object
                        leafNodeName:
                          description: leafNodeName names a group, whose Node is kosmos-<leafNodeName>-<index>.
                          maxLength: 253
                          type: string
                        nodeSelector:
                          description: nodeSelector chooses the member's nodes that
                            the leaf Node stands for.
                          properties:
                            labelSelector:
                              description: labelSelector chooses a group of the member's
                                nodes, which share one leaf Node.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                            nodeName:
                              description: nodeName names one node of the member,
                                whose leaf Node has the same name.
                              maxLength: 253
                              type: string
                          type: object
                        taints:
                          description: taints are put on the leaf Node, beside the
                            one that marks it as a leaf.
                          items:
                            description: |-
                              The node this Taint is attached to has the "effect" on
                              any pod that does not tolerate the Taint.
                            properties:
                              effect:
                                description: |-
                                  Required. The effect of the taint on pods
                                  that do not tolerate the taint.
                                  Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                                type: string
                              key:
                                description: Required. The taint key to be applied
                                  to a node.
                                type: string
                              timeAdded:
                                description: TimeAdded represents the time at which
                                  the taint was added.
                                format: date-time
                                type: string
                              value:
                                description: The taint value corresponding to the
                                  taint key.
                                type: string
                            required:
                            - effect
                            - key
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              credentialsSecret:
                description: credentialsSecret names a Secret in the operator's namespace,
                  whose key kubeconfig leads to the cluster.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              hostOptions:
                description: hostOptions make the cluster a host beside the root.
                properties:
                  allow:
                    description: allow lists the namespaces whose VirtualClusters
                      may run there; without it all may. Tightening it puts none out.
                    items:
                      description: NamespaceGrant admits namespaces to something that
                        they share.
                      properties:
                        namespaceSelector:
                          description: namespaceSelector admits namespaces by their
                            labels. Whoever can label a namespace can then admit it.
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
                  controlPlanes:
                    description: controlPlanes lets it run the control planes of VirtualClusters.
                    type: boolean
                  machines:
                    description: machines gives each of its Nodes a GlobalNode, in
                      the state reserved.
                    type: boolean
                  maxControlPlanes:
                    description: maxControlPlanes is how many control planes may run
                      in the cluster. Without it there is no limit. Lowering it puts
                      none out.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              imageRepository:
                description: imageRepository is where the cluster pulls those of Kubenest's
                  own images that run in it.
                maxLength: 253
                type: string
              kubeconfig:
                description: |-
                  kubeconfig leads to the cluster, as in Kosmos. Whoever may read this object can use it, and it is not renewed:
                  prefer credentialsSecret.
                format: byte
                maxLength: 262144
                type: string
              namespace:
                default: kosmos-system
                description: namespace is the one in the cluster that holds Kubenest's
                  service account.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            type: object
            x-kubernetes-validations:
            - message: set either kubeconfig or credentialsSecret
              rule: '!has(self.kubeconfig) || !has(self.credentialsSecret)'
          status:
            description: status tells of its health and capacity.
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: allocatable is what its Ready Nodes offer pods together.
                type: object
              clusterID:
                description: clusterID is the UID of its namespace kube-system. Once
                  it is set, credentials that lead elsewhere are refused.
                type: string
              clusterLinkStatus:
                description: clusterLinkStatus tells of its networks.
                properties:
                  gateway:
                    description: gateway is the Node through which other clusters
                      reach its Services, and in gateway mode its pods.
                    type: string
                  podCIDRs:
                    description: podCIDRs are its pod ranges.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  serviceCIDRs:
                    description: serviceCIDRs are its Service ranges.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  standby:
                    description: standby is the Node that watches the gateway, and
                      takes its place.
                    type: string
                  term:
                    description: term grows with each change of gateway or standby.
                    format: int64
                    type: integer
                type: object
              clusterTreeStatus:
                description: clusterTreeStatus tells of its leaf Nodes.
                properties:
                  leafNodeItems:
                    description: leafNodeItems are the leaf Nodes.
                    items:
                      description: LeafNodeItem names a leaf Node.
                      properties:
                        leafNodeName:
                          description: leafNodeName is the Node's name in the root.
                          type: string
                      required:
                      - leafNodeName
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              conditions:
                description: conditions tell of the cluster's health, and of each
                  use that the spec asks for.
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
              credentialsExpiry:
                description: credentialsExpiry is when the credential in use ends,
                  if it says so.
                format: date-time
                type: string
              kubernetesVersion:
                description: kubernetesVersion is that of its API server.
                type: string
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              readyNodes:
                description: 'readyNodes is for display: its Ready Nodes, a slash,
                  and all its Nodes.'
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 lower-case letters, digits and
            hyphens, since it goes into labels
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
