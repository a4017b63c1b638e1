---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualclusterrestores.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: VirtualClusterRestore
    listKind: VirtualClusterRestoreList
    plural: virtualclusterrestores
    shortNames:
    - vcrestore
    singular: virtualclusterrestore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.virtualCluster
      name: Cluster
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
          VirtualClusterRestore brings a backup back, once: into a VirtualCluster that exists, or into one that it creates
          from the backup's spec. Deleting it calls the restore off for as long as that is safe.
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
            description: spec names the backup and the cluster.
            properties:
              as:
                description: |-
                  as is Original or Copy. A new cluster that is the Original gets the backup's CAs and asks for its address, so that
                  old kubeconfigs work; a Copy has its own. By default it is the Original if it has the name and the namespace of the
                  cluster in the backup. A cluster that exists keeps its CAs, and takes another cluster's backup only with Copy.
                enum:
                - Original
                - Copy
                type: string
              backup:
                description: backup names a VirtualClusterBackup in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              location:
                description: location names the file of a backup that has no VirtualClusterBackup
                  here.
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
              overwrite:
                description: |-
                  overwrite consents to losing what the cluster holds now, and must equal its status.dataID. Every restore changes
                  that, so this object cannot overwrite anything a second time, whoever applies it again.
                maxLength: 64
                type: string
              virtualCluster:
                description: virtualCluster names the cluster in this namespace that
                  gets the data. It is created if it does not exist.
                pattern: ^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$
                type: string
            required:
            - virtualCluster
            type: object
            x-kubernetes-validations:
            - message: is immutable; create another VirtualClusterRestore
              rule: self == oldSelf
            - message: set either backup or location
              rule: has(self.backup) != has(self.location)
          status:
            description: status tells how far the restore has come.
            properties:
              as:
                description: as is what the cluster is restored as.
                enum:
                - Original
                - Copy
                type: string
              completionTime:
                description: completionTime is when the restore ended, well or not.
                  It does nothing after that.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions are Ready, which holds once the cluster serves the backup's data, and until then either Reconciling or
                  Stalled. AddressKept tells whether an Original has the endpoint that it had when it was backed up.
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
              host:
                description: host is the Cluster in which the backup is verified.
                  It is empty for the root.
                maxLength: 63
                type: string
              source:
                description: source describes the backup, once it has been verified.
                properties:
                  cluster:
                    description: cluster is the namespace and the name of the cluster
                      that it was taken of.
                    type: string
                  endpoint:
                    description: endpoint is the URL that the API server had.
                    type: string
                  location:
                    description: location is where it is.
                    properties:
                      file:
                        description: file is its path within the storage, below any
                          prefix.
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
                                  that the store is verified with. The default is
                                  the public CAs.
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
                                description: endpoint is the store's URL, such as
                                  https://s3.eu-west-1.amazonaws.com.
                                maxLength: 300
                                pattern: ^https?://([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[1-9][0-9]{0,4})?/?$
                                type: string
                              prefix:
                                description: prefix is the folder within the bucket.
                                maxLength: 256
                                pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*/?$
                                type: string
                              region:
                                description: region is the bucket's. By default the
                                  store is asked.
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
                description: stage is Verifying, Preparing, Stopping, Restoring, Clearing
                  or Starting, and in the end Completed or Failed.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
