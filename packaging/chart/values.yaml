# The image of `./dev image`, where the nodes can pull it.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

github:
  # A repository, organisation or enterprise.
  url: ""
  # A Secret with the key `token`, or with `app-key` if appId is set.
  secret: ""
  appId: ""
  # A private CA, as PEM text.
  ca: ""

# The rest of harrier.toml: all but [github] and [metrics].
config: |
  [[pool]]
  name = "gpu"
  labels = ["gpu-runner"]
  on_demand = true
  devices = 1

# Harrier uses only the devices that its pod is given, so ask for all that it should have on a node.
resources:
  limits:
    nvidia.com/gpu: 1

nodeSelector:
  nvidia.com/gpu.present: "true"
tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule
affinity: {}
runtimeClassName: ""

# How long a pod that must go may finish its jobs.
terminationGracePeriodSeconds: 21600
metricsPort: 9252

podAnnotations: {}
# The daemon must be root to run steps as users who cannot read its token.
securityContext:
  runAsUser: 0
env: []
volumes: []
volumeMounts: []
