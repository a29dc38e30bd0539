# Saves a snapshot every hour, for review.yml. Copy it to .github/workflows/.
# Whoever can open a pull request can read the cache, so use this only in a private repository.
name: snapshot

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  snapshot:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    # Its KUBECONFIG secret has the roles in rbac/plan.yaml and rbac/snapshot.yaml, which read no Secret.
    environment: production-plan
    steps:
      - name: Take the snapshot
        env:
          ARCHIVE: ${{ vars.PLIMSOLL_ARCHIVE }}
          SHA256: ${{ vars.PLIMSOLL_SHA256 }}
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          curl --fail --silent --show-error --location --max-time 120 --output plimsoll.tar.gz "$ARCHIVE"
          echo "$SHA256  plimsoll.tar.gz" | sha256sum --check
          tar --extract --strip-components 1 --file plimsoll.tar.gz
          (umask 077 && printf '%s\n' "$CONTENT" >"$RUNNER_TEMP/kubeconfig")
          ./plimsoll snapshot cluster.json.gz --kubeconfig "$RUNNER_TEMP/kubeconfig"
      - uses: actions/cache/save@v4
        with:
          path: cluster.json.gz
          key: cluster-snapshot-${{ github.run_id }}
