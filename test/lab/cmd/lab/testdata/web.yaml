apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {PASSWORD: hidden-value}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: web}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  ipFamilyPolicy: RequireDualStack
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 4242, runAsGroup: 4242, fsGroup: 4343}
  volumes: [{name: data, persistentVolumeClaim: {claimName: web}}]
  containers:
    - name: web
      image: private.test:5000/team/busybox:copy
      imagePullPolicy: Always
      command: [sh, -ec, "echo stored >/data/index.html; echo serving; exec httpd -f -p 8080 -h /data"]
      envFrom: [{secretRef: {name: web}}]
      volumeMounts: [{name: data, mountPath: /data}]
      securityContext: {readOnlyRootFilesystem: true}
