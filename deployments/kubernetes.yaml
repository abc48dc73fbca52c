# The work pool cstg-gpu on Kubernetes. Each flow run is a job without a GPU, which trains on Dask workers that
# have one each. Push both images, put their names in place of registry.example.com/cstg, and then:
#
#   kubectl create namespace cstg
#   kubectl --namespace cstg create secret generic cstg-settings --from-file audit.toml
#   kubectl --namespace cstg create secret generic cstg-environment --from-env-file team.env
#   source deployments/dask-tls.sh key.pem
#   kubectl --namespace cstg create secret generic cstg-dask --from-file key.pem
#   kubectl --namespace cstg apply --filename deployments/kubernetes.yaml
#
# audit.toml is team.toml with dask = "tls://cstg-scheduler:8786". team.env has PREFECT_API_URL,
# PREFECT_API_AUTH_STRING, MLFLOW_TRACKING_URI, _USERNAME and _PASSWORD, PGPASSWORD, and the store's AWS_ variables.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cstg-dask
data:
  # As in dask-tls.sh: Dask runs any code that it is sent, so it talks only to those who have the key.
  DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME: tls
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /srv/dask/key.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /srv/dask/key.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /srv/dask/key.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /srv/dask/key.pem
  DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: '["distributed.http.health"]'
  DASK_DISTRIBUTED__WORKER__HTTP__ROUTES: '["distributed.http.health"]'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cstg-work-pool
data:
  # The worker makes the pool from this. `prefect work-pool update` changes a pool that exists.
  job-template.json: |
    {
      "variables": {
        "type": "object",
        "properties": {
          "image": {"type": "string", "default": "registry.example.com/cstg:cpu"},
          "cpu": {"type": "string", "default": "2"},
          "memory": {"type": "string", "default": "8Gi"},
          "env": {"type": "object", "default": {}}
        }
      },
      "job_configuration": {
        "namespace": "cstg",
        "env": "{{ env }}",
        "job_manifest": {
          "apiVersion": "batch/v1",
          "kind": "Job",
          "metadata": {"generateName": "cstg-"},
          "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 3600,
            "template": {
              "spec": {
                "parallelism": 1,
                "completions": 1,
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "securityContext": {"runAsNonRoot": true},
                "volumes": [
                  {"name": "settings", "secret": {"secretName": "cstg-settings"}},
                  {"name": "dask", "secret": {"secretName": "cstg-dask"}}
                ],
                "containers": [
                  {
                    "name": "prefect-job",
                    "image": "{{ image }}",
                    "envFrom": [{"secretRef": {"name": "cstg-environment"}}, {"configMapRef": {"name": "cstg-dask"}}],
                    "volumeMounts": [
                      {"name": "settings", "mountPath": "/srv/cstg", "readOnly": true},
                      {"name": "dask", "mountPath": "/srv/dask", "readOnly": true}
                    ],
                    "resources": {"requests": {"cpu": "{{ cpu }}"}, "limits": {"memory": "{{ memory }}"}}
                  }
                ]
              }
            }
          }
        }
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cstg-prefect-worker
spec:
  selector:
    matchLabels: {app: cstg-prefect-worker}
  template:
    metadata:
      labels: {app: cstg-prefect-worker}
    spec:
      serviceAccountName: cstg-prefect-worker
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      volumes:
        - {name: pool, configMap: {name: cstg-work-pool}}
      containers:
        - name: worker
          image: prefecthq/prefect:3.9.8-python3.11-kubernetes
          args: [prefect, worker, start, --pool, cstg-gpu, --type, kubernetes, --base-job-template, /pool/job-template.json]
          envFrom:
            - secretRef: {name: cstg-environment}
          env:
            - {name: PREFECT_HOME, value: /tmp/prefect}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES, value: cstg}
            - {name: PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY, value: "false"}
            - {name: DO_NOT_TRACK, value: "1"}
          volumeMounts:
            - {name: pool, mountPath: /pool}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cstg-prefect-worker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cstg-prefect-worker
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cstg-prefect-worker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cstg-prefect-worker}
subjects:
  - {kind: ServiceAccount, name: cstg-prefect-worker, namespace: cstg}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cstg-scheduler
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: cstg-scheduler}
  template:
    metadata:
      labels: {app: cstg-scheduler}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      volumes:
        - {name: dask, secret: {secretName: cstg-dask}}
      containers:
        - name: scheduler
          image: registry.example.com/cstg:cpu
          args: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "0.0.0.0:8787"]
          envFrom:
            - configMapRef: {name: cstg-dask}
          volumeMounts:
            - {name: dask, mountPath: /srv/dask, readOnly: true}
          readinessProbe:
            httpGet: {path: /health, port: 8787}
          resources:
            requests: {cpu: 500m, memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: cstg-scheduler
spec:
  selector: {app: cstg-scheduler}
  ports:
    - port: 8786
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cstg-gpu-worker
spec:
  replicas: 2
  strategy: {type: Recreate}  # a rolling update would wait for a spare GPU
  selector:
    matchLabels: {app: cstg-gpu-worker}
  template:
    metadata:
      labels: {app: cstg-gpu-worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      volumes:
        - {name: dask, secret: {secretName: cstg-dask}}
      containers:
        - name: worker
          image: registry.example.com/cstg:gpu
          # Kubernetes restarts a dead worker, so it needs no nanny. The preload ends one whose CUDA context is dead.
          args: [
            dask, worker, "tls://cstg-scheduler:8786", --nthreads, "1", --resources, GPU=1,
            --memory-limit, "0", --no-nanny, --no-dashboard, --dashboard-address, "0.0.0.0:8790",
            --preload, cstg.workers.cuda_watch,
          ]
          envFrom:
            - configMapRef: {name: cstg-dask}
          volumeMounts:
            - {name: dask, mountPath: /srv/dask, readOnly: true}
          # For one that hangs. Taking in a large table can keep it busy for a while.
          livenessProbe:
            httpGet: {path: /health, port: 8790}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 10
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: "1"}
---
# A second barrier, on clusters that enforce it: only this namespace may reach Dask.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cstg-dask
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [cstg-scheduler, cstg-gpu-worker]}
  ingress:
    - from:
        - podSelector: {}
