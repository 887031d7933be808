image:
  # No image is published. Build one, push it to your registry, and name it here.
  repository: localhost/settle
  # Empty is the chart's appVersion. Quote a tag of digits, or use --set-string: YAML would make 42798 of 0123456.
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2

# A cloud that is off gets no CRDs, permissions or watches. Delete its objects before you switch it off.
clouds:
  openstack: true
  aiven: true
  ionos: true
  aws: true

# The same for OpenStack's kinds, by their service. docs/openstack.md says which kinds each has.
openstackServices:
  compute: true
  network: true
  block-storage: true
  image: true
  load-balancer: true
  dns: true
  key-manager: true
  identity: true

# The namespaces to watch, which have to exist. Empty is all. Delete a listed namespace's objects before the
# namespace itself, since it takes settle's RoleBinding along.
namespaces: []

crds:
  # Switch it off where another release, or kubectl, looks after them. An uninstall keeps them either way.
  install: true

# Each of these is the flag of `settle run` with the same name.
pollInterval: 60s
settleFor: 30s
cloudTimeout: 30s
maxDisruptions: 10
maxDeletions: 10
haltAfterFailures: 3
scope: default
takeOverFrom: []
allowHosts: []
leaseDuration: 15s
logLevel: info
logFormat: text

serviceAccount:
  create: true
  # Empty is the release's full name.
  name: ""
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  # The operator's own roles and bindings.
  create: true
  # Lets the built-in roles view, edit and admin cover settle's kinds.
  aggregate: true

podDisruptionBudget:
  # It is left out with one replica, where it would protect nothing.
  enabled: true

serviceMonitor:
  enabled: false
  interval: 30s
  # Whatever your Prometheus selects by.
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

networkPolicy:
  enabled: false
  # The peers that may scrape the metrics. Nothing else may connect.
  metricsFrom:
    - namespaceSelector: {}
  # Empty leaves egress alone. Rules have to allow DNS, the API server and each cloud's endpoints.
  egress: []

# Enough for 10,000 objects, which at rest take about 41m and 100Mi. Creating them all at once takes about 270m.
# The limit is above all that the clouds' replies may take, so no tenant's endpoint can have the Pod killed.
resources:
  requests: {cpu: 50m, memory: 160Mi}
  limits: {memory: 2Gi}

# With these the Pod meets the Pod Security Standard `restricted`. The image's own user is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Such as HTTPS_PROXY.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes where it can.
topologySpreadConstraints: []

# The name of the Deployment, the Lease and the rest. Empty derives it from the release's name.
fullnameOverride: ""
