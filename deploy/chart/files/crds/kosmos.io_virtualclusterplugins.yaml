---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualclusterplugins.kosmos.io
spec:
  group: kosmos.io
  names:
    categories:
    - kosmos-io
    kind: VirtualClusterPlugin
    listKind: VirtualClusterPluginList
    plural: virtualclusterplugins
    shortNames:
    - vp
    singular: virtualclusterplugin
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Accepted")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VirtualClusterPlugin is a set of manifests or a Helm chart. It is installed in each VirtualCluster of this
          namespace that lists it in spec.pluginSet.enabled, and upgraded there when it changes.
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
            description: spec says what to install.
            properties:
              certificateAuthority:
                description: certificateAuthority holds PEM certificates that downloads
                  trust in place of the public ones.
                maxLength: 65536
                type: string
              pluginSources:
                description: pluginSources holds either yaml or chart.
                properties:
                  chart:
                    description: chart is a Helm chart.
                    properties:
                      name:
                        description: name is the chart's name in repo. With storage
                          it is checked against the chart.
                        maxLength: 253
                        type: string
                      repo:
                        description: repo is the https:// address of a chart repository,
                          or the oci:// address under which a registry has the chart.
                        maxLength: 2048
                        type: string
                      storage:
                        description: storage leads to a packaged chart.
                        properties:
                          configMap:
                            description: configMap is a ConfigMap in this namespace.
                              Editing it upgrades the plugin.
                            properties:
                              key:
                                description: key chooses one file. Without it every
                                  key is a file, in the order of their names.
                                maxLength: 253
                                type: string
                              name:
                                description: name is the ConfigMap's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          hostPath:
                            description: hostPath is not accepted, since it would
                              read a node's files. Use configMap or uri.
                            properties:
                              nodeName:
                                description: nodeName is refused, as is all of hostPath.
                                maxLength: 253
                                type: string
                              path:
                                description: path is refused, as is all of hostPath.
                                maxLength: 4096
                                type: string
                            type: object
                          pvPath:
                            description: pvPath is not accepted, since it would read
                              a volume that may be anyone's. Use configMap or uri.
                            maxLength: 4096
                            type: string
                          sha256:
                            description: sha256 is the digest that the file at uri
                              must have.
                            pattern: ^[0-9a-f]{64}$
                            type: string
                          uri:
                            description: uri is https://host/path, oci://registry/repository:tag
                              or oci://registry/repository@sha256:digest.
                            maxLength: 2048
                            type: string
                        type: object
                      values:
                        description: values are like Helm's --set, such as image.tag=v2,
                          and override valuesFile. Each is a template.
                        items:
                          maxLength: 8192
                          type: string
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                      valuesFile:
                        description: valuesFile leads to YAML values. It is a template,
                          as manifests are.
                        properties:
                          configMap:
                            description: configMap is a ConfigMap in this namespace.
                              Editing it upgrades the plugin.
                            properties:
                              key:
                                description: key chooses one file. Without it every
                                  key is a file, in the order of their names.
                                maxLength: 253
                                type: string
                              name:
                                description: name is the ConfigMap's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          hostPath:
                            description: hostPath is not accepted, since it would
                              read a node's files. Use configMap or uri.
                            properties:
                              nodeName:
                                description: nodeName is refused, as is all of hostPath.
                                maxLength: 253
                                type: string
                              path:
                                description: path is refused, as is all of hostPath.
                                maxLength: 4096
                                type: string
                            type: object
                          pvPath:
                            description: pvPath is not accepted, since it would read
                              a volume that may be anyone's. Use configMap or uri.
                            maxLength: 4096
                            type: string
                          sha256:
                            description: sha256 is the digest that the file at uri
                              must have.
                            pattern: ^[0-9a-f]{64}$
                            type: string
                          uri:
                            description: uri is https://host/path, oci://registry/repository:tag
                              or oci://registry/repository@sha256:digest.
                            maxLength: 2048
                            type: string
                        type: object
                      version:
                        description: version is the chart's exact version in repo.
                          With storage it is checked against the chart.
                        maxLength: 128
                        type: string
                      wait:
                        description: |-
                          wait holds back the chart's post-install and post-upgrade hooks, and the plugins that come after this one,
                          until it is ready.
                        type: boolean
                    type: object
                  yaml:
                    description: yaml is a source of manifests.
                    properties:
                      literal:
                        description: literal takes the files as they are, for manifests
                          that have {{ in them for another program.
                        type: boolean
                      path:
                        description: |-
                          path leads to YAML or JSON files, or to a tar archive of them. They are Go templates over the cluster's
                          pluginOptions and the built-in variables.
                        properties:
                          configMap:
                            description: configMap is a ConfigMap in this namespace.
                              Editing it upgrades the plugin.
                            properties:
                              key:
                                description: key chooses one file. Without it every
                                  key is a file, in the order of their names.
                                maxLength: 253
                                type: string
                              name:
                                description: name is the ConfigMap's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          hostPath:
                            description: hostPath is not accepted, since it would
                              read a node's files. Use configMap or uri.
                            properties:
                              nodeName:
                                description: nodeName is refused, as is all of hostPath.
                                maxLength: 253
                                type: string
                              path:
                                description: path is refused, as is all of hostPath.
                                maxLength: 4096
                                type: string
                            type: object
                          pvPath:
                            description: pvPath is not accepted, since it would read
                              a volume that may be anyone's. Use configMap or uri.
                            maxLength: 4096
                            type: string
                          sha256:
                            description: sha256 is the digest that the file at uri
                              must have.
                            pattern: ^[0-9a-f]{64}$
                            type: string
                          uri:
                            description: uri is https://host/path, oci://registry/repository:tag
                              or oci://registry/repository@sha256:digest.
                            maxLength: 2048
                            type: string
                        type: object
                      wait:
                        description: wait holds back the plugins that come after this
                          one until it is ready.
                        type: boolean
                    required:
                    - path
                    type: object
                type: object
              pullSecret:
                description: |-
                  pullSecret names a Secret of the type kubernetes.io/dockerconfigjson in this namespace. Each login in it is
                  sent only to the registry or HTTPS server that it is for.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              successStateCommand:
                description: 'successStateCommand is not accepted: the operator runs
                  no commands. A plugin is ready when its objects are.'
                maxLength: 8192
                type: string
              targetNamespace:
                description: |-
                  targetNamespace is the namespace, in the cluster, of the Helm release and of objects that name none. It is
                  created if need be. Without it the namespace is default.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            type: object
          status:
            description: status says whether the spec can be installed. How far it
              has come in a cluster is in that cluster's status.plugins.
            properties:
              conditions:
                description: conditions holds Accepted.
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
              observedGeneration:
                description: observedGeneration is the metadata.generation that this
                  status describes.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name may have at most 53 characters, since it names a
            Helm release
          rule: size(self.metadata.name) <= 53
    served: true
    storage: true
    subresources:
      status: {}
