---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeconfigs.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: NodeConfig
    listKind: NodeConfigList
    plural: nodeconfigs
    singular: nodeconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.generation
      name: Generation
      type: integer
    - jsonPath: .status.observedGeneration
      name: Observed
      type: integer
    - jsonPath: .status.lastChangeTime
      name: Changed
      type: date
    - jsonPath: .status.problem
      name: Problem
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeConfig is all that the link puts on one node. It has the name of the ClusterNode. The link's manager writes it,
          and copies it to the node's own cluster, where the agent reads it.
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
            description: spec is what the node is to have.
            properties:
              arps:
                description: arps give the hardware address behind each peer's tunnel
                  address.
                items:
                  description: LinkNeighbour pairs a peer's hardware address with
                    another of its addresses.
                  properties:
                    dev:
                      description: dev is the device that leads to the peer.
                      type: string
                    ip:
                      description: 'ip is the peer''s address: in the tunnel for arps,
                        and that of its node for fdbs.'
                      type: string
                    mac:
                      description: mac is the hardware address.
                      type: string
                  required:
                  - dev
                  - ip
                  - mac
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              devices:
                description: devices are its tunnels.
                items:
                  description: LinkDevice is a tunnel device.
                  properties:
                    addr:
                      description: addr is its address, with the length of the prefix.
                      type: string
                    bindDev:
                      description: bindDev is the interface that it leaves by, if
                        one is chosen.
                      type: string
                    id:
                      description: id is the VXLAN network identifier.
                      format: int32
                      maximum: 16777215
                      minimum: 1
                      type: integer
                    local:
                      description: local is the node's address, at which the tunnel
                        ends.
                      type: string
                    mac:
                      description: mac is its hardware address.
                      type: string
                    mtu:
                      description: mtu is the largest packet that it takes.
                      format: int32
                      maximum: 65535
                      minimum: 576
                      type: integer
                    name:
                      description: name is the device's.
                      type: string
                    port:
                      description: port is the UDP port.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    type:
                      description: type is vxlan.
                      enum:
                      - vxlan
                      type: string
                  required:
                  - addr
                  - id
                  - local
                  - mac
                  - mtu
                  - name
                  - port
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              fdbs:
                description: fdbs give the node address behind each peer's hardware
                  address.
                items:
                  description: LinkNeighbour pairs a peer's hardware address with
                    another of its addresses.
                  properties:
                    dev:
                      description: dev is the device that leads to the peer.
                      type: string
                    ip:
                      description: 'ip is the peer''s address: in the tunnel for arps,
                        and that of its node for fdbs.'
                      type: string
                    mac:
                      description: mac is the hardware address.
                      type: string
                  required:
                  - dev
                  - ip
                  - mac
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              probe:
                description: probe has a gateway watch its standby, or the standby
                  its gateway.
                properties:
                  address:
                    description: address is the tunnel address of the node that is
                      watched.
                    type: string
                  answers:
                    description: answers in a row make it found again.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  misses:
                    description: misses in a row make it lost. It gets ten times as
                      many until it has answered once.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  term:
                    description: term is that of the Cluster's election.
                    format: int64
                    type: integer
                required:
                - address
                - answers
                - misses
                - term
                type: object
              routes:
                description: routes lead into the tunnels. They are kept in routing
                  tables of their own.
                items:
                  description: LinkRoute leads into a tunnel.
                  properties:
                    cidr:
                      description: cidr is the destination.
                      type: string
                    dev:
                      description: dev is the device.
                      type: string
                    gw:
                      description: gw is the tunnel address of the next node. The
                        route to that address itself has none.
                      type: string
                    in:
                      description: in limits the route to packets that came through
                        this device.
                      type: string
                  required:
                  - cidr
                  - dev
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              rules:
                description: rules filter and translate packets, in this order.
                items:
                  description: LinkRule acts on the packets that match all that it
                    sets.
                  properties:
                    action:
                      description: action is what is done.
                      enum:
                      - accept
                      - drop
                      - keepSource
                      - masquerade
                      - clampMSS
                      - mapSource
                      - mapDestination
                      type: string
                    chain:
                      description: chain is the point on a packet's way at which the
                        rule applies.
                      enum:
                      - arrival
                      - input
                      - forward
                      - nat
                      - departure
                      type: string
                    from:
                      description: from is the range that the packet's source is in.
                      type: string
                    fromPeers:
                      description: fromPeers names a device whose fdbs have the packet's
                        source.
                      type: string
                    in:
                      description: in is the device that the packet came through.
                      type: string
                    mapTo:
                      description: mapTo is the range for mapSource and mapDestination.
                      type: string
                    mark:
                      description: mark matches a packet whose mark has any of these
                        bits.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    mss:
                      description: mss is the largest TCP segment, for clampMSS.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    out:
                      description: out is the device that it leaves by.
                      type: string
                    port:
                      description: port is the UDP port that it goes to.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    to:
                      description: to is the range that the packet's destination is
                        in.
                      type: string
                    toPeers:
                      description: toPeers names a device whose fdbs have the packet's
                        destination.
                      type: string
                  required:
                  - action
                  - chain
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: status is its agent's answer.
            properties:
              interfaceMTU:
                description: interfaceMTU is that of the interface which the tunnels
                  leave by.
                format: int64
                type: integer
              lastChangeTime:
                description: lastChangeTime is when the agent last changed the node,
                  for a new spec or to repair it.
                format: date-time
                type: string
              lastSyncTime:
                description: lastSyncTime is when the agent last had news. It compares
                  the node with the spec every few seconds, and writes nothing if
                  they agree.
                format: date-time
                type: string
              lostInTerm:
                description: lostInTerm repeats the probe's term while the other node
                  is lost.
                format: int64
                type: integer
              observedGeneration:
                description: observedGeneration is the metadata.generation that the
                  agent has applied, or failed to.
                format: int64
                type: integer
              problem:
                description: problem says what has failed.
                maxLength: 1024
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
