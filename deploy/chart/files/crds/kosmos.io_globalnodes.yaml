---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: globalnodes.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: GlobalNode
    listKind: GlobalNodeList
    plural: globalnodes
    singular: globalnode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeIP
      name: Node_IP
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .status.virtualCluster
      name: Virtual_Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="AgentReady")].reason
      name: Agent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.homeCluster
      name: Home
      priority: 1
      type: string
    - jsonPath: .status.kubeletVersion
      name: Kubelet
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Lendable")].message
      name: Lendable
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GlobalNode is a machine in the pool. The operator makes one for each Node of the host, and of each Cluster with
          hostOptions.machines, in the state reserved, and keeps it while the machine is lent. Set spec.state to free to let
          VirtualClusters borrow the machine. Its Node there has the name of this object.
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
            default:
              state: free
            description: spec says what the machine is and who may use it.
            properties:
              claimRef:
                description: claimRef names the VirtualCluster that holds the machine.
                  Nothing else lets the operator move it.
                properties:
                  name:
                    description: name is the VirtualCluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: namespace is the VirtualCluster's namespace.
                    maxLength: 63
                    minLength: 1
                    type: string
                  uid:
                    description: uid tells the VirtualCluster from a later one of
                      the same name.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
              enrolment:
                description: enrolment lets a new node-agent enrol once. `kosmosctl
                  join token` sets it, and the operator removes it.
                properties:
                  voucher:
                    description: voucher is a DER certificate that recognises the
                      token's holder and expires with the token. It is not secret.
                    format: byte
                    maxLength: 4096
                    type: string
                required:
                - voucher
                type: object
              hold:
                description: |-
                  hold keeps the machine out of every cluster once it has left its VirtualCluster. A cluster whose returnPolicy
                  is Hold sets it; `kosmosctl node release` clears it.
                type: boolean
              homeCluster:
                description: homeCluster is the Cluster that the machine returns to.
                  Empty means the root. It cannot change.
                maxLength: 63
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                type: string
                x-kubernetes-validations:
                - message: must be left empty for the root
                  rule: self != 'kosmos-control-cluster'
              labels:
                additionalProperties:
                  type: string
                description: |-
                  labels are what promote policies select by. They follow the Node at home, are put on the Node in a
                  VirtualCluster, and come back with the machine. The operator adds kosmos.io/home-cluster.
                type: object
              nodeIP:
                description: nodeIP is where the machine's node-agent is reached.
                  It follows the Node's address.
                maxLength: 45
                type: string
                x-kubernetes-validations:
                - message: must be an IP address
                  rule: self == '' || isIP(self)
              nodeName:
                description: nodeName is the name of the machine's Node at home. It
                  defaults to the name of this object, and cannot change.
                maxLength: 253
                type: string
              returning:
                description: returning tells that the claim is ending. The operator
                  removes claimRef once the machine is back.
                type: boolean
              state:
                default: free
                description: |-
                  state is reserved (the machine stays in the host), free (it works for the host until a VirtualCluster borrows
                  it) or occupied (a VirtualCluster holds it).
                enum:
                - reserved
                - free
                - occupied
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .state
              message: must stay occupied while a VirtualCluster holds the machine;
                lower that cluster's nodeCount to get it back
              rule: '!has(self.claimRef) || self.state == ''occupied'''
            - fieldPath: .state
              message: becomes occupied only through a claim; set free or reserved
              rule: has(self.claimRef) || self.state != 'occupied'
            - fieldPath: .returning
              message: needs a claimRef
              rule: has(self.claimRef) || !self.?returning.orValue(false)
            - fieldPath: .claimRef
              message: is removed by the operator once the machine is back; lower
                the VirtualCluster's nodeCount
              rule: '!has(oldSelf.claimRef) || has(self.claimRef) || oldSelf.?returning.orValue(false)'
            - fieldPath: .claimRef
              message: cannot pass from one VirtualCluster to another
              rule: '!has(oldSelf.claimRef) || !has(self.claimRef) || self.claimRef
                == oldSelf.claimRef'
            - fieldPath: .homeCluster
              message: is immutable
              rule: 'self.?homeCluster.orValue("") == "" ? oldSelf.?homeCluster.orValue("")
                == "" : has(oldSelf.homeCluster) && self.homeCluster == oldSelf.homeCluster'
          status:
            description: status is what the operator has observed.
            properties:
              addresses:
                description: addresses are those that the machine's Node had when
                  it was last in the host.
                items:
                  description: NodeAddress contains information for the node's address.
                  properties:
                    address:
                      description: The node address.
                      type: string
                    type:
                      description: Node address type, one of Hostname, ExternalIP
                        or InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              agentVersion:
                description: agentVersion is the version of the machine's node-agent.
                type: string
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: allocatable is what the machine offered pods when it
                  was last in the host.
                type: object
              conditions:
                description: |-
                  conditions are Ready (the machine is a Ready Node where it belongs; the reason follows a move step by step),
                  AgentReady, Lendable, Moving during a move, Quarantined while a clean-up cannot be finished, and
                  KubeletUpgrading while its VirtualCluster gives it a newer kubelet.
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
              credentials:
                description: credentials tells what the kubelet was last known to
                  hold, while the machine is in a VirtualCluster.
                properties:
                  expiryTime:
                    description: expiryTime is when the certificates that it was given
                      end.
                    format: date-time
                    type: string
                  trust:
                    description: trust is a digest of the CAs that it accepts, and
                      of the last rotation or renewal that it has been through.
                    type: string
                required:
                - trust
                type: object
              departure:
                description: departure is present from when the machine starts to
                  leave the host until it is back.
                properties:
                  admitted:
                    description: admitted tells that the machine was given a tenant's
                      credentials, so that the tenant may have had root on it.
                    type: boolean
                  annotations:
                    additionalProperties:
                      type: string
                    description: annotations are the Node's.
                    type: object
                  epoch:
                    description: epoch is the number of orders that the node-agent
                      had carried out by then.
                    format: int64
                    type: integer
                  joinDeadline:
                    description: joinDeadline is when the machine is rolled back if
                      it has not joined.
                    format: date-time
                    type: string
                  joined:
                    description: joined tells that the machine's kubelet has reported
                      to the tenant, and that it has not been ordered out since.
                    type: boolean
                  namespace:
                    description: namespace is that of the VirtualCluster that took
                      the machine. The machine counts against its quotas.
                    type: string
                  orderTime:
                    description: orderTime is when the machine was ordered out of
                      the host.
                    format: date-time
                    type: string
                  podCIDRs:
                    description: podCIDRs are the Node's, which it gets back unless
                      another Node has taken them.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  providerID:
                    description: providerID is the Node's spec.providerID.
                    type: string
                  recalled:
                    description: recalled tells that the machine was given credentials
                      for the host again.
                    type: boolean
                  taints:
                    description: taints are those of the Node's taints that Kubernetes
                      does not manage.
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
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  unschedulable:
                    description: unschedulable tells that the Node was cordoned already.
                    type: boolean
                required:
                - epoch
                type: object
              drainStartTime:
                description: drainStartTime is present while the machine is being
                  drained.
                format: date-time
                type: string
              failedJoin:
                description: failedJoin tells of the last time that the machine was
                  rolled back because it did not get into a VirtualCluster.
                properties:
                  claimRef:
                    description: claimRef names the VirtualCluster, which passes the
                      machine over for a while.
                    properties:
                      name:
                        description: name is the VirtualCluster's name.
                        maxLength: 63
                        minLength: 1
                        type: string
                      namespace:
                        description: namespace is the VirtualCluster's namespace.
                        maxLength: 63
                        minLength: 1
                        type: string
                      uid:
                        description: uid tells the VirtualCluster from a later one
                          of the same name.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - name
                    - namespace
                    - uid
                    type: object
                  message:
                    description: message says what the machine was waiting for then.
                    type: string
                  time:
                    description: time is when the operator gave up.
                    format: date-time
                    type: string
                required:
                - claimRef
                - message
                - time
                type: object
              kubeletVersion:
                description: kubeletVersion is the version of the machine's own kubelet,
                  which it runs in the host.
                type: string
              location:
                description: 'location is the cluster that the machine is in: Home,
                  Tenant, or Nowhere while it is between two or on hold.'
                type: string
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              tenantKubelet:
                description: tenantKubelet tells of the kubelet while the machine
                  is in a VirtualCluster.
                properties:
                  architecture:
                    description: architecture is the machine's, such as amd64. It
                      is empty if the node-agent is too old to replace the kubelet.
                    type: string
                  downloaded:
                    description: downloaded is the version of a kubelet that the machine
                      has downloaded and verified, and does not run yet.
                    type: string
                  version:
                    description: version is the one that the machine's Node reports.
                    type: string
                type: object
              virtualCluster:
                description: virtualCluster is the name of the VirtualCluster that
                  holds the machine; spec.claimRef has its namespace.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.nodeName
          message: is immutable
          rule: '(self.spec.?nodeName.orValue("") == "" ? self.metadata.name : self.spec.nodeName)
            == (oldSelf.spec.?nodeName.orValue("") == "" ? self.metadata.name : oldSelf.spec.nodeName)'
    served: true
    storage: true
    subresources:
      status: {}
