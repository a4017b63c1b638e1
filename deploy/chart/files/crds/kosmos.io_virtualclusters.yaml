---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualclusters.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: VirtualCluster
    listKind: VirtualClusterList
    plural: virtualclusters
    shortNames:
    - vc
    singular: virtualcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Status
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.readyNodes
      name: Nodes
      type: string
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.updateTime
      name: Update-Time
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VirtualCluster is a Kubernetes cluster whose control plane runs as pods in this namespace, and whose
          workers are whole machines lent from the pool of GlobalNodes. An empty spec gives a control plane with
          no machines. The admin kubeconfig is in the Secret <name>-admin-config, under the key kubeconfig.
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
            description: |-
              spec is the cluster that you want. What it leaves out comes from the operator's configuration as it was
              when the cluster was created; status.pinned shows those values.
            properties:
              awaitRestore:
                description: |-
                  awaitRestore keeps a new cluster from starting empty: it waits for a VirtualClusterRestore that names it. It has no
                  effect on a cluster that has started.
                type: boolean
              backup:
                description: backup says when and where the cluster is backed up.
                properties:
                  keySecret:
                    description: |-
                      keySecret names a Secret in this namespace with the age identity that backups are encrypted for, under the key
                      key, and with the label kosmos.io/backups-for. The default is <name>-backup-key, which the operator makes when it
                      is first needed and never deletes. Keep a copy outside the host: no backup opens without it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  retention:
                    description: retention says which scheduled backups are deleted,
                      with their files. The newest good one never is.
                    properties:
                      keep:
                        description: keep is how many good backups are kept. The default
                          is 7.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      maxAge:
                        description: maxAge, such as 720h, also deletes those that
                          are older.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1m, such as 720h
                          rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                            >= duration('1m')
                    type: object
                  schedule:
                    description: |-
                      schedule is a cron expression in UTC, such as "30 2 * * *", or @hourly, @daily, @weekly or @monthly. The least
                      interval is a minute. The first backup is taken at once, and each later one up to five minutes after its time, so
                      that clusters do not all start together.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: must be minute, hour, day, month and weekday (0 to
                        6) as in cron, such as 30 2 * * *, or @hourly, @daily, @weekly
                        or @monthly
                      rule: self.matches('^(?i) *((?-i:@(hourly|daily|weekly|monthly))|([*]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?(,([*]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?)*
                        +([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*
                        +([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*
                        +([*]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)*
                        +([*]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*)
                        *$')
                  storage:
                    description: |-
                      storage is where backups go. The default is the PersistentVolumeClaim <name>-backups, which the operator makes when
                      it is first needed and never deletes.
                    properties:
                      s3:
                        description: s3 is a bucket of any store that speaks S3's
                          protocol.
                        properties:
                          addressing:
                            description: |-
                              addressing says whether the bucket's name goes into the URL's path or before its host. The default is VirtualHost
                              for the stores of Amazon, Google and Alibaba, and Path for any other.
                            enum:
                            - Path
                            - VirtualHost
                            type: string
                          bucket:
                            description: bucket must exist.
                            pattern: ^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$
                            type: string
                          certificateAuthority:
                            description: certificateAuthority holds the PEM certificates
                              that the store is verified with. The default is the
                              public CAs.
                            maxLength: 16384
                            type: string
                          credentialsSecret:
                            description: |-
                              credentialsSecret names a Secret in this namespace with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                              with the label kosmos.io/backups-for.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          endpoint:
                            description: endpoint is the store's URL, such as https://s3.eu-west-1.amazonaws.com.
                            maxLength: 300
                            pattern: ^https?://([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[1-9][0-9]{0,4})?/?$
                            type: string
                          prefix:
                            description: prefix is the folder within the bucket.
                            maxLength: 256
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*/?$
                            type: string
                          region:
                            description: region is the bucket's. By default the store
                              is asked.
                            pattern: ^[A-Za-z0-9_-]{1,64}$
                            type: string
                        required:
                        - bucket
                        - credentialsSecret
                        - endpoint
                        type: object
                      volume:
                        description: volume is a volume of the host.
                        properties:
                          claimName:
                            description: claimName names a PersistentVolumeClaim in
                              this namespace that has the label kosmos.io/backups-for.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - claimName
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set either volume or s3
                      rule: '!has(self.volume) || !has(self.s3)'
                type: object
                x-kubernetes-validations:
                - fieldPath: .retention
                  message: needs a schedule, since it applies to scheduled backups
                    alone
                  rule: '!has(self.retention) || has(self.schedule)'
              certificates:
                description: certificates sets the lifetime of the certificates that
                  the operator issues, and asks for new ones.
                properties:
                  endOverlapAt:
                    description: endOverlapAt cuts short the overlap of a rotation
                      asked for by this time; of one then queued, only if the times
                      are equal.
                    format: date-time
                    pattern: ^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$
                    type: string
                  overlap:
                    description: |-
                      overlap is how long certificates of the old CA and tokens of the old key are still accepted once the cluster
                      itself has stopped using them. The default is 24h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 8760h, such as 24h
                      rule: self.matches('^([0-9]{1,6}[hms]){1,3}$') && duration(self)
                        <= duration('8760h')
                  renewAt:
                    description: renewAt asks for new certificates, under the same
                      CAs, for the control plane, the admin and the machines.
                    format: date-time
                    pattern: ^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$
                    type: string
                  rotateAt:
                    description: rotateAt asks for new CAs and keys. Those that are
                      due together are replaced in one rotation.
                    properties:
                      ca:
                        description: ca asks for new CAs for the cluster, the front
                          proxy and the tunnel.
                        format: date-time
                        pattern: ^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$
                        type: string
                      encryptionKey:
                        description: encryptionKey asks for a new key for the cluster's
                          Secrets, which are all written again.
                        format: date-time
                        pattern: ^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$
                        type: string
                      etcdCA:
                        description: etcdCA asks for new CAs for etcd's clients and
                          peers. Each member restarts twice.
                        format: date-time
                        pattern: ^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$
                        type: string
                      serviceAccountKey:
                        description: serviceAccountKey asks for a new key for service-account
                          tokens.
                        format: date-time
                        pattern: ^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$
                        type: string
                    type: object
                  validity:
                    description: |-
                      validity is how long a new certificate lasts, such as 8760h (the default). Certificates are replaced after
                      two thirds of it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 5m to 43800h (five years),
                        such as 8760h
                      rule: self.matches('^([0-9]{1,7}[hms]){1,3}$') && duration(self)
                        >= duration('5m') && duration(self) <= duration('43800h')
                type: object
              cloud:
                description: |-
                  cloud gives the API server and the cluster's Services load balancers in a cloud account. It cannot change once
                  the cluster has started.
                properties:
                  account:
                    description: |-
                      account names the CloudAccount, which must allow this cluster. The cluster's Services of type LoadBalancer then
                      get balancers there, and so does its API server, unless kubeInKubeConfig.apiServerServiceType or
                      exposure.loadBalancer.class says otherwise.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  routes:
                    description: |-
                      routes puts the routes between the machines' pods into the cloud's route table, and not on the machines. By
                      default it is true if network.podNetwork is routed and the account allows the cluster any podCIDRs. The cluster
                      then gets a free part of those, unless network.podCIDRs names one.
                    type: boolean
                required:
                - account
                type: object
              controlPlane:
                description: controlPlane tunes the API server, the controller manager
                  and the scheduler.
                properties:
                  apiServer:
                    description: apiServer tunes kube-apiserver.
                    properties:
                      admission:
                        description: admission chooses admission plugins and the defaults
                          of Pod Security.
                        properties:
                          disablePlugins:
                            description: disablePlugins are default plugins to turn
                              off.
                            items:
                              description: AdmissionPlugin is the name of an admission
                                plugin, such as AlwaysPullImages.
                              maxLength: 64
                              pattern: ^[A-Z][A-Za-z0-9]*$
                              type: string
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: set
                            x-kubernetes-validations:
                            - message: NodeRestriction cannot be turned off
                              rule: '!(''NodeRestriction'' in self)'
                          enablePlugins:
                            description: enablePlugins run besides Kubernetes's default
                              plugins and NodeRestriction.
                            items:
                              description: AdmissionPlugin is the name of an admission
                                plugin, such as AlwaysPullImages.
                              maxLength: 64
                              pattern: ^[A-Z][A-Za-z0-9]*$
                              type: string
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: set
                          podSecurity:
                            description: podSecurity applies to namespaces that have
                              no Pod Security labels of their own.
                            properties:
                              audit:
                                description: audit is the level below which a pod
                                  is marked in the audit log.
                                enum:
                                - privileged
                                - baseline
                                - restricted
                                type: string
                              enforce:
                                description: enforce is the level below which a pod
                                  is refused.
                                enum:
                                - privileged
                                - baseline
                                - restricted
                                type: string
                              exemptNamespaces:
                                description: exemptNamespaces are never checked. Nor
                                  is kube-system, where the add-ons run.
                                items:
                                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                                  type: string
                                maxItems: 64
                                type: array
                                x-kubernetes-list-type: set
                              version:
                                description: version is that of the levels' rules,
                                  such as v1.32. The default is latest.
                                pattern: ^(latest|v1\.(0|[1-9][0-9]?))$
                                type: string
                              warn:
                                description: warn is the level below which a pod's
                                  author is warned.
                                enum:
                                - privileged
                                - baseline
                                - restricted
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .disablePlugins
                          message: names a plugin that is in enablePlugins too
                          rule: '!has(self.enablePlugins) || !has(self.disablePlugins)
                            || !self.disablePlugins.exists(p, p in self.enablePlugins)'
                        - fieldPath: .podSecurity
                          message: has no effect while PodSecurity is in disablePlugins
                          rule: '!has(self.podSecurity) || !has(self.disablePlugins)
                            || !(''PodSecurity'' in self.disablePlugins)'
                      audit:
                        description: audit records requests.
                        properties:
                          policy:
                            description: policy says what to record. The default is
                              the metadata of every request but health checks.
                            properties:
                              omitManagedFields:
                                description: omitManagedFields leaves managed fields
                                  out of the recorded bodies.
                                type: boolean
                              omitStages:
                                description: omitStages are stages for which no event
                                  is made.
                                items:
                                  description: Stage defines the stages in request
                                    handling that audit events may be generated.
                                  type: string
                                maxItems: 4
                                type: array
                                x-kubernetes-list-type: atomic
                              rules:
                                description: rules are tried in order, and the first
                                  that matches sets a request's level.
                                items:
                                  description: |-
                                    PolicyRule maps requests based off metadata to an audit Level.
                                    Requests must match the rules of every field (an intersection of rules).
                                  properties:
                                    level:
                                      description: The Level that requests matching
                                        this rule are recorded at.
                                      type: string
                                    namespaces:
                                      description: |-
                                        Namespaces that this rule matches.
                                        The empty string "" matches non-namespaced resources.
                                        An empty list implies every namespace.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    nonResourceURLs:
                                      description: |-
                                        NonResourceURLs is a set of URL paths that should be audited.
                                        `*`s are allowed, but only as the full, final step in the path.
                                        Examples:
                                        - `/metrics` - Log requests for apiserver metrics
                                        - `/healthz*` - Log all health checks
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    omitManagedFields:
                                      description: |-
                                        OmitManagedFields indicates whether to omit the managed fields of the request
                                        and response bodies from being written to the API audit log.
                                        - a value of 'true' will drop the managed fields from the API audit log
                                        - a value of 'false' indicates that the managed fileds should be included
                                          in the API audit log
                                        Note that the value, if specified, in this rule will override the global default
                                        If a value is not specified then the global default specified in
                                        Policy.OmitManagedFields will stand.
                                      type: boolean
                                    omitStages:
                                      description: |-
                                        OmitStages is a list of stages for which no events are created. Note that this can also
                                        be specified policy wide in which case the union of both are omitted.
                                        An empty list means no restrictions will apply.
                                      items:
                                        description: Stage defines the stages in request
                                          handling that audit events may be generated.
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    resources:
                                      description: Resources that this rule matches.
                                        An empty list implies all kinds in all API
                                        groups.
                                      items:
                                        description: GroupResources represents resource
                                          kinds in an API group.
                                        properties:
                                          group:
                                            description: |-
                                              Group is the name of the API group that contains the resources.
                                              The empty string represents the core API group.
                                              `*` matches all groups
                                            type: string
                                          resourceNames:
                                            description: |-
                                              ResourceNames is a list of resource instance names that the policy matches.
                                              Using this field requires Resources to be specified.
                                              An empty list implies that every instance of the resource is matched.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                          resources:
                                            description: |-
                                              Resources is a list of resources this rule applies to.

                                              For example:
                                              - `pods` matches pods.
                                              - `pods/log` matches the log subresource of pods.
                                              - `*` matches all resources and their subresources.
                                              - `pods/*` matches all subresources of pods.
                                              - `*/scale` matches all scale subresources.

                                              If wildcard is present, the validation rule will ensure resources do not
                                              overlap with each other.

                                              An empty list implies all resources and subresources in this API groups apply.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    userGroups:
                                      description: |-
                                        The user groups this rule applies to. A user is considered matching
                                        if it is a member of any of the UserGroups.
                                        An empty list implies every user group.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    users:
                                      description: |-
                                        The users (by authenticated user name) this rule applies to.
                                        An empty list implies every user.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    verbs:
                                      description: |-
                                        The verbs that match this rule.
                                        An empty list implies every verb.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - level
                                  type: object
                                maxItems: 128
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - rules
                            type: object
                          stdout:
                            description: stdout writes each event as a line of JSON
                              to the log of the API server's container.
                            type: boolean
                          webhook:
                            description: webhook gets the events in batches.
                            properties:
                              certificateAuthority:
                                description: certificateAuthority holds the PEM certificates
                                  that the server is verified with. The default is
                                  the public CAs.
                                maxLength: 16384
                                type: string
                              credentialsSecret:
                                description: |-
                                  credentialsSecret names a Secret in this namespace with a bearer token under the key token, or a client
                                  certificate under tls.crt and tls.key. It must have the label kosmos.io/credentials-for with this cluster's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              url:
                                description: url is where requests are posted.
                                maxLength: 2048
                                pattern: ^https://[^\s/?#@]+(/[^\s?#]*)?$
                                type: string
                            required:
                            - url
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'needs stdout: true, a webhook, or both'
                          rule: self.?stdout.orValue(false) || has(self.webhook)
                      authentication:
                        description: authentication adds ways to log in. A change
                          needs no restart.
                        properties:
                          jwt:
                            description: jwt lists the issuers whose tokens log in,
                              as in Kubernetes's AuthenticationConfiguration.
                            items:
                              description: JWTAuthenticator turns the tokens of one
                                issuer into users.
                              properties:
                                claimMappings:
                                  description: claimMappings make the user from the
                                    claims.
                                  properties:
                                    extra:
                                      description: extra gives further attributes.
                                      items:
                                        description: ExtraMapping gives one further
                                          attribute of a user.
                                        properties:
                                          key:
                                            description: key is a lower-case name
                                              with a domain, such as example.com/team.
                                            type: string
                                          valueExpression:
                                            description: valueExpression computes
                                              a string or a list of strings from the
                                              variable claims.
                                            maxLength: 2048
                                            type: string
                                        required:
                                        - key
                                        - valueExpression
                                        type: object
                                      maxItems: 16
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    groups:
                                      description: groups gives the user's groups.
                                      properties:
                                        claim:
                                          description: claim names the claim that
                                            holds the value.
                                          type: string
                                        expression:
                                          description: expression computes the value
                                            from the variable claims.
                                          maxLength: 2048
                                          type: string
                                        prefix:
                                          description: prefix is put before the claim's
                                            value, so that it cannot clash with other
                                            names.
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - fieldPath: .prefix
                                        message: is needed with claim, even if empty,
                                          and not allowed with expression
                                        rule: has(self.claim) == has(self.prefix)
                                      - message: needs either claim or expression
                                        rule: has(self.claim) != has(self.expression)
                                    uid:
                                      description: uid gives the user's ID.
                                      properties:
                                        claim:
                                          description: claim names the claim that
                                            holds the value.
                                          type: string
                                        expression:
                                          description: expression computes the value
                                            from the variable claims.
                                          maxLength: 2048
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: needs either claim or expression
                                        rule: has(self.claim) != has(self.expression)
                                    username:
                                      description: username gives the user's name.
                                      properties:
                                        claim:
                                          description: claim names the claim that
                                            holds the value.
                                          type: string
                                        expression:
                                          description: expression computes the value
                                            from the variable claims.
                                          maxLength: 2048
                                          type: string
                                        prefix:
                                          description: prefix is put before the claim's
                                            value, so that it cannot clash with other
                                            names.
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - fieldPath: .prefix
                                        message: is needed with claim, even if empty,
                                          and not allowed with expression
                                        rule: has(self.claim) == has(self.prefix)
                                      - message: needs either claim or expression
                                        rule: has(self.claim) != has(self.expression)
                                  required:
                                  - username
                                  type: object
                                claimValidationRules:
                                  description: claimValidationRules must all hold
                                    for a token.
                                  items:
                                    description: ClaimRule is a claim with its required
                                      value, or an expression.
                                    properties:
                                      claim:
                                        description: claim names a claim that must
                                          be there.
                                        type: string
                                      expression:
                                        description: expression must be true of the
                                          variable claims.
                                        maxLength: 2048
                                        type: string
                                      message:
                                        description: message is logged when expression
                                          is false.
                                        type: string
                                      requiredValue:
                                        description: requiredValue is the value that
                                          claim must have.
                                        type: string
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-type: atomic
                                issuer:
                                  description: issuer says whose tokens are accepted.
                                  properties:
                                    audienceMatchPolicy:
                                      description: audienceMatchPolicy can only be
                                        MatchAny, which is the default.
                                      enum:
                                      - MatchAny
                                      type: string
                                    audiences:
                                      description: audiences are those of which a
                                        token must have one.
                                      items:
                                        maxLength: 256
                                        minLength: 1
                                        type: string
                                      maxItems: 32
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: set
                                    certificateAuthority:
                                      description: certificateAuthority holds the
                                        PEM certificates that the issuer is verified
                                        with. The default is the public CAs.
                                      maxLength: 16384
                                      type: string
                                    discoveryURL:
                                      description: discoveryURL is where the discovery
                                        document is, if not under url.
                                      maxLength: 2048
                                      pattern: ^https://[^\s/?#@]+(/[^\s?#]*)?$
                                      type: string
                                    url:
                                      description: url must equal the tokens' iss
                                        claim.
                                      maxLength: 2048
                                      pattern: ^https://[^\s/?#@]+(/[^\s?#]*)?$
                                      type: string
                                  required:
                                  - audiences
                                  - url
                                  type: object
                                userValidationRules:
                                  description: userValidationRules must all hold for
                                    the user.
                                  items:
                                    description: UserRule is a condition on a user.
                                    properties:
                                      expression:
                                        description: expression must be true of the
                                          variable user.
                                        maxLength: 2048
                                        type: string
                                      message:
                                        description: message is logged when expression
                                          is false.
                                        type: string
                                    required:
                                    - expression
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - claimMappings
                              - issuer
                              type: object
                            maxItems: 16
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      authorization:
                        description: authorization adds authorizers to Node and RBAC.
                          A change needs no restart.
                        properties:
                          webhooks:
                            description: webhooks are asked in order, but never about
                              health checks or the control plane's own users.
                            items:
                              description: AuthorizationWebhook is a server that answers
                                SubjectAccessReviews of authorization.k8s.io/v1.
                              properties:
                                authorizedTTL:
                                  description: authorizedTTL is how long an answer
                                    that allows is remembered. The default is 5m.
                                  pattern: ^([0-9]{1,5}(h|m|s|ms)){1,3}$
                                  type: string
                                certificateAuthority:
                                  description: certificateAuthority holds the PEM
                                    certificates that the server is verified with.
                                    The default is the public CAs.
                                  maxLength: 16384
                                  type: string
                                credentialsSecret:
                                  description: |-
                                    credentialsSecret names a Secret in this namespace with a bearer token under the key token, or a client
                                    certificate under tls.crt and tls.key. It must have the label kosmos.io/credentials-for with this cluster's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                failurePolicy:
                                  description: 'failurePolicy says what a failed call
                                    means: Deny, or NoOpinion to ask the next authorizer.'
                                  enum:
                                  - Deny
                                  - NoOpinion
                                  type: string
                                matchConditions:
                                  description: matchConditions must all hold for the
                                    webhook to be asked.
                                  items:
                                    description: MatchCondition is a condition on
                                      a request.
                                    properties:
                                      expression:
                                        description: expression must be true of the
                                          variable request, the spec of a SubjectAccessReview.
                                        maxLength: 2048
                                        type: string
                                    required:
                                    - expression
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-type: atomic
                                name:
                                  description: name tells the webhook from the others
                                    in metrics and logs.
                                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                                  type: string
                                position:
                                  description: |-
                                    position is BeforeRBAC, the default, where the webhook can deny what RBAC allows, or AfterRBAC, where it is asked
                                    only about what RBAC does not allow.
                                  enum:
                                  - BeforeRBAC
                                  - AfterRBAC
                                  type: string
                                timeout:
                                  description: timeout limits a call. The default
                                    is 3s, and the most is 30s.
                                  pattern: ^([0-9]{1,5}(h|m|s|ms)){1,3}$
                                  type: string
                                unauthorizedTTL:
                                  description: unauthorizedTTL is how long any other
                                    answer is remembered. The default is 30s.
                                  pattern: ^([0-9]{1,5}(h|m|s|ms)){1,3}$
                                  type: string
                                url:
                                  description: url is where requests are posted.
                                  maxLength: 2048
                                  pattern: ^https://[^\s/?#@]+(/[^\s?#]*)?$
                                  type: string
                              required:
                              - failurePolicy
                              - name
                              - url
                              type: object
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      extraArgs:
                        description: |-
                          extraArgs are flags such as --event-ttl=2h. One replaces the operator's flag of the same name. Only flags that
                          tune a component are allowed, and none that wires the cluster together or names a file or a port.
                        items:
                          description: 'Arg is one command-line flag: --name or --name=value.'
                          maxLength: 2048
                          pattern: ^--[a-z0-9][a-z0-9-]*(=.*)?$
                          type: string
                          x-kubernetes-validations:
                          - message: this flag is set by the operator and cannot be
                              replaced
                            rule: '!self.matches(''^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)'')'
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      replicas:
                        description: |-
                          replicas is the number of pods. The controller manager and the scheduler default to one, or to two when there
                          are several API servers.
                        format: int32
                        maximum: 9
                        minimum: 1
                        type: integer
                      resources:
                        description: resources replace the container's default requests.
                        properties:
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: limits are the most that the container may
                              use.
                            maxProperties: 6
                            type: object
                            x-kubernetes-validations:
                            - message: amounts must be like 500m or 2Gi, with no exponent
                                and at most 32 characters
                              rule: self.all(k, type(self[k]) == int || (size(self[k])
                                <= 32 && !self[k].matches('[eE][^i]')))
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: requests are what the host's scheduler sets
                              aside.
                            maxProperties: 6
                            type: object
                            x-kubernetes-validations:
                            - message: amounts must be like 500m or 2Gi, with no exponent
                                and at most 32 characters
                              rule: self.all(k, type(self[k]) == int || (size(self[k])
                                <= 32 && !self[k].matches('[eE][^i]')))
                        type: object
                      tls:
                        description: tls restricts what clients may negotiate.
                        properties:
                          cipherSuites:
                            description: cipherSuites are those of TLS 1.2, by their
                              IANA names. The default is the ECDSA suites with AES-GCM
                              or ChaCha20.
                            items:
                              maxLength: 64
                              pattern: ^TLS_ECDHE_(ECDSA|RSA)_WITH_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305(_SHA256)?|AES_(128|256)_CBC_SHA)$
                              type: string
                            maxItems: 16
                            type: array
                            x-kubernetes-list-type: set
                            x-kubernetes-validations:
                            - message: must include TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
                                which HTTP/2 needs with the server's ECDSA key
                              rule: '''TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256'' in
                                self'
                          minVersion:
                            description: minVersion is the oldest protocol that is
                              accepted. The default is VersionTLS12.
                            enum:
                            - VersionTLS12
                            - VersionTLS13
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .cipherSuites
                          message: has no effect with VersionTLS13, whose suites are
                            fixed
                          rule: '!has(self.cipherSuites) || self.?minVersion.orValue(''VersionTLS12'')
                            == ''VersionTLS12'''
                      tracing:
                        description: tracing sends spans to an OpenTelemetry collector.
                        properties:
                          endpoint:
                            description: endpoint is the host and port of an OTLP
                              collector, which is reached from the host over gRPC
                              without TLS.
                            maxLength: 260
                            pattern: ^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\]):[1-9][0-9]{0,4}$
                            type: string
                          samplingRatePerMillion:
                            description: samplingRatePerMillion is how many of a million
                              requests are traced. With 0, only those whose caller
                              asks are.
                            format: int32
                            maximum: 1000000
                            minimum: 0
                            type: integer
                        required:
                        - endpoint
                        type: object
                    type: object
                  controllerManager:
                    description: controllerManager tunes kube-controller-manager.
                    properties:
                      extraArgs:
                        description: |-
                          extraArgs are flags such as --event-ttl=2h. One replaces the operator's flag of the same name. Only flags that
                          tune a component are allowed, and none that wires the cluster together or names a file or a port.
                        items:
                          description: 'Arg is one command-line flag: --name or --name=value.'
                          maxLength: 2048
                          pattern: ^--[a-z0-9][a-z0-9-]*(=.*)?$
                          type: string
                          x-kubernetes-validations:
                          - message: this flag is set by the operator and cannot be
                              replaced
                            rule: '!self.matches(''^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)'')'
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      replicas:
                        description: |-
                          replicas is the number of pods. The controller manager and the scheduler default to one, or to two when there
                          are several API servers.
                        format: int32
                        maximum: 9
                        minimum: 1
                        type: integer
                      resources:
                        description: resources replace the container's default requests.
                        properties:
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: limits are the most that the container may
                              use.
                            maxProperties: 6
                            type: object
                            x-kubernetes-validations:
                            - message: amounts must be like 500m or 2Gi, with no exponent
                                and at most 32 characters
                              rule: self.all(k, type(self[k]) == int || (size(self[k])
                                <= 32 && !self[k].matches('[eE][^i]')))
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: requests are what the host's scheduler sets
                              aside.
                            maxProperties: 6
                            type: object
                            x-kubernetes-validations:
                            - message: amounts must be like 500m or 2Gi, with no exponent
                                and at most 32 characters
                              rule: self.all(k, type(self[k]) == int || (size(self[k])
                                <= 32 && !self[k].matches('[eE][^i]')))
                        type: object
                    type: object
                  featureGates:
                    additionalProperties:
                      type: boolean
                    description: featureGates turn Kubernetes features on or off in
                      all three components.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: keys must be the names of feature gates, such as MutatingAdmissionPolicy
                      rule: self.all(k, k.matches('^[A-Z][A-Za-z0-9]{0,99}$'))
                  patches:
                    description: |-
                      patches change the components' pods, in order, as kubeadm's do. They may tune a pod, and not change what it runs
                      or what it can reach; the condition of a cluster with any other patch names the field that is refused.
                    items:
                      description: Patch changes the pods of a component.
                      properties:
                        patch:
                          description: patch is the patch of a Pod, as YAML or JSON.
                            The main container has the target's name.
                          maxLength: 16384
                          minLength: 1
                          type: string
                        target:
                          description: target names the component.
                          enum:
                          - kube-apiserver
                          - kube-controller-manager
                          - kube-scheduler
                          - etcd
                          type: string
                        type:
                          description: type is strategic, the default, for a strategic
                            merge patch, merge for RFC 7386, or json for RFC 6902.
                          enum:
                          - strategic
                          - merge
                          - json
                          type: string
                      required:
                      - patch
                      - target
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  placement:
                    description: placement narrows down the host nodes that run the
                      control plane and its etcd.
                    properties:
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: nodeSelector holds labels that a node must have.
                          If an entry node lacks them, the cluster's address moves.
                        maxProperties: 16
                        type: object
                      tolerations:
                        description: tolerations let the pods onto nodes with these
                          taints. The operator's placement.allowedTaints must list
                          their keys.
                        items:
                          description: Toleration is a pod's toleration that must
                            name its key.
                          properties:
                            effect:
                              description: effect is the taint's effect. Without it,
                                any is tolerated.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: key is the taint's key. The taints with
                                which Kubernetes marks a node as unfit cannot be tolerated.
                              maxLength: 317
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: marks a node as unfit, and cannot be tolerated
                                rule: '!self.matches(''^node[.](cloudprovider[.])?kubernetes[.]io/'')'
                            operator:
                              description: operator is Equal, the default, to compare
                                the value, or Exists to tolerate any.
                              enum:
                              - Equal
                              - Exists
                              type: string
                            value:
                              description: value is the taint's value.
                              maxLength: 63
                              type: string
                          required:
                          - key
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .value
                            message: must be left out when operator is Exists
                            rule: self.?operator.orValue('Equal') == 'Equal' || !has(self.value)
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  scheduler:
                    description: scheduler tunes kube-scheduler.
                    properties:
                      extraArgs:
                        description: |-
                          extraArgs are flags such as --event-ttl=2h. One replaces the operator's flag of the same name. Only flags that
                          tune a component are allowed, and none that wires the cluster together or names a file or a port.
                        items:
                          description: 'Arg is one command-line flag: --name or --name=value.'
                          maxLength: 2048
                          pattern: ^--[a-z0-9][a-z0-9-]*(=.*)?$
                          type: string
                          x-kubernetes-validations:
                          - message: this flag is set by the operator and cannot be
                              replaced
                            rule: '!self.matches(''^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)'')'
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      replicas:
                        description: |-
                          replicas is the number of pods. The controller manager and the scheduler default to one, or to two when there
                          are several API servers.
                        format: int32
                        maximum: 9
                        minimum: 1
                        type: integer
                      resources:
                        description: resources replace the container's default requests.
                        properties:
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: limits are the most that the container may
                              use.
                            maxProperties: 6
                            type: object
                            x-kubernetes-validations:
                            - message: amounts must be like 500m or 2Gi, with no exponent
                                and at most 32 characters
                              rule: self.all(k, type(self[k]) == int || (size(self[k])
                                <= 32 && !self[k].matches('[eE][^i]')))
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: requests are what the host's scheduler sets
                              aside.
                            maxProperties: 6
                            type: object
                            x-kubernetes-validations:
                            - message: amounts must be like 500m or 2Gi, with no exponent
                                and at most 32 characters
                              rule: self.all(k, type(self[k]) == int || (size(self[k])
                                <= 32 && !self[k].matches('[eE][^i]')))
                        type: object
                    type: object
                type: object
              datastore:
                description: datastore describes the cluster's etcd, or names a shared
                  one.
                properties:
                  quota:
                    description: |-
                      quota is the size at which etcd refuses writes, from 16Mi to 8Gi. The default is half of a volume, up to 8Gi.
                      A change restarts the members in turn, and expands volumes that are not twice as large.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a size from 16Mi to 8Gi, such as 2Gi
                      rule: self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([kMGT]|[KMGT]i)?$')
                        && !quantity(self).isLessThan(quantity('16Mi')) && !quantity(self).isGreaterThan(quantity('8Gi'))
                  replicas:
                    description: 'replicas is the number of etcd members: 1, 3 or
                      5. Each has a volume of its own. It can change at any time.'
                    enum:
                    - 1
                    - 3
                    - 5
                    format: int32
                    type: integer
                  resources:
                    description: resources replace the default requests of each member.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits are the most that the container may use.
                        maxProperties: 6
                        type: object
                        x-kubernetes-validations:
                        - message: amounts must be like 500m or 2Gi, with no exponent
                            and at most 32 characters
                          rule: self.all(k, type(self[k]) == int || (size(self[k])
                            <= 32 && !self[k].matches('[eE][^i]')))
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests are what the host's scheduler sets aside.
                        maxProperties: 6
                        type: object
                        x-kubernetes-validations:
                        - message: amounts must be like 500m or 2Gi, with no exponent
                            and at most 32 characters
                          rule: self.all(k, type(self[k]) == int || (size(self[k])
                            <= 32 && !self[k].matches('[eE][^i]')))
                    type: object
                  shared:
                    description: shared names a DataStore in which the cluster gets
                      a prefix and a user. It cannot change later.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .shared
                  message: goes with no other field, since the cluster then has no
                    etcd of its own
                  rule: '!has(self.shared) || (!has(self.replicas) && !has(self.resources)
                    && !has(self.quota))'
              deletionPolicy:
                description: |-
                  deletionPolicy says what becomes of the data when this object is deleted. Delete, the default, removes it. Retain
                  keeps it, with the CAs, for a later cluster of the same name. Backup takes a last backup first, and waits for that.
                enum:
                - Delete
                - Retain
                - Backup
                type: string
              deletionProtection:
                description: deletionProtection makes the host refuse to delete this
                  object.
                type: boolean
              dns:
                description: dns adds zones and upstream servers to the cluster's
                  CoreDNS.
                properties:
                  upstreams:
                    description: upstreams get the queries that are neither for the
                      cluster's domain nor for one of zones. By default those go to
                      the resolvers of the node that runs CoreDNS.
                    items:
                      description: DNSServer is an IP address, with a port if that
                        is not 53.
                      maxLength: 53
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IP address, with or without a port, such
                          as 10.0.0.2, 10.0.0.2:5353 or [fd00::2]:5353
                        rule: isIP(self) || self.matches('^([0-9]{1,3}([.][0-9]{1,3}){3}|[[][0-9A-Fa-f]*:[0-9A-Fa-f:]+]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$')
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  zones:
                    description: zones send the queries for some domains to servers
                      of their own.
                    items:
                      description: DNSZone is a domain with servers of its own.
                      properties:
                        forwardTo:
                          description: forwardTo are the domain's servers.
                          items:
                            description: DNSServer is an IP address, with a port if
                              that is not 53.
                            maxLength: 53
                            type: string
                            x-kubernetes-validations:
                            - message: must be an IP address, with or without a port,
                                such as 10.0.0.2, 10.0.0.2:5353 or [fd00::2]:5353
                              rule: isIP(self) || self.matches('^([0-9]{1,3}([.][0-9]{1,3}){3}|[[][0-9A-Fa-f]*:[0-9A-Fa-f:]+]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$')
                          maxItems: 8
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: name is the domain, such as corp.example.com,
                            in lower case and with no dot at the end.
                          maxLength: 253
                          pattern: ^_?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\._?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                          type: string
                      required:
                      - forwardTo
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              exposure:
                description: |-
                  exposure sets the cluster's public address, its virtual IP and its load balancer. The mode is in
                  kubeInKubeConfig.apiServerServiceType.
                properties:
                  address:
                    description: |-
                      address is the IP address or DNS name that kubeconfigs and status.endpoint get, and the certificate with them.
                      Making it lead to the API server is up to you. Lent machines do not use it.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must not be a wildcard
                      rule: '!self.startsWith(''*'')'
                    - message: must be an IP address or a DNS name, with no scheme
                        or port
                      rule: self == "" || isIP(self) || (self.matches('^([*][.])?[A-Za-z0-9-]+([.][A-Za-z0-9-]+)*$')
                        && !self.matches('^[0-9.]+$'))
                  loadBalancer:
                    description: loadBalancer shapes the Service in loadBalancer mode.
                    properties:
                      annotations:
                        additionalProperties:
                          description: AnnotationValue is the value of an annotation.
                          maxLength: 4096
                          type: string
                        description: annotations go on the Service.
                        maxProperties: 48
                        type: object
                      class:
                        description: |-
                          class is the Service's loadBalancerClass. With it the balancer is left to a controller of the host, even if the
                          cluster has a cloud account. Changing it replaces the balancer.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      existing:
                        description: |-
                          existing reuses a balancer of the cloud account, which must allow it: an id on Alibaba Cloud, a name on Azure.
                          It is never deleted.
                        maxLength: 80
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                        type: string
                      internal:
                        description: internal gives a balancer in the cloud account
                          a private address, and no public one.
                        type: boolean
                      sourceRanges:
                        description: sourceRanges are the clients that the balancer
                          lets in. They must include the cluster's machines.
                        items:
                          description: CIDR is an address range.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be a range with no host bits set, such as
                              10.96.0.0/16
                            rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  port:
                    description: port goes with address, if a proxy of your own listens
                      on another port than the one that it forwards to.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  virtualIP:
                    description: |-
                      virtualIP says whether the cluster has an address from the ConfigMap kosmos-vip-pool, which its own machines
                      hold in turn. By default it has one if there was a pool when the cluster was created.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .port
                  message: needs address; to fix the port on the host, set spec.kubeInKubeConfig.externalPort
                  rule: '!has(self.port) || self.?address.orValue("") != ""'
              externalIP:
                description: externalIP is one more address or DNS name for the API
                  server's certificate. It changes no routing.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be an IP address or a DNS name, with no scheme or
                    port
                  rule: self == "" || isIP(self) || (self.matches('^([*][.])?[A-Za-z0-9-]+([.][A-Za-z0-9-]+)*$')
                    && !self.matches('^[0-9.]+$'))
              externalIps:
                description: externalIps are more addresses or DNS names for the API
                  server's certificate. They change no routing.
                items:
                  description: ServerName is an IP address or a DNS name.
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: must be an IP address or a DNS name, with no scheme or
                      port
                    rule: self == "" || isIP(self) || (self.matches('^([*][.])?[A-Za-z0-9-]+([.][A-Za-z0-9-]+)*$')
                      && !self.matches('^[0-9.]+$'))
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              host:
                description: |-
                  host says which cluster runs the control plane. Without it a new one runs in the root, and one that exists stays
                  where it is. Changing it moves the control plane, unless its present host fits the new value.
                properties:
                  name:
                    description: name is that of a Cluster with hostOptions.controlPlanes.
                      kosmos-control-cluster is the root.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  selector:
                    description: |-
                      selector is matched against the labels of Clusters, the root's included. Of those that can take the control plane,
                      the one with the most free capacity gets it. An empty selector matches all.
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
                type: object
                x-kubernetes-validations:
                - message: set either name or selector
                  rule: '!has(self.name) || !has(self.selector)'
              imagePullSecrets:
                description: |-
                  imagePullSecrets name Secrets in this namespace with which the host pulls the control plane's images.
                  They are not copied into the cluster: its machines pull with their own credentials.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              images:
                description: images says where images come from, and sets the versions
                  of those that are not part of Kubernetes.
                properties:
                  coreDNSVersion:
                    description: coreDNSVersion is the tag of the CoreDNS image.
                    maxLength: 128
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                    type: string
                  etcdVersion:
                    description: etcdVersion is the tag of the etcd image.
                    maxLength: 128
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                    type: string
                  keepalived:
                    description: |-
                      keepalived is the whole reference of the image that holds the virtual IP on the cluster's machines. It needs
                      keepalived 2, sh, ip, awk and wget.
                    maxLength: 400
                    pattern: ^[a-z0-9][A-Za-z0-9._:/@-]*$
                    type: string
                  konnectivityVersion:
                    description: konnectivityVersion is the tag of the konnectivity
                      server and agent images.
                    maxLength: 128
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                    type: string
                  repository:
                    description: |-
                      repository holds the images under the paths that they have in registry.k8s.io. The operator's configuration
                      must allow it.
                    maxLength: 200
                    pattern: ^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$
                    type: string
                type: object
              kubeInKubeConfig:
                description: kubeInKubeConfig holds exposure, DNS placement and storage,
                  under the names that Kosmos gave them.
                properties:
                  admissionPlugins:
                    description: |-
                      admissionPlugins told Kosmos whether to turn off an admission plugin named License. Stock Kubernetes has no such
                      plugin, so both values give the same API server.
                    type: boolean
                  anpMode:
                    description: |-
                      anpMode is how the API server talks to the konnectivity server beside it: HTTP CONNECT with mutual TLS (tcp,
                      the default), or gRPC on a socket (uds).
                    enum:
                    - tcp
                    - uds
                    type: string
                  apiServerReplicas:
                    description: apiServerReplicas means the same as spec.controlPlane.apiServer.replicas.
                    format: int32
                    maximum: 9
                    minimum: 1
                    type: integer
                  apiServerServiceType:
                    description: |-
                      apiServerServiceType is how the API server is reached: on a port of the host node that runs it (hostNetwork),
                      through a NodePort Service (nodePort), or through a LoadBalancer Service (loadBalancer). The default is
                      hostNetwork, and loadBalancer for a cluster with spec.cloud.
                    enum:
                    - hostNetwork
                    - nodePort
                    - loadBalancer
                    type: string
                  clusterCIDR:
                    description: clusterCIDR means the same as spec.network.podCIDRs,
                      with a comma between two ranges.
                    maxLength: 87
                    type: string
                    x-kubernetes-validations:
                    - message: must be one or two ranges with no host bits set and
                        a comma between them, such as 10.236.0.0/16
                      rule: self.matches('^[^,]+(,[^,]+)?$') && [self.split(',')[0],
                        self.split(',')[size(self.split(',')) - 1]].all(c, isCIDR(c)
                        && cidr(c) == cidr(c).masked())
                  etcdStorageClass:
                    description: etcdStorageClass is the class of etcd's volumes.
                      The default is the host's default class.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  etcdUnitSize:
                    description: |-
                      etcdUnitSize is the size of each of etcd's volumes, such as 5Gi. The default is the operator's unit size for
                      each machine that the cluster asks for when it is created, and at least one unit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a size of at least 256Mi, such as 5Gi
                      rule: self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([kMGT]|[KMGT]i)?$')
                        && !quantity(self).isLessThan(quantity('256Mi'))
                  externalPort:
                    description: externalPort fixes the API server's port in hostNetwork
                      mode. It need not be in the port pool.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: must be from 1024 to 65535, since the API server does
                        not run as root
                      rule: self == 0 || (self >= 1024 && self <= 65535)
                  forceDestroy:
                    description: |-
                      forceDestroy moves machines into and out of this cluster without draining them. Their pods are stopped
                      whatever their disruption budgets say. The operator's configuration may insist on draining the host's pods.
                    type: boolean
                  tenantEntrypoint:
                    description: tenantEntrypoint holds further addresses of the API
                      server.
                    properties:
                      externalIps:
                        description: externalIps means the same as spec.externalIps;
                          both lists count.
                        items:
                          description: ServerName is an IP address or a DNS name.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IP address or a DNS name, with no
                              scheme or port
                            rule: self == "" || isIP(self) || (self.matches('^([*][.])?[A-Za-z0-9-]+([.][A-Za-z0-9-]+)*$')
                              && !self.matches('^[0-9.]+$'))
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      externalVips:
                        description: 'externalVips asks for a virtual IP: the first
                          of these that is in the pool and is free.'
                        items:
                          description: IPAddress is an IPv4 or IPv6 address.
                          maxLength: 45
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IP address
                            rule: isIP(self)
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  useNodeLocalDNS:
                    description: useNodeLocalDNS adds a DNS cache on each lent machine,
                      which pods ask before the cluster's DNS.
                    type: boolean
                  useTenantDNS:
                    description: useTenantDNS runs CoreDNS on the cluster's own machines.
                      By default it runs on the host, beside the API server.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .externalPort
                  message: needs apiServerServiceType hostNetwork
                  rule: self.?externalPort.orValue(0) == 0 || self.?apiServerServiceType.orValue('hostNetwork')
                    == 'hostNetwork'
              kubeProxy:
                description: kubeProxy tunes kube-proxy on the cluster's machines.
                properties:
                  extraArgs:
                    description: extraArgs are flags such as --conntrack-max-per-core=0.
                      One replaces the operator's flag of the same name.
                    items:
                      description: 'Arg is one command-line flag: --name or --name=value.'
                      maxLength: 2048
                      pattern: ^--[a-z0-9][a-z0-9-]*(=.*)?$
                      type: string
                      x-kubernetes-validations:
                      - message: this flag is set by the operator and cannot be replaced
                        rule: '!self.matches(''^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)'')'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: mode is how kube-proxy programs the kernel. The default
                      is iptables.
                    enum:
                    - iptables
                    - nftables
                    type: string
                type: object
              kubeconfig:
                description: |-
                  kubeconfig is the admin kubeconfig in base64, for scripts written for Kosmos. It stays empty unless the operator
                  runs with --fill-spec-kubeconfig. Prefer the Secret <name>-admin-config.
                type: string
              kubernetesVersion:
                description: |-
                  kubernetesVersion is the version of the control plane and of kube-proxy, such as v1.34.3.
                  v1.31 to v1.34 are supported. A machine's kubelet may be up to three minor versions older, and not newer.
                  Raising it, by at most one minor version, starts an upgrade. It cannot go down, and removing it changes nothing.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a full version from v1.31 to v1.34, such as v1.34.3
                  rule: self.matches('^v1[.]3[1-4][.](0|[1-9][0-9]*)(-[0-9A-Za-z][0-9A-Za-z.-]*)?$')
              migration:
                description: migration steers what follows a change of host.
                properties:
                  maxFreeze:
                    description: |-
                      maxFreeze is how long writes may be frozen before the target has the data. The migration then fails, and the
                      cluster starts again where it was. The default is 2m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 10s to 1h
                      rule: duration(self) >= duration('10s') && duration(self) <=
                        duration('1h')
                type: object
              network:
                description: network holds the cluster's address ranges and DNS domain,
                  none of which can change later.
                properties:
                  dnsDomain:
                    description: dnsDomain ends the DNS names of Services. The default
                      is cluster.local.
                    maxLength: 128
                    pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                    type: string
                  podCIDRs:
                    description: |-
                      podCIDRs are the ranges of pod addresses, in the same IP families as serviceCIDRs. Each machine gets a /24
                      of an IPv4 range and a /64 of an IPv6 range.
                    items:
                      description: CIDR is an address range.
                      maxLength: 43
                      type: string
                      x-kubernetes-validations:
                      - message: must be a range with no host bits set, such as 10.96.0.0/16
                        rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                    maxItems: 2
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: a range must be /8 to /24 for IPv4, or /48 to /64 for
                        IPv6
                      rule: 'self.all(c, !isCIDR(c) || (cidr(c).ip().family() == 4
                        ? cidr(c).prefixLength() >= 8 && cidr(c).prefixLength() <=
                        24 : cidr(c).prefixLength() >= 48 && cidr(c).prefixLength()
                        <= 64))'
                    - message: two ranges must be of different IP families
                      rule: size(self) < 2 || self[0].contains(':') != self[1].contains(':')
                  podNetwork:
                    description: |-
                      podNetwork is routed (the default) or none. With routed, the node-agent sets up the stock bridge plugin and
                      routes between the machines, which must share a subnet. With none, you install a CNI plugin in the cluster.
                    enum:
                    - routed
                    - none
                    type: string
                  serviceCIDRs:
                    description: |-
                      serviceCIDRs are the ranges of cluster IPs, at most one for each IP family. The API server gets the first
                      address of the first range, and DNS the tenth.
                    items:
                      description: CIDR is an address range.
                      maxLength: 43
                      type: string
                      x-kubernetes-validations:
                      - message: must be a range with no host bits set, such as 10.96.0.0/16
                        rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                    maxItems: 2
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: a range must be /12 to /28 for IPv4, or /108 to /124
                        for IPv6
                      rule: 'self.all(c, !isCIDR(c) || (cidr(c).ip().family() == 4
                        ? cidr(c).prefixLength() >= 12 && cidr(c).prefixLength() <=
                        28 : cidr(c).prefixLength() >= 108 && cidr(c).prefixLength()
                        <= 124))'
                    - message: two ranges must be of different IP families
                      rule: size(self) < 2 || self[0].contains(':') != self[1].contains(':')
                type: object
                x-kubernetes-validations:
                - fieldPath: .podCIDRs
                  message: must not overlap serviceCIDRs
                  rule: '!has(self.serviceCIDRs) || !has(self.podCIDRs) || self.serviceCIDRs.all(s,
                    self.podCIDRs.all(p, !isCIDR(s) || !isCIDR(p) || !(cidr(s).containsCIDR(p)
                    || cidr(p).containsCIDR(s))))'
              paused:
                description: |-
                  paused makes the operator leave the cluster, its objects and its machines alone, so that a person can repair
                  them. A deletion waits too.
                type: boolean
              pluginOptions:
                description: pluginOptions are variables for the templates of plugins
                  and supplied components. A value is always text.
                items:
                  description: PluginOption is a variable for plugin templates.
                  properties:
                    name:
                      description: name is the variable's name.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: is a built-in variable, which an option cannot replace;
                          choose another name
                        rule: '!(self in [''Name'', ''Namespace'', ''ImageRepository'',
                          ''KUBE_PROXY_KUBECONFIG'', ''Vip'', ''KeepalivedReplicas'',
                          ''PillarLocalDNS'', ''PillarDNSDomain'', ''PillarDNSServer'',
                          ''PillarClusterDNS'', ''DNSPort'', ''DNSTCPPort'', ''MetricsPort'',
                          ''HostNodeAddress'', ''Kubenest''])'
                    value:
                      description: value is the variable's text.
                      maxLength: 8192
                      type: string
                  required:
                  - name
                  - value
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pluginSet:
                description: pluginSet chooses the VirtualClusterPlugins to install.
                  Without it there are none.
                properties:
                  disabled:
                    description: |-
                      disabled lists plugins to leave out although enabled has them, and components of the host's
                      components-manifest-cm to do without.
                    items:
                      description: Plugin names a plugin.
                      properties:
                        name:
                          description: name is the plugin's name.
                          maxLength: 253
                          pattern: ^([*]|[a-z0-9]([-.a-z0-9]*[a-z0-9])?)$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: must name each plugin; only those under enabled are
                        installed
                      rule: self.all(p, p.name != '*')
                  enabled:
                    description: |-
                      enabled lists VirtualClusterPlugins of this namespace, in the order in which they are installed. The name *
                      stands for all that are not listed, by name. Taking a plugin off the list removes it from the cluster.
                    items:
                      description: Plugin names a plugin.
                      properties:
                        name:
                          description: name is the plugin's name.
                          maxLength: 253
                          pattern: ^([*]|[a-z0-9]([-.a-z0-9]*[a-z0-9])?)$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              promotePolicies:
                description: |-
                  promotePolicies say how many machines of which kinds the cluster borrows. Policies may overlap; a machine
                  counts for one of them. If they cannot all be met, no further machine is claimed.
                items:
                  description: PromotePolicy asks for a number of machines.
                  properties:
                    labelSelector:
                      description: labelSelector is matched against spec.labels of
                        GlobalNodes. Without it every machine matches.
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
                    nodeCount:
                      description: nodeCount is how many machines are wanted.
                      format: int32
                      maximum: 5000
                      minimum: 0
                      type: integer
                  required:
                  - nodeCount
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              promoteResources:
                description: promoteResources steers which of the matching machines
                  are chosen.
                properties:
                  nodeInfos:
                    description: |-
                      nodeInfos name machines to prefer. One is taken if it is free and a policy matches it, and it counts for
                      that policy. The machines that the cluster has are in status.nodes.
                    items:
                      description: NodeInfo names a machine.
                      properties:
                        nodeName:
                          description: nodeName is the name of a GlobalNode.
                          maxLength: 253
                          type: string
                      type: object
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: atomic
                  resources:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      resources is the least that the chosen machines must offer together, such as cpu: 16. It adds no machine
                      beyond what the policies ask for.
                    maxProperties: 8
                    type: object
                    x-kubernetes-validations:
                    - message: amounts must be like 500m or 2Gi, with no exponent
                        and at most 32 characters
                      rule: self.all(k, type(self[k]) == int || (size(self[k]) <=
                        32 && !self[k].matches('[eE][^i]')))
                type: object
              replaceDeadMachinesAfter:
                description: |-
                  replaceDeadMachinesAfter opts in to replacing a machine whose kubelet has been silent for this long, such as 10m,
                  if another is free. Its Node is then deleted, so its pods may start elsewhere while a machine that was only cut
                  off still runs them. By default a dead machine is reported and kept.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 10m
                  rule: self.matches('^([0-9]{1,5}[hms]){1,3}$')
              returnPolicy:
                default: Reuse
                description: |-
                  returnPolicy says what becomes of a machine that the cluster gives back. Reuse returns it to the host and
                  the pool. Hold keeps it out of every cluster until an admin runs `kosmosctl node release`: choose that
                  when the tenant is not trusted with root on the machine.
                enum:
                - Reuse
                - Hold
                type: string
              sleep:
                description: |-
                  sleep stops every pod of the cluster and gives its machines back. Its data and its address are kept, and it starts
                  again when this is false.
                type: boolean
              upgrade:
                description: upgrade steers what follows a change of kubernetesVersion.
                properties:
                  kubelets:
                    description: |-
                      kubelets says when lent machines get the kubelet of the cluster's version. With OnUpgrade, the default, that is the
                      last stage of an upgrade, and a machine that joins later keeps its own. With Always it gets one too. With Never
                      nothing is downloaded.
                    enum:
                    - OnUpgrade
                    - Always
                    - Never
                    type: string
                  skipBackupFor:
                    description: skipBackupFor names a version, such as v1.34.3. The
                      upgrade to it takes no backup first. Later upgrades do.
                    maxLength: 64
                    pattern: ^v1[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - fieldPath: .kubeInKubeConfig.apiServerReplicas
              message: conflicts with spec.controlPlane.apiServer.replicas; set one
                of them
              rule: '!self.?kubeInKubeConfig.apiServerReplicas.hasValue() || !self.?controlPlane.apiServer.replicas.hasValue()
                || self.kubeInKubeConfig.apiServerReplicas == self.controlPlane.apiServer.replicas'
            - fieldPath: .kubeInKubeConfig.clusterCIDR
              message: conflicts with spec.network.podCIDRs; set one of them
              rule: '!self.?kubeInKubeConfig.clusterCIDR.hasValue() || !self.?network.podCIDRs.hasValue()
                || self.kubeInKubeConfig.clusterCIDR.split('','') == self.network.podCIDRs'
            - fieldPath: .exposure.loadBalancer
              message: needs spec.kubeInKubeConfig.apiServerServiceType loadBalancer
              rule: '!self.?exposure.loadBalancer.hasValue() || self.?kubeInKubeConfig.apiServerServiceType.orValue(has(self.cloud)
                ? ''loadBalancer'' : ''hostNetwork'') == ''loadBalancer'''
            - fieldPath: .kubeInKubeConfig.externalPort
              message: needs apiServerServiceType hostNetwork, which is not the default
                with spec.cloud
              rule: '!has(self.cloud) || self.?kubeInKubeConfig.externalPort.orValue(0)
                == 0 || self.?kubeInKubeConfig.apiServerServiceType.hasValue()'
            - fieldPath: .exposure.loadBalancer
              message: internal and existing need spec.cloud and no class; a controller
                of the host is told such things by annotations
              rule: (!self.?exposure.loadBalancer.internal.orValue(false) && !self.?exposure.loadBalancer.existing.hasValue())
                || (has(self.cloud) && !self.?exposure.loadBalancer.class.hasValue())
            - fieldPath: .certificates.rotateAt.etcdCA
              message: is for a cluster with an etcd of its own; the CAs of a shared
                DataStore are its admin's
              rule: '!has(self.datastore) || !has(self.datastore.shared) || !has(self.certificates)
                || !has(self.certificates.rotateAt) || !has(self.certificates.rotateAt.etcdCA)'
            - fieldPath: .exposure.virtualIP
              message: conflicts with spec.kubeInKubeConfig.tenantEntrypoint.externalVips,
                which asks for one
              rule: self.?exposure.virtualIP.orValue(true) || size(self.?kubeInKubeConfig.tenantEntrypoint.externalVips.orValue([]))
                == 0
            - fieldPath: .datastore.shared
              message: leaves the cluster no etcd of its own; remove etcdStorageClass,
                etcdUnitSize, images.etcdVersion and patches for etcd
              rule: '!has(self.datastore) || !has(self.datastore.shared) || !(has(self.kubeInKubeConfig)
                && (has(self.kubeInKubeConfig.etcdStorageClass) && size(self.kubeInKubeConfig.etcdStorageClass)
                > 0 || has(self.kubeInKubeConfig.etcdUnitSize)) || has(self.images)
                && has(self.images.etcdVersion) || has(self.controlPlane) && has(self.controlPlane.patches)
                && self.controlPlane.patches.exists(p, p.target == ''etcd''))'
          status:
            description: status is what the operator has assigned and observed.
            properties:
              backups:
                description: backups tells of the cluster's backups.
                properties:
                  final:
                    description: final names the backup that the deletion policy Backup
                      has waited for, once it is stored.
                    type: string
                  lastScheduleTime:
                    description: lastScheduleTime is when the schedule last asked
                      for a backup.
                    format: date-time
                    type: string
                  lastSuccess:
                    description: lastSuccess names the newest VirtualClusterBackup
                      of this cluster that is stored and not known to be damaged.
                    type: string
                  lastSuccessTime:
                    description: lastSuccessTime is when the backup in lastSuccess
                      was completed.
                    format: date-time
                    type: string
                  nextScheduleTime:
                    description: nextScheduleTime is when the schedule asks for the
                      next backup. It is absent while the cluster sleeps or is paused.
                    format: date-time
                    type: string
                type: object
              caCertHash:
                description: caCertHash identifies the cluster's CA as kubeadm does.
                  Once it is set, the operator makes no new CA.
                type: string
              certificates:
                description: certificates tells of the cluster's certificates and
                  keys.
                properties:
                  caSwitchTime:
                    description: |-
                      caSwitchTime is when the cluster's CA took over from an earlier one. A program that started before then may
                      know only the earlier one.
                    format: date-time
                    type: string
                  encryptionKeyName:
                    description: encryptionKeyName names the key that Secrets are
                      written with, as etcd's values do.
                    type: string
                  expiryTime:
                    description: expiryTime is when the first certificate of the control
                      plane, the admin or a machine ends.
                    format: date-time
                    type: string
                  formerCACertHashes:
                    description: formerCACertHashes identify the earlier CAs that
                      have signed their successors, the latest first.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  keys:
                    description: keys has an entry for each thing that can be rotated.
                    items:
                      description: KeyStatus tells of a key, or of CAs that are replaced
                        together.
                      properties:
                        creationTime:
                          description: creationTime is when the newest was made. A
                            request for a later time starts a rotation.
                          format: date-time
                          type: string
                        expiryTime:
                          description: expiryTime is when the first of the CAs that
                            sign ends. They are rotated two years before.
                          format: date-time
                          type: string
                        target:
                          description: target is CA, EtcdCA, ServiceAccountKey or
                            EncryptionKey.
                          type: string
                      required:
                      - creationTime
                      - target
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - target
                    x-kubernetes-list-type: map
                  renewTime:
                    description: renewTime is when all certificates were last replaced
                      on request, or else when the cluster got its keys.
                    format: date-time
                    type: string
                  rotation:
                    description: rotation is there while one is under way.
                    properties:
                      overlapEndTime:
                        description: overlapEndTime is when the old will be retired.
                          It is there during the overlap.
                        format: date-time
                        type: string
                      stage:
                        description: stage is Trust, Switch, Reissue, Overlap or Retire.
                        type: string
                      targets:
                        description: targets are what it replaces.
                        items:
                          description: RotationTarget is what a rotation can replace.
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - stage
                    - targets
                    type: object
                type: object
              conditions:
                description: |-
                  conditions are one for each part, such as EtcdReady and TunnelReady; Ready, which sums them up; and while the
                  cluster is not Ready either Reconciling or Stalled.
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
              dataID:
                description: dataID stands for what the cluster holds. A VirtualClusterRestore
                  must name it to overwrite that, and changes it.
                type: string
              datastore:
                description: datastore tells where the cluster's objects are.
                properties:
                  clusterID:
                    description: clusterID is etcd's own name for the cluster, in
                      hexadecimal. Only a restore or a migration changes it.
                    type: string
                  endpoints:
                    description: endpoints are the URLs at which pods of the host
                      reach etcd.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  formed:
                    description: |-
                      formed tells that the cluster has had data. From then on it does not start on an empty prefix, and no member of
                      its own etcd starts without data, except to join the others.
                    type: boolean
                  members:
                    description: members are those that etcd listed when it last had
                      a quorum.
                    items:
                      description: EtcdMember is one member of a cluster's own etcd.
                      properties:
                        databaseSize:
                          anyOf:
                          - type: integer
                          - type: string
                          description: databaseSize is what counts against the quota,
                            rounded up to a multiple of 16Mi.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        healthy:
                          description: healthy tells that it answers and follows the
                            leader.
                          type: boolean
                        id:
                          description: id is etcd's own name for it, in hexadecimal.
                            A member that is replaced gets a new one.
                          type: string
                        lastDefragmentationTime:
                          description: lastDefragmentationTime is when its last routine
                            defragmentation began.
                          format: date-time
                          type: string
                        name:
                          description: name is also that of its pod.
                          type: string
                        role:
                          description: role is Leader, Follower, or Learner while
                            it has no vote.
                          type: string
                      required:
                      - healthy
                      - id
                      - name
                      - role
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  prefix:
                    description: prefix starts each of the cluster's keys in a shared
                      DataStore. It is empty for an etcd of the cluster's own.
                    type: string
                  quota:
                    anyOf:
                    - type: integer
                    - type: string
                    description: quota is the size at which etcd refuses writes.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  size:
                    description: size is the number of etcd's pods. It follows spec.datastore.replicas
                      one member at a time.
                    format: int32
                    type: integer
                type: object
              endpoint:
                description: endpoint is the URL of the API server.
                type: string
              entryNodes:
                description: |-
                  entryNodes are the host nodes through which the API server is reached; by default the first gives the
                  endpoint its address. In hostNetwork mode there is one for each API server, which runs there.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              exposure:
                description: exposure is the mode that portMap was assigned for.
                enum:
                - hostNetwork
                - nodePort
                - loadBalancer
                type: string
              firstReadyTime:
                description: firstReadyTime is when the cluster first became Ready.
                format: date-time
                type: string
              host:
                description: |-
                  host is the Cluster that runs the control plane. It is empty for the root. Once the cluster has started, only a
                  migration changes it.
                maxLength: 63
                type: string
              hostChosenFor:
                description: hostChosenFor is the spec.host that host was chosen for.
                  It is absent until there is a host.
                properties:
                  name:
                    description: name is that of a Cluster with hostOptions.controlPlanes.
                      kosmos-control-cluster is the root.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  selector:
                    description: |-
                      selector is matched against the labels of Clusters, the root's included. Of those that can take the control plane,
                      the one with the most free capacity gets it. An empty selector matches all.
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
                type: object
                x-kubernetes-validations:
                - message: set either name or selector
                  rule: '!has(self.name) || !has(self.selector)'
              kubernetesVersion:
                description: kubernetesVersion is the version that every API server
                  ran when the control plane was last ready.
                maxLength: 64
                type: string
              leftovers:
                description: leftovers are the hosts that are still to be cleared
                  after a migration. They hold nothing up but a move back there.
                items:
                  description: Leftover is a host that a migration has left, or never
                    reached, and that may still hold objects and a fenced copy of
                    the data.
                  properties:
                    host:
                      description: host is the name of its Cluster. It is empty for
                        the root.
                      type: string
                    reason:
                      description: reason says what the removal of the cluster's objects
                        there waits for.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              loadBalancerAddresses:
                description: loadBalancerAddresses are the IP addresses and host names
                  that the load balancer was last seen with.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              machineEndpoints:
                description: machineEndpoints are the addresses, each with its port,
                  at which lent machines reach the API server.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              migration:
                description: migration is the cluster's latest move between hosts,
                  if it has had one.
                properties:
                  asleep:
                    description: asleep tells that the cluster was asleep, and runs
                      without machines for the move.
                    type: boolean
                  failure:
                    description: failure says why it failed or was called off.
                    type: string
                  freezeDuration:
                    description: freezeDuration is the time from freezeStart until
                      an API server answered again, on either host.
                    type: string
                  freezeStart:
                    description: freezeStart is when the API servers were told to
                      stop.
                    format: date-time
                    type: string
                  from:
                    description: from is the Cluster that the control plane leaves.
                      It is empty for the root.
                    type: string
                  id:
                    description: id tells this migration from others.
                    pattern: ^[0-9a-f]{8}$
                    type: string
                  lostJobs:
                    description: lostJobs counts the Jobs in the target that ended
                      before they were sent anything.
                    format: int32
                    type: integer
                  request:
                    description: request is the spec.host that asked for it. One that
                      has failed is not tried again while the spec says the same.
                    properties:
                      name:
                        description: name is that of a Cluster with hostOptions.controlPlanes.
                          kosmos-control-cluster is the root.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      selector:
                        description: |-
                          selector is matched against the labels of Clusters, the root's included. Of those that can take the control plane,
                          the one with the most free capacity gets it. An empty selector matches all.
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
                    type: object
                    x-kubernetes-validations:
                    - message: set either name or selector
                      rule: '!has(self.name) || !has(self.selector)'
                  revision:
                    description: revision is that of the last write to the source's
                      etcd.
                    format: int64
                    type: integer
                  stage:
                    description: stage is Preparing, Freezing, Copying, Switching,
                      Starting or Repointing, and in the end Completed, CalledOff
                      or Failed.
                    type: string
                  standby:
                    description: standby is what the cluster has on the one of the
                      two hosts that status.host does not name.
                    properties:
                      datastore:
                        description: datastore describes etcd.
                        properties:
                          clusterID:
                            description: clusterID is etcd's own name for the cluster,
                              in hexadecimal. Only a restore or a migration changes
                              it.
                            type: string
                          endpoints:
                            description: endpoints are the URLs at which pods of the
                              host reach etcd.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          formed:
                            description: |-
                              formed tells that the cluster has had data. From then on it does not start on an empty prefix, and no member of
                              its own etcd starts without data, except to join the others.
                            type: boolean
                          members:
                            description: members are those that etcd listed when it
                              last had a quorum.
                            items:
                              description: EtcdMember is one member of a cluster's
                                own etcd.
                              properties:
                                databaseSize:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: databaseSize is what counts against
                                    the quota, rounded up to a multiple of 16Mi.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                healthy:
                                  description: healthy tells that it answers and follows
                                    the leader.
                                  type: boolean
                                id:
                                  description: id is etcd's own name for it, in hexadecimal.
                                    A member that is replaced gets a new one.
                                  type: string
                                lastDefragmentationTime:
                                  description: lastDefragmentationTime is when its
                                    last routine defragmentation began.
                                  format: date-time
                                  type: string
                                name:
                                  description: name is also that of its pod.
                                  type: string
                                role:
                                  description: role is Leader, Follower, or Learner
                                    while it has no vote.
                                  type: string
                              required:
                              - healthy
                              - id
                              - name
                              - role
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          prefix:
                            description: prefix starts each of the cluster's keys
                              in a shared DataStore. It is empty for an etcd of the
                              cluster's own.
                            type: string
                          quota:
                            anyOf:
                            - type: integer
                            - type: string
                            description: quota is the size at which etcd refuses writes.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          size:
                            description: size is the number of etcd's pods. It follows
                              spec.datastore.replicas one member at a time.
                            format: int32
                            type: integer
                        type: object
                      endpoint:
                        description: endpoint is the URL of the API server.
                        type: string
                      entryNodes:
                        description: entryNodes are the host nodes that lead to the
                          API server.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      exposure:
                        description: exposure is the mode that portMap was assigned
                          for.
                        enum:
                        - hostNetwork
                        - nodePort
                        - loadBalancer
                        type: string
                      loadBalancerAddresses:
                        description: loadBalancerAddresses are those of the load balancer.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      machineEndpoints:
                        description: machineEndpoints are the addresses for lent machines.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      nodeLabel:
                        description: nodeLabel is the label of the host nodes that
                          may run the control plane.
                        type: string
                      placement:
                        description: placement is what entryNodes were chosen for.
                        properties:
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: nodeSelector holds labels that a node must
                              have. If an entry node lacks them, the cluster's address
                              moves.
                            maxProperties: 16
                            type: object
                          tolerations:
                            description: tolerations let the pods onto nodes with
                              these taints. The operator's placement.allowedTaints
                              must list their keys.
                            items:
                              description: Toleration is a pod's toleration that must
                                name its key.
                              properties:
                                effect:
                                  description: effect is the taint's effect. Without
                                    it, any is tolerated.
                                  enum:
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                                  type: string
                                key:
                                  description: key is the taint's key. The taints
                                    with which Kubernetes marks a node as unfit cannot
                                    be tolerated.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: marks a node as unfit, and cannot be
                                      tolerated
                                    rule: '!self.matches(''^node[.](cloudprovider[.])?kubernetes[.]io/'')'
                                operator:
                                  description: operator is Equal, the default, to
                                    compare the value, or Exists to tolerate any.
                                  enum:
                                  - Equal
                                  - Exists
                                  type: string
                                value:
                                  description: value is the taint's value.
                                  maxLength: 63
                                  type: string
                              required:
                              - key
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .value
                                message: must be left out when operator is Exists
                                rule: self.?operator.orValue('Equal') == 'Equal' ||
                                  !has(self.value)
                            maxItems: 16
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      portMap:
                        additionalProperties:
                          format: int32
                          type: integer
                        description: portMap holds the ports on the host.
                        type: object
                    type: object
                  startTime:
                    description: startTime is when it began.
                    format: date-time
                    type: string
                  to:
                    description: to is the Cluster that it goes to. It is empty for
                      the root.
                    type: string
                required:
                - id
                - stage
                - startTime
                type: object
              nodes:
                description: nodes are the machines that the cluster holds.
                items:
                  description: AssignedNode is a machine that a cluster holds.
                  properties:
                    name:
                      description: name is the name of the GlobalNode.
                      type: string
                    ready:
                      description: ready tells that the machine is a Ready Node of
                        the cluster.
                      type: boolean
                    returning:
                      description: returning tells that the machine is on its way
                        back.
                      type: boolean
                  required:
                  - name
                  - ready
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodesBeforeSleep:
                description: nodesBeforeSleep are the machines that the cluster prefers
                  when it wakes.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              operations:
                description: operations are the long pieces of work that are under
                  way, each with its stage.
                items:
                  description: Operation is long work that is under way. It goes on
                    from its stage when the operator restarts.
                  properties:
                    kind:
                      description: kind is Upgrade, Rotation, Restore, Sleep or Migration.
                      type: string
                    stage:
                      description: stage names the part of the work that is under
                        way.
                      type: string
                    stageTime:
                      description: stageTime is when the stage began.
                      format: date-time
                      type: string
                    startTime:
                      description: startTime is when the operation began.
                      format: date-time
                      type: string
                    step:
                      description: step is the number of that stage, from 1.
                      format: int32
                      type: integer
                    steps:
                      description: steps is the number of stages.
                      format: int32
                      type: integer
                    subject:
                      description: subject says what it is about, such as the versions
                        of an upgrade.
                      type: string
                  required:
                  - kind
                  - stage
                  - stageTime
                  - startTime
                  - step
                  - steps
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - kind
                x-kubernetes-list-type: map
              operatorVersion:
                description: operatorVersion is that of the operator that last found
                  the control plane well.
                type: string
              phase:
                description: |-
                  phase sums up the conditions for display: Preparing, Initialized (the kubeconfig works), AllNodeReady and
                  Completed on the way up; Updating after a change or a fault; Pending when a person must act; Asleep; Deleting and
                  AllNodeDeleted on the way out. Programs should wait for the condition Ready.
                type: string
              pinned:
                description: |-
                  pinned holds the values that apply where the spec is silent. They are fixed when the cluster is first seen,
                  so that a change to the operator's configuration changes no existing cluster.
                properties:
                  anpMode:
                    description: anpMode is the default tunnel mode.
                    enum:
                    - tcp
                    - uds
                    type: string
                  apiServerReplicas:
                    description: apiServerReplicas is the default number of API servers.
                    format: int32
                    type: integer
                  certificateValidity:
                    description: certificateValidity is the default lifetime of certificates.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 5m
                      rule: duration(self) >= duration('5m')
                  cloud:
                    description: cloud is the account in use, if there is one, and
                      whether it has the cluster's routes.
                    properties:
                      account:
                        description: |-
                          account names the CloudAccount, which must allow this cluster. The cluster's Services of type LoadBalancer then
                          get balancers there, and so does its API server, unless kubeInKubeConfig.apiServerServiceType or
                          exposure.loadBalancer.class says otherwise.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      routes:
                        description: |-
                          routes puts the routes between the machines' pods into the cloud's route table, and not on the machines. By
                          default it is true if network.podNetwork is routed and the account allows the cluster any podCIDRs. The cluster
                          then gets a free part of those, unless network.podCIDRs names one.
                        type: boolean
                    required:
                    - account
                    type: object
                  clusterTree:
                    description: clusterTree tells that the cluster has a ClusterTree
                      of its own, as the operator's kubeNestType "Kosmos in kube"
                      gives it.
                    type: boolean
                  dataStore:
                    description: dataStore names the shared DataStore in use, if there
                      is one.
                    maxLength: 253
                    type: string
                  etcdReplicas:
                    description: etcdReplicas is the default number of etcd members.
                    format: int32
                    type: integer
                  etcdSize:
                    description: etcdSize is the size that each of etcd's volumes
                      is created with.
                    maxLength: 32
                    type: string
                  etcdStorageClass:
                    description: etcdStorageClass is the class of etcd's volumes;
                      empty means the host's default.
                    maxLength: 253
                    type: string
                  forceDestroy:
                    description: forceDestroy is the default for skipping drains.
                    type: boolean
                  images:
                    description: images are the default repository and versions.
                    properties:
                      coreDNSVersion:
                        description: coreDNSVersion is the tag of the CoreDNS image.
                        maxLength: 128
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                        type: string
                      etcdVersion:
                        description: etcdVersion is the tag of the etcd image.
                        maxLength: 128
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                        type: string
                      keepalived:
                        description: |-
                          keepalived is the whole reference of the image that holds the virtual IP on the cluster's machines. It needs
                          keepalived 2, sh, ip, awk and wget.
                        maxLength: 400
                        pattern: ^[a-z0-9][A-Za-z0-9._:/@-]*$
                        type: string
                      konnectivityVersion:
                        description: konnectivityVersion is the tag of the konnectivity
                          server and agent images.
                        maxLength: 128
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                        type: string
                      repository:
                        description: |-
                          repository holds the images under the paths that they have in registry.k8s.io. The operator's configuration
                          must allow it.
                        maxLength: 200
                        pattern: ^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$
                        type: string
                    type: object
                  kubeProxy:
                    description: kubeProxy holds kube-proxy's default mode, and flags
                      that come before those of the spec.
                    properties:
                      extraArgs:
                        description: extraArgs are flags such as --conntrack-max-per-core=0.
                          One replaces the operator's flag of the same name.
                        items:
                          description: 'Arg is one command-line flag: --name or --name=value.'
                          maxLength: 2048
                          pattern: ^--[a-z0-9][a-z0-9-]*(=.*)?$
                          type: string
                          x-kubernetes-validations:
                          - message: this flag is set by the operator and cannot be
                              replaced
                            rule: '!self.matches(''^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)'')'
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      mode:
                        description: mode is how kube-proxy programs the kernel. The
                          default is iptables.
                        enum:
                        - iptables
                        - nftables
                        type: string
                    type: object
                  kubernetesVersion:
                    description: kubernetesVersion is the version that the cluster
                      was created with.
                    maxLength: 64
                    minLength: 6
                    type: string
                  network:
                    description: network is the network in use.
                    properties:
                      dnsDomain:
                        description: dnsDomain ends the DNS names of Services. The
                          default is cluster.local.
                        maxLength: 128
                        pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                        type: string
                      podCIDRs:
                        description: |-
                          podCIDRs are the ranges of pod addresses, in the same IP families as serviceCIDRs. Each machine gets a /24
                          of an IPv4 range and a /64 of an IPv6 range.
                        items:
                          description: CIDR is an address range.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be a range with no host bits set, such as
                              10.96.0.0/16
                            rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                        maxItems: 2
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: a range must be /8 to /24 for IPv4, or /48 to /64
                            for IPv6
                          rule: 'self.all(c, !isCIDR(c) || (cidr(c).ip().family()
                            == 4 ? cidr(c).prefixLength() >= 8 && cidr(c).prefixLength()
                            <= 24 : cidr(c).prefixLength() >= 48 && cidr(c).prefixLength()
                            <= 64))'
                        - message: two ranges must be of different IP families
                          rule: size(self) < 2 || self[0].contains(':') != self[1].contains(':')
                      podNetwork:
                        description: |-
                          podNetwork is routed (the default) or none. With routed, the node-agent sets up the stock bridge plugin and
                          routes between the machines, which must share a subnet. With none, you install a CNI plugin in the cluster.
                        enum:
                        - routed
                        - none
                        type: string
                      serviceCIDRs:
                        description: |-
                          serviceCIDRs are the ranges of cluster IPs, at most one for each IP family. The API server gets the first
                          address of the first range, and DNS the tenth.
                        items:
                          description: CIDR is an address range.
                          maxLength: 43
                          type: string
                          x-kubernetes-validations:
                          - message: must be a range with no host bits set, such as
                              10.96.0.0/16
                            rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                        maxItems: 2
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: a range must be /12 to /28 for IPv4, or /108 to
                            /124 for IPv6
                          rule: 'self.all(c, !isCIDR(c) || (cidr(c).ip().family()
                            == 4 ? cidr(c).prefixLength() >= 12 && cidr(c).prefixLength()
                            <= 28 : cidr(c).prefixLength() >= 108 && cidr(c).prefixLength()
                            <= 124))'
                        - message: two ranges must be of different IP families
                          rule: size(self) < 2 || self[0].contains(':') != self[1].contains(':')
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .podCIDRs
                      message: must not overlap serviceCIDRs
                      rule: '!has(self.serviceCIDRs) || !has(self.podCIDRs) || self.serviceCIDRs.all(s,
                        self.podCIDRs.all(p, !isCIDR(s) || !isCIDR(p) || !(cidr(s).containsCIDR(p)
                        || cidr(p).containsCIDR(s))))'
                  nodeLabel:
                    description: |-
                      nodeLabel is the label of the host nodes that may run the control plane. When it is empty, any node that
                      cannot be lent may.
                    type: string
                required:
                - anpMode
                - apiServerReplicas
                - certificateValidity
                - etcdReplicas
                - etcdSize
                - images
                - kubeProxy
                - kubernetesVersion
                - network
                type: object
              placement:
                description: placement is what entryNodes were chosen for. It stays
                  in force while the spec's cannot be met.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector holds labels that a node must have.
                      If an entry node lacks them, the cluster's address moves.
                    maxProperties: 16
                    type: object
                  tolerations:
                    description: tolerations let the pods onto nodes with these taints.
                      The operator's placement.allowedTaints must list their keys.
                    items:
                      description: Toleration is a pod's toleration that must name
                        its key.
                      properties:
                        effect:
                          description: effect is the taint's effect. Without it, any
                            is tolerated.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: key is the taint's key. The taints with which
                            Kubernetes marks a node as unfit cannot be tolerated.
                          maxLength: 317
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: marks a node as unfit, and cannot be tolerated
                            rule: '!self.matches(''^node[.](cloudprovider[.])?kubernetes[.]io/'')'
                        operator:
                          description: operator is Equal, the default, to compare
                            the value, or Exists to tolerate any.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          description: value is the taint's value.
                          maxLength: 63
                          type: string
                      required:
                      - key
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .value
                        message: must be left out when operator is Exists
                        rule: self.?operator.orValue('Equal') == 'Equal' || !has(self.value)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              plugins:
                description: plugins are the cluster's supplied components and plugins,
                  in the order in which they are installed.
                items:
                  description: PluginStatus is how far a plugin has come in one cluster.
                  properties:
                    chart:
                      description: chart is the name and version of the revision's
                        Helm chart.
                      type: string
                    message:
                      description: message says what the plugin waits for, or what
                        is wrong and what to do.
                      type: string
                    name:
                      description: |-
                        name is the name of the VirtualClusterPlugin, or that of a supplied component after its list: component/,
                        host-core-dns/ or virtual-core-dns/.
                      type: string
                    reason:
                      description: reason is the cause of the state in one word, such
                        as DownloadFailed.
                      type: string
                    revision:
                      description: revision counts the plugin's installation and its
                        upgrades. After a Failed upgrade it may be the one before.
                      format: int32
                      type: integer
                    state:
                      description: state is Pending, Installing, Ready, Failed or
                        Removing.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              port:
                description: |-
                  port is where early versions of Kosmos recorded the API server's port. It is never written, and no other
                  cluster is given a port found here.
                format: int32
                type: integer
              portMap:
                additionalProperties:
                  format: int32
                  type: integer
                description: |-
                  portMap holds the cluster's five ports on the host: apiserver-port and
                  apiserver-network-proxy-{agent,server,health,admin}-port.
                type: object
              readyNodes:
                description: 'readyNodes is for display: the machines that are ready,
                  a slash, and the machines wanted.'
                type: string
              reason:
                description: reason says what the cluster is waiting for.
                type: string
              restore:
                description: restore is the cluster's latest restore, if it has had
                  one.
                properties:
                  as:
                    description: as is what the cluster is restored as.
                    enum:
                    - Original
                    - Copy
                    type: string
                  attempts:
                    description: attempts counts the Jobs that have tried to replace
                      the data.
                    format: int32
                    type: integer
                  failure:
                    description: failure says why the last attempt failed, or why
                      the restore was called off.
                    type: string
                  job:
                    description: job names the Job that replaces the data, while there
                      is one.
                    type: string
                  name:
                    description: name is that of the VirtualClusterRestore.
                    type: string
                  noWayBack:
                    description: |-
                      noWayBack tells that the cluster had no data before, or that some may have been replaced. It then stays stopped
                      until a restore succeeds.
                    type: boolean
                  source:
                    description: source describes the backup.
                    properties:
                      cluster:
                        description: cluster is the namespace and the name of the
                          cluster that it was taken of.
                        type: string
                      endpoint:
                        description: endpoint is the URL that the API server had.
                        type: string
                      location:
                        description: location is where it is.
                        properties:
                          file:
                            description: file is its path within the storage, below
                              any prefix.
                            maxLength: 512
                            pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$
                            type: string
                          keySecret:
                            description: keySecret names the Secret in this namespace
                              whose key opens it.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          storage:
                            description: storage holds the file.
                            properties:
                              s3:
                                description: s3 is a bucket of any store that speaks
                                  S3's protocol.
                                properties:
                                  addressing:
                                    description: |-
                                      addressing says whether the bucket's name goes into the URL's path or before its host. The default is VirtualHost
                                      for the stores of Amazon, Google and Alibaba, and Path for any other.
                                    enum:
                                    - Path
                                    - VirtualHost
                                    type: string
                                  bucket:
                                    description: bucket must exist.
                                    pattern: ^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$
                                    type: string
                                  certificateAuthority:
                                    description: certificateAuthority holds the PEM
                                      certificates that the store is verified with.
                                      The default is the public CAs.
                                    maxLength: 16384
                                    type: string
                                  credentialsSecret:
                                    description: |-
                                      credentialsSecret names a Secret in this namespace with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                                      with the label kosmos.io/backups-for.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                  endpoint:
                                    description: endpoint is the store's URL, such
                                      as https://s3.eu-west-1.amazonaws.com.
                                    maxLength: 300
                                    pattern: ^https?://([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[1-9][0-9]{0,4})?/?$
                                    type: string
                                  prefix:
                                    description: prefix is the folder within the bucket.
                                    maxLength: 256
                                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*/?$
                                    type: string
                                  region:
                                    description: region is the bucket's. By default
                                      the store is asked.
                                    pattern: ^[A-Za-z0-9_-]{1,64}$
                                    type: string
                                required:
                                - bucket
                                - credentialsSecret
                                - endpoint
                                type: object
                              volume:
                                description: volume is a volume of the host.
                                properties:
                                  claimName:
                                    description: claimName names a PersistentVolumeClaim
                                      in this namespace that has the label kosmos.io/backups-for.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - claimName
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: set either volume or s3
                              rule: '!has(self.volume) || !has(self.s3)'
                        required:
                        - file
                        - keySecret
                        - storage
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .storage
                          message: needs volume or s3
                          rule: has(self.storage.volume) || has(self.storage.s3)
                      revision:
                        description: revision is that of etcd at the time.
                        format: int64
                        type: integer
                      sha256:
                        description: sha256 is the checksum of the file, in hexadecimal.
                          A file that has changed since is not restored.
                        type: string
                      time:
                        description: time is when it was taken.
                        format: date-time
                        type: string
                    required:
                    - cluster
                    - location
                    - revision
                    - sha256
                    type: object
                  stage:
                    description: stage is Preparing, Stopping, Restoring, Clearing
                      or Starting, and in the end Completed or Failed.
                    type: string
                  startTime:
                    description: startTime is when the cluster was given over to the
                      restore.
                    format: date-time
                    type: string
                  uid:
                    description: uid is that of the VirtualClusterRestore.
                    type: string
                required:
                - as
                - name
                - source
                - stage
                - startTime
                - uid
                type: object
              revisions:
                description: revisions tell, for each component, which of its settings
                  last worked.
                items:
                  description: ComponentRevision is the history of one component's
                    settings. A revision is a digest of them, or "default".
                  properties:
                    cause:
                      description: cause says what went wrong with the revision in
                        failed.
                      type: string
                    component:
                      description: component is the value of the pods' component label.
                      type: string
                    failed:
                      description: failed is the revision that the spec asks for,
                        if lastGood runs in its place. It is not tried again.
                      type: string
                    lastGood:
                      description: lastGood is the revision with which all the component's
                        pods were last ready.
                      type: string
                  required:
                  - component
                  - lastGood
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - component
                x-kubernetes-list-type: map
              shard:
                description: shard names the operator that looks after the cluster.
                  It is empty for the main one.
                maxLength: 63
                type: string
              updateTime:
                description: updateTime is when this status last changed.
                format: date-time
                type: string
              upgrade:
                description: upgrade tells which version each part of the cluster
                  is to run.
                properties:
                  addons:
                    description: addons is the version of kube-proxy, and the one
                      that plugins are told.
                    type: string
                  apiServer:
                    description: |-
                      apiServer is the version of the API servers, and so the newest that may have written the cluster's data.
                      spec.kubernetesVersion cannot go below it.
                    maxLength: 64
                    minLength: 7
                    type: string
                  backup:
                    description: backup names the VirtualClusterBackup that the latest
                      upgrade asked for.
                    type: string
                  controllers:
                    description: controllers is the version of the controller manager
                      and the scheduler. No API server is older.
                    type: string
                  from:
                    description: from is the version at which the upgrade under way
                      began.
                    type: string
                  kubelets:
                    description: kubelets is the version that lent machines are, or
                      were last, brought up to.
                    type: string
                  machines:
                    description: |-
                      machines are the GlobalNodes whose turn it is: during the checks to try the download of the kubelet, and in the last
                      stage to run it.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  to:
                    description: to is the version at which the upgrade under way
                      ends.
                    type: string
                type: object
              vipMap:
                additionalProperties:
                  type: string
                description: vipMap holds the cluster's virtual IP, if it has one,
                  under the key vip-key.
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must start with a letter and have at most 40 lower-case
            letters, digits and hyphens, since Services are named after it
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')
        - fieldPath: .spec.kubernetesVersion
          message: cannot go down from the version in status.upgrade.apiServer, which
            may have written data that an older one cannot read; restore a backup
            instead
          rule: '!has(self.spec.kubernetesVersion) || !self.?status.pinned.hasValue()
            || (has(oldSelf.spec.kubernetesVersion) && oldSelf.spec.kubernetesVersion
            == self.spec.kubernetesVersion) || [(has(self.status.upgrade) && has(self.status.upgrade.apiServer)
            ? self.status.upgrade.apiServer : has(self.status.kubernetesVersion) ?
            self.status.kubernetesVersion : self.status.pinned.kubernetesVersion.substring(0,
            6) + ''0'')].all(now, self.spec.kubernetesVersion.substring(0, 6) == now.substring(0,
            6) ? int(self.spec.kubernetesVersion.substring(6).find(''[0-9]+'')) >=
            int(now.substring(6).find(''[0-9]+'')) : self.spec.kubernetesVersion >
            now)'
        - fieldPath: .spec.kubernetesVersion
          message: can rise only one minor version at a time; status.upgrade.apiServer
            has the present one
          rule: '!has(self.spec.kubernetesVersion) || !self.?status.pinned.hasValue()
            || (has(oldSelf.spec.kubernetesVersion) && oldSelf.spec.kubernetesVersion
            == self.spec.kubernetesVersion) || int(self.spec.kubernetesVersion.substring(3,
            5)) <= int((has(self.status.upgrade) && has(self.status.upgrade.apiServer)
            ? self.status.upgrade.apiServer : has(self.status.kubernetesVersion) ?
            self.status.kubernetesVersion : self.status.pinned.kubernetesVersion).substring(3,
            5)) + 1'
        - fieldPath: .spec.network.serviceCIDRs
          message: is immutable; status.pinned has the ranges in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?network.serviceCIDRs.hasValue()
            || self.spec.network.serviceCIDRs == self.status.pinned.network.serviceCIDRs'
        - fieldPath: .spec.network.podCIDRs
          message: is immutable; status.pinned has the ranges in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?network.podCIDRs.hasValue()
            || self.spec.network.podCIDRs == self.status.pinned.network.podCIDRs'
        - fieldPath: .spec.kubeInKubeConfig.clusterCIDR
          message: is immutable; status.pinned has the ranges in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?kubeInKubeConfig.clusterCIDR.hasValue()
            || self.spec.kubeInKubeConfig.clusterCIDR.split('','') == self.status.pinned.network.podCIDRs'
        - fieldPath: .spec.network.dnsDomain
          message: is immutable; status.pinned has the domain in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?network.dnsDomain.hasValue()
            || self.spec.network.dnsDomain == self.status.pinned.network.dnsDomain'
        - fieldPath: .spec.network.podNetwork
          message: is immutable; status.pinned has the network in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?network.podNetwork.hasValue()
            || self.spec.network.podNetwork == self.status.pinned.network.podNetwork'
        - fieldPath: .spec.datastore.shared
          message: cannot be added, changed or removed once the cluster has started
          rule: '!self.?status.pinned.hasValue() || (has(self.spec.datastore) && has(self.spec.datastore.shared)
            ? has(self.status.pinned.dataStore) && self.spec.datastore.shared == self.status.pinned.dataStore
            : !has(self.status.pinned.dataStore))'
        - fieldPath: .spec.kubeInKubeConfig.etcdStorageClass
          message: is immutable; status.pinned has the class in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?kubeInKubeConfig.etcdStorageClass.hasValue()
            || self.spec.kubeInKubeConfig.etcdStorageClass == self.status.pinned.?etcdStorageClass.orValue("")'
        - fieldPath: .spec.kubeInKubeConfig.etcdUnitSize
          message: is immutable; to grow a volume, edit its PersistentVolumeClaim
          rule: '!self.?status.pinned.hasValue() || !self.spec.?kubeInKubeConfig.etcdUnitSize.hasValue()
            || self.spec.kubeInKubeConfig.etcdUnitSize == self.status.pinned.etcdSize'
        - fieldPath: .spec.cloud
          message: the account cannot be added, changed or removed once the cluster
            has started
          rule: '!self.?status.pinned.hasValue() || (has(self.spec.cloud) ? has(self.status.pinned.cloud)
            && self.spec.cloud.account == self.status.pinned.cloud.account : !has(self.status.pinned.cloud))'
        - fieldPath: .spec.cloud.routes
          message: is immutable; status.pinned has the value in use
          rule: '!self.?status.pinned.hasValue() || !self.spec.?cloud.routes.hasValue()
            || self.spec.cloud.routes == self.status.pinned.?cloud.routes.orValue(false)'
    served: true
    storage: true
    subresources:
      status: {}
