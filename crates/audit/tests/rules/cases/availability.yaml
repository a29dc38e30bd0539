no-pdb:
  - {name: none, files: [{use: web}], fires: all 3 pods, fix: safe, writes: ["kind: PodDisruptionBudget"]}
  - name: the name is taken
    files: [{use: web}, {use: budget, spec: &elsewhere {selector: {matchLabels: {app: wbe}}}}]
    fires: all 3 pods
    fix: safe
    writes: ["name: web-deployment"]
  - {name: in the files, files: [{use: web}, {use: budget}]}
  - {name: in the cluster, files: [{use: web}], cluster: [{use: budget}]}
  - {name: one replica, files: [{use: web, spec: {replicas: 1}}]}

pdb-blocks-drain:
  - name: as many as there are
    files: [{use: web}, {use: budget, spec: {maxUnavailable: null, minAvailable: 3}}]
    fires: "minAvailable: 3 allows no eviction of the 3 pods of Deployment/web"
  - name: a percentage rounds up
    files: [{use: web, spec: {replicas: 1}}, {use: budget, spec: {maxUnavailable: null, minAvailable: 50%}}]
    fires: of the 1 pod
  - {name: none may go, files: [{use: budget, spec: {maxUnavailable: 0}}], fires: "maxUnavailable: 0"}
  - name: at the minimum of an HPA
    files: [{use: web, spec: {replicas: 8}}, {use: hpa}, {use: budget, spec: {maxUnavailable: null, minAvailable: 3}}]
    fires: at the autoscaler's minimum
  - name: fine given the minimum of an HPA
    files: [{use: web, spec: {replicas: null}}, {use: hpa}, &two {use: budget, spec: {maxUnavailable: null, minAvailable: 2}}]
  - {name: a file with no status, files: [*two]}
  - {name: a small percentage allows one, files: [{use: web}, {use: budget, spec: {maxUnavailable: 1%}}]}
  - {name: the replicas are in the cluster, files: [{use: web, spec: {replicas: null}}, *two], cluster: [{use: web, runs: [a-0, b-0, c-0]}]}

pdb-overlap:
  - name: one for the whole namespace
    files: [{use: web}, {use: budget}, {use: budget, name: all, spec: {selector: {matchLabels: null}}}]
    fires: overlaps PodDisruptionBudget/all on the pods of Deployment/web
  - {name: the other is in the cluster, files: [{use: budget, name: new}], cluster: [{use: web}, {use: budget}], fires: "/new: it overlaps"}
  - {name: other pods, files: [{use: web}, {use: budget}, {use: budget, name: other, spec: *elsewhere}]}

pdb-selects-nothing:
  - {name: a typo, files: [{use: web}, {use: budget, spec: *elsewhere}], fires: no workload in these manifests has app=wbe}
  - {name: its workload is gone, cluster: [{use: budget}], fires: no pod or workload in shop}
  - {name: its workload is in the cluster, files: [{use: budget}], cluster: [{use: web}]}
  - {name: a file by itself, files: [{use: budget}], unchecked: true}
  - name: its workload is a ReplicationController
    files:
      - {use: web, apiVersion: v1, kind: ReplicationController, spec: {selector: {matchLabels: null, app: web}}}
      - {use: budget}
  - name: an operator may make the pods
    files: [{use: web}, {use: budget, spec: *elsewhere}, {use: other, apiVersion: db.example.com/v1, kind: Postgres}]
    unchecked: true

no-prestop:
  - name: none
    files: [{use: web}, {use: service}]
    fires: no preStop hook in main … Service web
    fix: safe
    writes: ["seconds: 10", "terminationGracePeriodSeconds: 40"]
  - {name: a hook, files: [{use: web, container: {lifecycle: {preStop: {sleep: {seconds: 5}}}}}, {use: service}]}
  - {name: no Service, files: [{use: web}]}
  - {name: headless, files: [{use: web}, {use: service, spec: {clusterIP: None}}]}
  - {name: it keeps unready pods, files: [{use: web}, {use: service, spec: {publishNotReadyAddresses: true}}]}
  - {name: an exporter, files: [{use: web, container: {image: "example.com/node-exporter:v1"}}, {use: service}]}
  - {name: a port for metrics, files: [{use: web}, {use: service, spec: {ports: [{name: http-metrics, port: 8080}]}}]}
  - name: requests and metrics
    files: [{use: web}, {use: service, spec: {ports: [{name: metrics, port: 9090}, {name: web, port: 8080}]}}]
    fires: no preStop hook in main
    fix: safe
  - name: a headless database with a Service for clients
    files:
      - {use: set}
      - {use: service, name: members, spec: {clusterIP: None}}
      - {use: service, spec: {ports: [{name: sql, port: 5432}, {name: metrics, port: 9187}]}}
  - name: a pooler in front of one
    files: [{use: web}, {use: service, spec: {ports: [{port: 5432}]}}]
    fires: no preStop hook in main
    fix: safe
  - {name: a lone pod, files: [{use: set, spec: {replicas: 1}}, {use: service}]}
  - {name: it delays by itself, files: [{use: web, container: {args: [--shutdown-delay=10s]}}, {use: service}]}

grace-too-short:
  - name: the default grace
    files: [{use: web, container: {lifecycle: {preStop: {sleep: {seconds: 30}}}}}]
    fires: waits 30 s and the grace period is 30 s
    fix: safe
    writes: ["terminationGracePeriodSeconds: 60"]
  - name: a script
    files:
      - use: web
        pod: {terminationGracePeriodSeconds: 45}
        container: {lifecycle: {preStop: {exec: {command: [sh, -c, "touch /stop; sleep 1m && nginx -s quit"]}}}}
    fires: waits 60 s
    fix: safe
  - {name: time is left, files: [{use: web, container: {lifecycle: {preStop: {exec: {command: [/bin/sleep, "20"]}}}}}]}
  - name: a sleep that may not run
    files: [{use: web, container: {lifecycle: {preStop: {exec: {command: [sh, -c, "if busy; then sleep 60; fi"]}}}}}]

no-readiness-probe:
  - {name: none, files: [{use: web, container: {readinessProbe: null}}, {use: service}], fires: no readiness probe in main}
  - {name: a probe, files: [{use: web}, {use: service}]}
  - {name: an exporter, files: [{use: web, container: {name: exporter, readinessProbe: null}}, {use: service}]}
  - {name: a worker, files: [{use: web, container: {readinessProbe: null}}]}

hpa-fights-replicas:
  - {name: in the manifest, files: [{use: web}, {use: hpa}], fires: resets it to 3, fix: unsafe}
  - name: last applied
    cluster:
      - {use: web, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"replicas":2}}'}}}
      - {use: hpa}
    fires: resets it to 2
  - {name: left out, files: [{use: web, spec: {replicas: null}}, {use: hpa}]}
  - {name: a live object always has the field, cluster: [{use: web}, {use: hpa}]}

hpa-missing-requests:
  - {name: none, files: [&bare {use: web, container: {resources: null}}, {use: hpa}], fires: no cpu request in main}
  - name: a sidecar
    files: [{use: web, pod: {initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]}}, {use: hpa, spec: {metrics: null}}]
    fires: no cpu request in proxy
  - {name: a limit stands in, files: [{use: web, container: {resources: {requests: null, limits: {cpu: 1}}}}, {use: hpa}]}
  - name: a LimitRange's default
    files: [*bare, {use: hpa}]
    cluster: [{use: other, kind: LimitRange, spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}}]

hpa-missing-target:
  - {name: not in the cluster, files: [{use: hpa}], cluster: [], fires: error … does not exist in shop}
  - {name: the wrong kind, files: [{use: hpa}, {use: set}], fires: warning … not in these manifests}
  - {name: only in the cluster, files: [{use: hpa}], cluster: [{use: web}]}
  - {name: a file by itself, files: [{use: hpa}], unchecked: true}

hpa-cpu-only:
  - {name: CPU, files: [{use: hpa}], fires: advice … CPU alone}
  - name: requests
    files: [{use: hpa, spec: {metrics: &custom [{type: Pods, pods: {metric: {name: rps}, target: {type: AverageValue, averageValue: 9}}}]}}]

hpa-flaps:
  - name: no window
    files: [{use: hpa, spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}]
    fires: after only 0 s
    fix: safe
    writes: ["stabilizationWindowSeconds: 300"]
  - {name: the default, files: [{use: hpa}]}
  - {name: never down, files: [{use: hpa, spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 0, selectPolicy: Disabled}}}}]}

hpa-max-does-not-fit:
  - name: six nodes with room for one each
    cluster: [&large {use: web, container: {resources: {requests: {cpu: "3"}}}, runs: [a-0, b-0, c-0]}, {use: hpa}]
    fires: may ask for 10 replicas of Deployment/web, and the cluster has room for 6
  - {name: just enough, cluster: [*large, {use: hpa, spec: {maxReplicas: 6}}]}

hpa-metric-unavailable:
  - {name: no adapter, files: [{use: hpa, spec: {metrics: *custom}}], cluster: [{use: metrics}], fires: custom.metrics.k8s.io}
  - {name: the server is down, cluster: [{use: hpa}, {use: metrics, status: {conditions: [{type: Available, status: "False"}]}}], fires: not available}
  - name: it says so
    cluster:
      - {use: metrics}
      - use: hpa
        status:
          conditions:
            - {type: ScalingActive, status: "False", reason: FailedGetResourceMetric, message: no metrics, lastTransitionTime: "2026-01-06T06:00:00Z"}
    fires: for 3 hours | no metrics
  - name: the adapter quotes its URL
    cluster:
      - {use: metrics}
      - use: hpa
        status:
          conditions:
            - {type: ScalingActive, status: "False", reason: FailedGetExternalMetric, message: "no amqp://app:hunter2@queue"}
    fires: no amqp://app:(secret)@queue
  - {name: served, cluster: [{use: hpa}, {use: metrics}]}
