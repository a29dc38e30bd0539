# Each takes kind, image, tag, replicas, pool and annotations, and `spec` and `pod` for further fields.
# `dropped: true` drops it.
workloads:
  api: {tag: v1, replicas: 2}
  worker: {tag: v1}
# Names, each true or false.
configMaps: {}
claims: {}
# A Job, with an image and the events that it runs for.
hook: {}
password: correct-horse
