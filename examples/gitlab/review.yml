# Reviews every merge request, with no credentials for any cluster. Include it from .gitlab-ci.yml.
review:
  # An image of yours with plimsoll, git, helm and kubectl.
  image: $PLIMSOLL_IMAGE
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: plimsoll-charts
    paths: [.cache/plimsoll]
  script:
    - plimsoll review --no-cluster --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --summary review.md
  artifacts:
    when: always
    expose_as: plimsoll review
    paths: [review.md]
