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
endif()

string(SUBSTRING "${commit}" 0 12 commit)
if(commit STREQUAL "")
  set(commit unknown)
elseif(changes)
  string(APPEND commit ", modified")
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "#define RELSPEED_COMMIT \"${commit}\"\n")
