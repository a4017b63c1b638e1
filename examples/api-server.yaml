# Single sign-on, a policy webhook, Pod Security and audit. docs/api-server.md has every setting.
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: shaped
spec:
  controlPlane:
    apiServer:
      authentication:
        jwt:
          - issuer:
              url: https://login.example.com
              audiences: [kubectl, dashboard]
            claimMappings:
              username: {claim: sub, prefix: "sso:"}
              groups: {claim: groups, prefix: "sso:"}
      authorization:
        webhooks:
          - name: policy
            url: https://policy.example.com/authorize
            failurePolicy: Deny
            matchConditions:
              - expression: request.user.startsWith('sso:')
      admission:
        enablePlugins: [AlwaysPullImages]
        podSecurity: {enforce: baseline, warn: restricted}
      audit:
        stdout: true
        policy:
          omitStages: [RequestReceived]
          rules:
            - {level: None, verbs: [get, list, watch]}
            - {level: Metadata}
      tls:
        minVersion: VersionTLS13
      extraArgs: [--event-ttl=2h]
      resources:
        requests: {cpu: 250m, memory: 512Mi}
        limits: {memory: 2Gi}
    patches:
      - target: kube-apiserver
        patch: |
          spec:
            containers:
              - name: kube-apiserver
                env:
                  - {name: GOMEMLIMIT, value: 1800MiB}
