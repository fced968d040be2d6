# Gates merge requests with relspeed, whose commands and limits are in relspeed.json, and records the default branch.
# Include this in .gitlab-ci.yml. Put an access token (scope "api", role Developer) in the variable RELSPEED_TOKEN,
# masked but not protected. A status on a protected default branch needs a role that may merge into it: put such a token
# in RELSPEED_BRANCH_TOKEN, masked and protected. Switch on "Pipelines must succeed". That looks at one pipeline only, so
# run your other jobs for merge requests too. The job must not be called "relspeed": that is its status.
speed:
  stage: test
  needs: []
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      interruptible: true
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_SUBMODULE_STRATEGY: none
    RELSPEED_SOURCE: https://HOST/OWNER/relspeed
    RELSPEED_REVISION: COMMIT
  cache:
    - key: relspeed-$RELSPEED_REVISION
      paths: [.relspeed/programs]
      when: always
    - key: relspeed-comparisons-$CI_MERGE_REQUEST_IID # after the label speed-accepted is added, a retry reuses them
      paths: [.relspeed/comparisons]
      when: always
  before_script:
    - command -v git && command -v curl || { apt-get update -qq && apt-get install -qq ca-certificates curl git; }
    - tools=$(mktemp -d)
    - git init -q "$tools/source" && git -C "$tools/source" pull -q --depth 1 "$RELSPEED_SOURCE" "$RELSPEED_REVISION"
    - program=$(env -u RELSPEED_TOKEN -u RELSPEED_BRANCH_TOKEN
      "$tools/source/scripts/get-reporter" .relspeed/programs "${RELSPEED_RELEASES:-$RELSPEED_SOURCE}")
    # Install here what the build and the benchmark need.
  script:
    - export RELSPEED_TOKEN="${RELSPEED_BRANCH_TOKEN:-$RELSPEED_TOKEN}"
    - '"$program" ci --history --keep-dir .relspeed/comparisons --save relspeed-result.json'
  artifacts:
    when: always
    paths: [relspeed-result.json]
