apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: teams, namespace: argocd}
spec:
  generators:
    - git:
        repoURL: https://git.example/shop/apps
        directories: [{path: apps/*}]
  template:
    metadata: {name: "{{path.basename}}"}
    spec:
      source:
        repoURL: https://git.example/shop/apps
        path: chart
        helm: {valueFiles: ["/{{path}}/values.yaml"]}
      destination: {server: https://kubernetes.default.svc, namespace: shop}
      syncPolicy: {automated: {prune: true}}
