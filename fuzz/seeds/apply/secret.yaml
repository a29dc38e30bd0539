---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}, data: {a: Yg==}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}, stringData: {a: b}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}, stringData: {c: d}, immutable: true}
