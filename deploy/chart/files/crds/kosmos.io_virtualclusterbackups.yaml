---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualclusterbackups.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: VirtualClusterBackup
    listKind: VirtualClusterBackupList
    plural: virtualclusterbackups
    shortNames:
    - vcbackup
    singular: virtualclusterbackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.virtualCluster
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Status
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Verified")].reason
      name: Verified
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.location.file
      name: File
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VirtualClusterBackup asks for one backup of a VirtualCluster, and then records where it is. It outlives the cluster.
          Deleting it leaves the file in its storage.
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
            description: spec names the cluster.
            properties:
              virtualCluster:
                description: virtualCluster names a cluster in this namespace. Its
                  spec.backup gives the storage and the key.
                pattern: ^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$
                type: string
            required:
            - virtualCluster
            type: object
            x-kubernetes-validations:
            - message: is immutable; create another VirtualClusterBackup
              rule: self == oldSelf
          status:
            description: status tells how far the backup has come, and where it is.
            properties:
              attempt:
                description: attempt is the number of the Job that takes or took the
                  backup, from 1.
                format: int32
                type: integer
              bytes:
                description: bytes is the length of the file.
                format: int64
                type: integer
              clusterUID:
                description: clusterUID tells the cluster from others that have had
                  its name.
                type: string
              completionTime:
                description: completionTime is when the backup was stored, or failed
                  for good.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions are Ready, which holds once the backup is stored whole, and until then either Reconciling or, when it
                  has failed for good, Stalled; and Verified, once that has been asked for.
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
              etcdVersion:
                description: etcdVersion is the version that its etcd ran.
                type: string
              failures:
                description: failures are those of the attempts so far.
                items:
                  description: BackupFailure is an attempt that has failed.
                  properties:
                    message:
                      description: message says what went wrong.
                      type: string
                    reason:
                      description: reason is the kind of failure.
                      type: string
                    time:
                      description: time is when it ended.
                      format: date-time
                      type: string
                  required:
                  - message
                  - reason
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              format:
                description: format is the version of the file's layout.
                format: int32
                type: integer
              kubernetesVersion:
                description: kubernetesVersion is the version that the cluster ran.
                type: string
              location:
                description: location is where the backup is.
                properties:
                  file:
                    description: file is its path within the storage, below any prefix.
                    maxLength: 512
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$
                    type: string
                  keySecret:
                    description: keySecret names the Secret in this namespace whose
                      key opens it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  storage:
                    description: storage holds the file.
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
                required:
                - file
                - keySecret
                - storage
                type: object
                x-kubernetes-validations:
                - fieldPath: .storage
                  message: needs volume or s3
                  rule: has(self.storage.volume) || has(self.storage.s3)
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
              phase:
                description: 'phase sums up the conditions for display: Pending, Running,
                  Completed, Failed or Discarding.'
                type: string
              sha256:
                description: sha256 is the checksum of the file, in hexadecimal.
                type: string
              site:
                description: site says where the backup's Jobs run, also once the
                  cluster is gone.
                properties:
                  host:
                    description: host is the Cluster that runs them, and has the claim
                      of a backup on a volume. It is empty for the root.
                    maxLength: 63
                    type: string
                  imagePullSecrets:
                    description: imagePullSecrets are the cluster's.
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
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeLabel:
                    description: nodeLabel is the label of the host nodes that may
                      run them. When it is empty, any node that cannot be lent may.
                    type: string
                  placement:
                    description: placement is the control plane's.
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
                type: object
              size:
                description: size is the length of the file, for display.
                type: string
              startTime:
                description: startTime is when the first attempt began. The backup
                  holds every write that was acknowledged by then.
                format: date-time
                type: string
              verification:
                description: verification tells which request the condition Verified
                  answers.
                properties:
                  request:
                    description: request is the value that the annotation kosmos.io/verify
                      had.
                    type: string
                  time:
                    description: time is when it ended.
                    format: date-time
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
