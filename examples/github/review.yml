# Reviews every pull request, with no credentials for any cluster. Copy it to .github/workflows/.
name: review

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          path: apps
          persist-credentials: false
      # The repository that you take plimsoll from, and a commit of it.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.PLIMSOLL_REPOSITORY }}
          ref: ${{ vars.PLIMSOLL_REF }}
          path: .plimsoll
          persist-credentials: false
      # What snapshot.yml saved last. Until there is one, the review uses no cluster.
      - id: snapshot
        uses: actions/cache/restore@v4
        with:
          path: cluster.json.gz
          key: cluster-snapshot
          restore-keys: cluster-snapshot-
      - uses: ./.plimsoll
        with:
          command: review
          working-directory: apps
          # With these two unset, plimsoll is built, which takes some minutes.
          archive: ${{ vars.PLIMSOLL_ARCHIVE }}
          sha256: ${{ vars.PLIMSOLL_SHA256 }}
          args: |
            --base ${{ github.event.pull_request.base.sha }}
            ${{ steps.snapshot.outputs.cache-matched-key && '--snapshot ../cluster.json.gz' || '--no-cluster' }}
