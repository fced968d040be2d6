# Paste into .gitlab-ci.yml, or include it. Put an access token (scope "api", role Developer) in the variable
# RELSPEED_TOKEN, masked but not protected, and switch on "Pipelines must succeed". That looks at one pipeline only, so
# run your other jobs for merge requests too. The job must not be called "relspeed": that is its status.
speed:
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    RELSPEED_SOURCE: https://HOST/OWNER/relspeed.git # your copy of relspeed, readable without a login
    RELSPEED_BUILD: make
    RELSPEED_RUN: ./bench
  before_script:
    - command -v git || { apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates git; }
    - tools=$(mktemp -d)
    - git clone --quiet --depth 1 "$RELSPEED_SOURCE" "$tools/source"
    - env -u RELSPEED_TOKEN "$tools/source/scripts/build-reporter" "$tools/build"
  script:
    - '"$tools/build/bin/relspeed" ci --build "$RELSPEED_BUILD" --run "$RELSPEED_RUN" --save relspeed-result.json'
  artifacts:
    when: always
    paths: [relspeed-result.json]
