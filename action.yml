name: relspeed
description: Compare a pull request's speed with its base, comment on it, and gate the merge.
branding:
  icon: activity
  color: green

inputs:
  build:
    description: The command that builds one commit. Like the next six, it can stand in relspeed.json instead.
  run:
    description: The benchmark, run in each commit's tree.
  prepare:
    description: Runs once a side, untimed, with RELSPEED_SIDE, RELSPEED_COMMIT and RELSPEED_DIR.
  base:
    description: With `head`, the commands to compare, and nothing is built. It may also be a baseline.
  head:
    description: See `base`.
  reference:
    description: A third side, such as PyTorch.
  suite:
    description: Names the comment and the status, where a repository has several.
  config:
    description: The config's path, if not relspeed.json.
  args:
    description: Further flags. Quotes group words; nothing is expanded.
  post:
    description: "`false` only measures. `auto` does so where the token is read-only, as it is for forks."
    default: auto
  result:
    description: Measure nothing, and post this file, which another job's `result` output named.
  token:
    description: Needs `pull-requests` and `statuses` to be writable.
    default: ${{ github.token }}
  prebuilt:
    description: "`false` builds relspeed from this action's source, even where its release has a program."
    default: "true"
  working-directory:
    description: Where to run.
    default: .

outputs:
  result:
    description: The path of the saved comparison.
    value: ${{ steps.relspeed.outputs.result }}

runs:
  using: composite
  steps:
    # The tool cache outlasts the job on a runner of one's own, and the workflow caches it on GitHub's.
    - name: Get relspeed
      id: program
      shell: bash
      run: |
        cache=${RUNNER_TOOL_CACHE:-$RUNNER_TEMP}/relspeed/programs
        mkdir -p "$cache" 2>/dev/null && [[ -w $cache ]] || cache=$RUNNER_TEMP/relspeed
        # On another server the action may come from elsewhere, and a repository of its name there may be a stranger's.
        releases=
        if [[ $GITHUB_SERVER_URL == https://github.com && $REPOSITORY ]]; then releases=$GITHUB_SERVER_URL/$REPOSITORY; fi
        if [[ $PREBUILT != true ]]; then releases=none; fi
        program=$("$GITHUB_ACTION_PATH/scripts/get-reporter" "$cache" "$releases")
        echo "path=$program" >>"$GITHUB_OUTPUT"
      env:
        REPOSITORY: ${{ github.action_repository }}
        PREBUILT: ${{ inputs.prebuilt }}
    # Inputs travel as variables, so none is read as shell. With exec, no shell that holds the token stays behind.
    - name: Run relspeed
      id: relspeed
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" "$RELSPEED_PROGRAM"
      env:
        RELSPEED_PROGRAM: ${{ steps.program.outputs.path }}
        RELSPEED_TOKEN: ${{ inputs.token }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_PREPARE: ${{ inputs.prepare }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_REFERENCE: ${{ inputs.reference }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_RESULT: ${{ inputs.result }}
        TOKEN_IS_READ_ONLY: >-
          ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository }}
