---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusternodes.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: ClusterNode
    listKind: ClusterNodeList
    plural: clusternodes
    singular: clusternode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.roles[*]
      name: Roles
      type: string
    - jsonPath: .spec.ip
      name: IP
      type: string
    - jsonPath: .spec.ip6
      name: IP6
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .spec.podCIDRs
      name: Pods
      priority: 1
      type: string
    - jsonPath: .spec.interfaceName
      name: Interface
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterNode is what the link knows of a Node of a linked cluster.
          The link's manager writes it.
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
            description: spec has the Node's addresses.
            properties:
              clusterName:
                description: clusterName is its Cluster.
                type: string
              interfaceName:
                description: interfaceName is the interface that its tunnels leave
                  by, if one is chosen.
                type: string
              ip:
                description: ip is where its IPv4 tunnels end.
                type: string
              ip6:
                description: ip6 is where its IPv6 tunnels end.
                type: string
              nodeName:
                description: nodeName is its name there.
                type: string
              podCIDRs:
                description: podCIDRs hold its pods.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              roles:
                description: roles hold gateway or standby, and are empty for any
                  other Node.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterName
            - nodeName
            type: object
          status:
            description: status tells how it is.
            properties:
              gatewayRank:
                description: gatewayRank is higher for a better gateway, and zero
                  for a Node that cannot be one.
                format: int64
                type: integer
              ready:
                description: ready repeats the Node's condition.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
