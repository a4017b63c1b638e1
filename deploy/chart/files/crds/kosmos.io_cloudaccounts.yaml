---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: cloudaccounts.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: CloudAccount
    listKind: CloudAccountList
    plural: cloudaccounts
    singular: cloudaccount
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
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
          CloudAccount describes an account of Alibaba Cloud or Azure, and what each VirtualCluster may use of it. A
          VirtualCluster names it in spec.cloud.account.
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
            description: spec describes the account and who may use it.
            properties:
              alibaba:
                description: alibaba describes an account of Alibaba Cloud.
                properties:
                  backendType:
                    description: |-
                      backendType is ecs (the default), for balancers that lead to node ports, or eni, for balancers that lead straight
                      to pods that have an interface in the VPC. A Service can choose for itself.
                    enum:
                    - ecs
                    - eni
                    type: string
                  endpoints:
                    description: endpoints says where the APIs are. By default they
                      are called at their addresses inside the VPC.
                    properties:
                      ecs:
                        description: ecs is the address of the ECS API.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https URL with no path, such as https://api.example.com
                          rule: self.matches('^https://[^/@?# ]+/?$')
                      public:
                        description: public calls the APIs that are not named here
                          over the Internet.
                        type: boolean
                      slb:
                        description: slb is the address of the load balancer API.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https URL with no path, such as https://api.example.com
                          rule: self.matches('^https://[^/@?# ]+/?$')
                      vpc:
                        description: vpc is the address of the VPC API.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https URL with no path, such as https://api.example.com
                          rule: self.matches('^https://[^/@?# ]+/?$')
                    type: object
                  region:
                    description: region is such as cn-hangzhou.
                    maxLength: 64
                    pattern: ^[a-z0-9]+(-[a-z0-9]+)*$
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                  routeTableIDs:
                    description: routeTableIDs get the routes to pods. Without them
                      the VPC must have exactly one table.
                    items:
                      description: AlibabaID is the id of a resource, such as vpc-bp1abc.
                      maxLength: 64
                      pattern: ^[a-z]+-[a-z0-9]+$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  vSwitchID:
                    description: vSwitchID is where internal balancers are put.
                    maxLength: 64
                    pattern: ^[a-z]+-[a-z0-9]+$
                    type: string
                  vpcID:
                    description: vpcID is the VPC of the machines.
                    maxLength: 64
                    pattern: ^[a-z]+-[a-z0-9]+$
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                required:
                - region
                - vSwitchID
                - vpcID
                type: object
              allow:
                description: |-
                  allow lists who may use the account, and what of it. The first entry that matches a VirtualCluster counts, and
                  one that matches none may not use it.
                items:
                  description: CloudGrant admits VirtualClusters to an account.
                  properties:
                    accessLists:
                      description: accessLists are ids of Alibaba Cloud's access control
                        lists that listeners may use.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                    addresses:
                      description: 'addresses may be asked for: IP addresses, and
                        on Azure the names of public IP resources.'
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                    certificates:
                      description: certificates are ids of Alibaba Cloud's server
                        certificates that listeners may use.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                    clusters:
                      description: clusters narrows the entry to the VirtualClusters
                        with these names.
                      items:
                        maxLength: 40
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: set
                    internalOnly:
                      description: internalOnly refuses balancers with a public address.
                      type: boolean
                    loadBalancers:
                      description: 'loadBalancers may be reused: ids on Alibaba Cloud,
                        names on Azure.'
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                    maxServices:
                      description: maxServices is how many of the cluster's Services
                        get a balancer, 20 by default. Lowering it takes none away.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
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
                    podCIDRs:
                      description: |-
                        podCIDRs give clusters routes, each to a part of its own of these ranges. On Alibaba Cloud they also admit, as
                        backends, pods whose network interface is on none of the cluster's machines.
                      items:
                        description: CIDR is an address range.
                        maxLength: 43
                        type: string
                        x-kubernetes-validations:
                        - message: must be a range with no host bits set, such as
                            10.96.0.0/16
                          rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    resourceGroups:
                      description: 'resourceGroups may be named, beside the account''s
                        own: ids on Alibaba Cloud, names on Azure.'
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                    serverGroups:
                      description: serverGroups are ids of Alibaba Cloud's server
                        groups that Services may join.
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                    subnets:
                      description: 'subnets may hold internal balancers, beside the
                        account''s own: vSwitch ids on Alibaba Cloud, names on Azure.'
                      items:
                        maxLength: 128
                        minLength: 1
                        type: string
                      maxItems: 64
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
              azure:
                description: azure describes a subscription of Azure.
                properties:
                  cloud:
                    description: cloud is AzurePublicCloud by default. AzureStackCloud
                      needs both endpoints.
                    enum:
                    - AzurePublicCloud
                    - AzureChinaCloud
                    - AzureUSGovernmentCloud
                    - AzureStackCloud
                    type: string
                  edgeZone:
                    description: edgeZone is the name of the extended location that
                      everything is made in. It has no availability zones.
                    maxLength: 90
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                    type: string
                  endpoints:
                    description: endpoints replace the cloud's own.
                    properties:
                      audience:
                        description: audience is what tokens are asked for. By default
                          it is the cloud's own, or else resourceManager.
                        maxLength: 253
                        type: string
                      login:
                        description: login is the address of the service that issues
                          tokens.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https URL with no path, such as https://api.example.com
                          rule: self.matches('^https://[^/@?# ]+/?$')
                      resourceManager:
                        description: resourceManager is the address of Azure Resource
                          Manager.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https URL with no path, such as https://api.example.com
                          rule: self.matches('^https://[^/@?# ]+/?$')
                    type: object
                  includeControlPlaneNodes:
                    description: includeControlPlaneNodes lets Nodes with the role
                      control-plane or master take the traffic of Services.
                    type: boolean
                  location:
                    description: location is such as westeurope.
                    maxLength: 64
                    pattern: ^[a-z0-9]+$
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                  maxRules:
                    description: maxRules is how many rules one balancer may have,
                      250 by default.
                    format: int32
                    maximum: 1500
                    minimum: 1
                    type: integer
                  resourceGroup:
                    description: resourceGroup gets the balancers and public addresses.
                      It is the default for every other resource group.
                    maxLength: 90
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                  routeTable:
                    description: routeTable gets the routes to pods. It must exist,
                      and belong to the machines' subnets.
                    properties:
                      name:
                        description: name is the resource's name.
                        maxLength: 90
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                        type: string
                      resourceGroup:
                        description: resourceGroup is by default the account's.
                        maxLength: 90
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                        type: string
                    required:
                    - name
                    type: object
                  securityGroup:
                    description: securityGroup is the network security group in front
                      of the machines. It gets a rule for each port and source.
                    properties:
                      name:
                        description: name is the resource's name.
                        maxLength: 90
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                        type: string
                      resourceGroup:
                        description: resourceGroup is by default the account's.
                        maxLength: 90
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                  subnet:
                    description: subnet is where internal balancers are put.
                    maxLength: 90
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                    type: string
                  subscriptionID:
                    description: subscriptionID is the subscription of all that is
                      named here.
                    maxLength: 36
                    pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                  systemTags:
                    description: systemTags, if there are any, are the only tags of
                      others that are left on what is made.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  tags:
                    additionalProperties:
                      type: string
                    description: tags go on every balancer and public address that
                      is made.
                    maxProperties: 32
                    type: object
                  userAgent:
                    description: userAgent replaces the User-Agent of calls.
                    maxLength: 128
                    pattern: ^[!-~][ -~]*$
                    type: string
                  virtualNetwork:
                    description: virtualNetwork is the network of the machines.
                    properties:
                      name:
                        description: name is the resource's name.
                        maxLength: 90
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                        type: string
                      resourceGroup:
                        description: resourceGroup is by default the account's.
                        maxLength: 90
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.()]*$
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                required:
                - location
                - resourceGroup
                - securityGroup
                - subnet
                - subscriptionID
                - virtualNetwork
                type: object
                x-kubernetes-validations:
                - fieldPath: .routeTable
                  message: is immutable once it is set
                  rule: '!has(oldSelf.routeTable) || (has(self.routeTable) && self.routeTable
                    == oldSelf.routeTable)'
              certificateAuthority:
                description: certificateAuthority holds, in PEM, the certificates
                  that the cloud's endpoints are verified with, in place of the public
                  ones.
                maxLength: 65536
                type: string
              credentialsSecret:
                description: |-
                  credentialsSecret names a Secret in the operator's namespace. For Alibaba Cloud it has the keys accessKeyID and
                  accessKeySecret, and securityToken for a temporary key. For Azure it has tenantID, clientID and clientSecret.
                  A change to it restarts nothing.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              rateLimit:
                description: rateLimit bounds the calls that are made for each cluster.
                properties:
                  burst:
                    description: burst is how many calls may be made at once after
                      a rest, 50 by default.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  callsPerSecond:
                    description: callsPerSecond is the lasting rate, 10 by default.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                type: object
            required:
            - credentialsSecret
            type: object
            x-kubernetes-validations:
            - message: set either alibaba or azure
              rule: has(self.alibaba) != has(self.azure)
            - message: the cloud cannot change
              rule: has(self.alibaba) == has(oldSelf.alibaba)
          status:
            description: status tells whether the account can be used.
            properties:
              clusters:
                description: 'clusters is for display: how many marks there are.'
                format: int32
                type: integer
              conditions:
                description: conditions has Ready, which tells that the cloud accepts
                  the credentials and has the network that the spec names.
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
              marks:
                description: marks has each cluster that may have something in the
                  account, which cannot be deleted until there are none.
                items:
                  description: CloudMark is a cluster's presence in an account. It
                    outlasts the cluster until all that carries it is removed.
                  properties:
                    leavingSince:
                      description: leavingSince is when the clean-up began.
                      format: date-time
                      type: string
                    mark:
                      description: mark is in the names and tags of what is made for
                        the cluster. Its API server's balancer has -api added.
                      type: string
                    message:
                      description: message says what a mark that is Leaving waits
                        for.
                      type: string
                    name:
                      description: name is the VirtualCluster's name.
                      type: string
                    namespace:
                      description: namespace is the VirtualCluster's namespace.
                      type: string
                    podCIDRs:
                      description: podCIDRs are the ranges that the cluster may have
                        routes to.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    state:
                      description: state is InUse, and after the cluster's deletion
                        Leaving and then Removed.
                      type: string
                  required:
                  - mark
                  - name
                  - namespace
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - mark
                x-kubernetes-list-type: map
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
