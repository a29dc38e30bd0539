Pulled: charts.example/web:1
---
# Source: web/templates/roles.yaml
apiVersion: v1
kind: ConfigMapList
items:
- metadata: &meta {name: a, labels: {설명: "가게"}}
  data:
    script: |
      ---
      echo
    mode: 0644
- metadata:
    <<: *meta
    name: !!str on
