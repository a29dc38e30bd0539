# Plans every pull request, and deploys what is merged. Copy it to .github/workflows/.
name: shop

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # The repository that you take plimsoll from, and a commit of it.
  PLIMSOLL_REPOSITORY: ${{ vars.PLIMSOLL_REPOSITORY }}
  PLIMSOLL_REF: ${{ vars.PLIMSOLL_REF }}

jobs:
  shop:
    runs-on: ubuntu-24.04
    # Above --deadline, so that it is plimsoll that ends a deploy, and tidies up after it.
    timeout-minutes: 30
    # Deploys queue and are never cancelled half way. A newer plan replaces an older one.
    concurrency:
      group: shop-${{ github.ref }}
      cancel-in-progress: ${{ github.event_name == 'pull_request' }}
    # Each has a KUBECONFIG secret. The one for plans can only read.
    environment: ${{ github.event_name == 'push' && 'production' || 'production-plan' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.PLIMSOLL_REPOSITORY }}
          ref: ${{ env.PLIMSOLL_REF }}
          path: .plimsoll
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - name: Write the kubeconfig
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && printf '%s\n' "$CONTENT" >"$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >>"$GITHUB_ENV"
      - uses: ./.plimsoll
        with:
          command: ${{ github.event_name == 'push' && 'deploy' || 'plan' }}
          release: shop
          chart: charts/shop
          namespace: shop
          # With these two unset, plimsoll is built, which takes some minutes.
          archive: ${{ vars.PLIMSOLL_ARCHIVE }}
          sha256: ${{ vars.PLIMSOLL_SHA256 }}
          args: |
            --helm-version 3.19.0
            --values charts/shop/production.yaml
            --set-string image.tag=${{ github.sha }}
            ${{ github.event_name == 'push' && '--deadline 15m' || '' }}
