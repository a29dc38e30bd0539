name: plimsoll
description: Say what a change will do on a Kubernetes cluster, or deploy a Helm release so that it cannot hang
branding: {icon: anchor, color: blue}

inputs:
  command:
    description: plan, review or deploy
    default: plan
  release:
    description: The Helm release. Leave it out to plan manifests, named with -f in args.
  chart:
    description: The release's chart
  namespace:
    description: The namespace; by default, the kubeconfig context's
  args:
    description: Further arguments, one a line. No shell reads them, so they need no quotes.
  archive:
    description: The path or https URL of a release archive. Without it, plimsoll is built from this action's source.
  sha256:
    description: The archive's checksum; required with archive
  comment:
    description: Whether review keeps one comment on the pull request up to date. That needs pull-requests write.
    default: "true"
  comment-name:
    description: Tells this step's comment from those of other steps that review the same pull request
    default: review
  token:
    description: For the comment
    default: ${{ github.token }}
  working-directory:
    description: Where to run
    default: .

outputs:
  exit-code:
    description: plimsoll's exit code
    value: ${{ steps.run.outputs.exit-code }}
  result:
    description: The verdict of the plan or the review, or the deploy's outcome; empty when there is no answer
    value: ${{ steps.run.outputs.result }}
  report:
    description: The path of the result as JSON
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install plimsoll
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
      run: exec "$GITHUB_ACTION_PATH/action/install.sh"
    - name: Run plimsoll
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_CHART: ${{ inputs.chart }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_NAME: ${{ inputs.comment-name }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: exec "$GITHUB_ACTION_PATH/action/run.sh"
