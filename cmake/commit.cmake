# Run with -P at every build: writes the commit of SOURCE into the header OUTPUT, which is touched only if that changed.
cmake_minimum_required(VERSION 3.22)
set(commit "$Format:%H$") # `git archive` fills this in
if(commit MATCHES "Format")
  set(commit "")
endif()

if(EXISTS "${SOURCE}/.git") # else git would answer for a repository around this folder
  set(git git --no-optional-locks -C "${SOURCE}")
  execute_process(COMMAND ${git} rev-parse --verify HEAD OUTPUT_VARIABLE commit ERROR_QUIET)
  execute_process(COMMAND ${git} status --porcelain --untracked-files=no OUTPUT_VARIABLE changes ERROR_QUIET)
  execute_process(COMMAND ${git} remote get-url origin OUTPUT_VARIABLE origin ERROR_QUIET OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

# `relspeed init` pins workflows to this commit of this origin. A folder is of no use to them, and a login stays out.
string(STRIP "${commit}" commit_id)
string(REGEX REPLACE "://[^/]*@" "://" origin "${origin}")
if(NOT origin MATCHES "^(https?://|ssh://|git@)[-A-Za-z0-9_.:/~]+$")
  set(origin "")
endif()

string(SUBSTRING "${commit}" 0 12 commit)
if(commit STREQUAL "")
  set(commit unknown)
elseif(changes)
  string(APPEND commit ", modified")
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "#define RELSPEED_COMMIT \"${commit}\"
#define RELSPEED_COMMIT_ID \"${commit_id}\"
#define RELSPEED_ORIGIN \"${origin}\"
")
