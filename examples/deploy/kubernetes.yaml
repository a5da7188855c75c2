# Untested: no Kubernetes cluster has run this. README.md says what to set first.
apiVersion: v1
kind: ConfigMap
metadata: {name: freshet}
data:
  STORE: s3://my-bucket/freshet
  METAS: freshet-meta-0.freshet-meta:5690,freshet-meta-1.freshet-meta:5690
---
apiVersion: v1
kind: Service
metadata: {name: freshet}
spec:
  selector: {app: freshet-frontend}
  ports: [{name: sql, port: 4566}, {name: http, port: 5691}]
---
apiVersion: v1
kind: Service
metadata: {name: freshet-meta}
spec:
  clusterIP: None
  # A meta node listens on its own name, which must resolve before it is ready.
  publishNotReadyAddresses: true
  selector: {app: freshet-meta}
  ports: [{name: meta, port: 5690}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: freshet-meta}
spec:
  replicas: 2
  serviceName: freshet-meta
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: freshet-meta}}
  template:
    metadata: {labels: {app: freshet-meta}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      volumes: [{name: key, secret: {secretName: freshet-key, defaultMode: 0440}}]
      containers:
        - name: meta
          image: freshet:0.1.0
          args: [meta, "--listen=$(POD).freshet-meta:5690", "--http=:5691", --memory=512MiB,
                 "--store=$(STORE)", "--meta=$(METAS)", --key-file=/etc/freshet/key]
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          envFrom: [{configMapRef: {name: freshet}}, {secretRef: {name: freshet-store}}]
          volumeMounts: [{name: key, mountPath: /etc/freshet, readOnly: true}]
          resources: {requests: {cpu: "1"}, limits: {memory: 1Gi}}
          readinessProbe: {httpGet: {path: /healthz, port: 5691}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: freshet-compute}
spec:
  replicas: 2
  selector: {matchLabels: {app: freshet-compute}}
  template:
    metadata: {labels: {app: freshet-compute}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      volumes: [{name: key, secret: {secretName: freshet-key, defaultMode: 0440}}]
      containers:
        - name: compute
          image: freshet:0.1.0
          args: [compute, "--listen=[$(POD_IP)]:5688", "--http=:5691", --memory=2GiB,
                 "--store=$(STORE)", "--meta=$(METAS)", --key-file=/etc/freshet/key]
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          envFrom: [{configMapRef: {name: freshet}}, {secretRef: {name: freshet-store}}]
          volumeMounts: [{name: key, mountPath: /etc/freshet, readOnly: true}]
          resources: {requests: {cpu: "1"}, limits: {memory: 3Gi}}
          readinessProbe: {httpGet: {path: /healthz, port: 5691}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: freshet-frontend}
spec:
  replicas: 2
  selector: {matchLabels: {app: freshet-frontend}}
  template:
    metadata: {labels: {app: freshet-frontend}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      volumes: [{name: key, secret: {secretName: freshet-key, defaultMode: 0440}}]
      containers:
        - name: frontend
          image: freshet:0.1.0
          args: [frontend, --memory=2GiB,
                 "--store=$(STORE)", "--meta=$(METAS)", --key-file=/etc/freshet/key]
          env: [{name: FRESHET_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: freshet-root, key: password}}}]
          envFrom: [{configMapRef: {name: freshet}}, {secretRef: {name: freshet-store}}]
          volumeMounts: [{name: key, mountPath: /etc/freshet, readOnly: true}]
          resources: {requests: {cpu: "1"}, limits: {memory: 3Gi}}
          readinessProbe: {httpGet: {path: /healthz, port: 5691}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: freshet-compactor}
spec:
  replicas: 1
  selector: {matchLabels: {app: freshet-compactor}}
  template:
    metadata: {labels: {app: freshet-compactor}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      volumes: [{name: key, secret: {secretName: freshet-key, defaultMode: 0440}}]
      containers:
        - name: compactor
          image: freshet:0.1.0
          args: [compactor, "--listen=[$(POD_IP)]:6660", "--http=:5691", --memory=512MiB,
                 "--store=$(STORE)", "--meta=$(METAS)", --key-file=/etc/freshet/key]
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          envFrom: [{configMapRef: {name: freshet}}, {secretRef: {name: freshet-store}}]
          volumeMounts: [{name: key, mountPath: /etc/freshet, readOnly: true}]
          resources: {requests: {cpu: "1"}, limits: {memory: 1Gi}}
          readinessProbe: {httpGet: {path: /healthz, port: 5691}}
