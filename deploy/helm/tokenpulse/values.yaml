image:
  # No image is published: build the Dockerfile, and push it to your own registry.
  repository: tokenpulse
  tag: ""  # the chart's appVersion when empty
  pullPolicy: IfNotPresent
  pullSecrets: []

# Without a store, each replica compares only the prompts that it saw itself.
replicas: 1

# Becomes tokenpulse.toml; see docs/configuration.md. The chart owns host, port, admin_* and shutdown_*.
#   routes:
#     checkout:
#       upstream: https://api.openai.com
settings: {}

# Metrics, history and the page: on their own port and Service, which httpRoute and ingress never reach.
admin:
  port: 9484
  existingSecret: ""  # a Secret with a token that they then require
  secretKey: token

# A Valkey or Redis through which replicas share prompt fingerprints. Set url or existingSecret.
store:
  url: ""  # like redis://valkey:6379
  existingSecret: ""  # a Secret with the URL, for one that holds a password
  secretKey: url

# Where calls are kept. With neither, each pod keeps its latest in memory.
history:
  # SQLite, for one replica. An upgrade then stops the pod before it starts the next.
  volume:
    enabled: false
    size: 5Gi  # settings.history_megabytes, 4096 by default, may take 90% of it
    storageClassName: ""  # the cluster's default when empty. It must be a disk, not a network file system
    keep: true  # the claim outlives `helm uninstall`
    existingClaim: ""  # your own claim, in place of all the above
  # PostgreSQL, for any number of replicas.
  database:
    existingSecret: ""  # a Secret with a postgresql:// URL
    secretKey: url

# TLS on the pod's own two ports. The chart also notices tls_cert_file in settings and env.
tls:
  existingSecret: ""  # a Secret with tls.crt and tls.key
  fromEnv: false  # says that envFrom sets TOKENPULSE_TLS_CERT_FILE, which `helm template` cannot see
  # How a Gateway and Prometheus verify the certificate. For a public authority, set serverName alone.
  caConfigMap: ""  # with the key ca.crt
  caSecret: ""  # the same in a Secret, which not every Gateway reads
  serverName: ""  # the Service's, NAME.NAMESPACE.svc, when empty

# For OTEL_* variables, and settings that hold a secret, such as an egress proxy's password.
env: []
envFrom: []

# For a ca_file or a call log: the root file system is read-only.
volumes: []
volumeMounts: []

shutdown:
  # New calls still arrive until every node has heard that the pod is leaving.
  delaySeconds: 10
  # How long streams may then run on. The pod exits as soon as the last one ends.
  drainSeconds: 900

# No CPU limit: throttling would hold tokens back, and pass for the provider's stalls.
# The memory is for one process. docs/operating.md#memory says what workers and TLS clients add.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

service:
  type: ClusterIP
  port: 8484
  sessionAffinity: None  # ClientIP keeps a caller's prompts on one replica
  annotations: {}

# The way in from outside: a route on your Gateway. It needs Gateway API 1.2, and with TLS on the pod 1.4.
httpRoute:
  enabled: false
  parentRefs: []  # like [{name: edge, namespace: gateways, sectionName: https}]
  hostnames: []
  # When empty, one path for each route, or / with settings.upstream(s). Health and the pulse are always added.
  paths: []
  # For a whole call, streaming included, so 0s turns it off. "" leaves the field out, for Gateways that lack it.
  timeout: 0s
  backendTLSPolicy: true  # made only if the pod listens with TLS
  labels: {}
  annotations: {}

# For a cluster without the Gateway API.
ingress:
  enabled: false
  # Name your controller's class, or "" for the cluster's default. docs/deploy.md says what leaving it out does.
  # className: traefik
  host: ""
  tlsSecretName: ""
  paths: []  # as in httpRoute
  # The longest silence, for ingress-nginx. Above the proxy's read_timeout_seconds, so that the proxy reports it.
  timeoutSeconds: 960
  annotations: {}  # these override the chart's own

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  targetCPUUtilizationPercentage: 70

# This and prometheusRule need the Prometheus Operator. Their labels must match its selectors.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # Put before each docs/runbook.md#anchor, like https://git.example.com/tokenpulse/blob/main
  runbookBaseUrl: ""

dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"  # what Grafana's sidecar looks for
  annotations: {}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
