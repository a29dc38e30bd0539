---
{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: default}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: a}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: default}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: a}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: default}, spec: {suspend: true}}
