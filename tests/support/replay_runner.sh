#!/bin/sh
# A runner that plays back recorded runs in turn. usage: replay_runner.sh FOLDER
#
# FOLDER/0, FOLDER/1, ... each hold a `result` and the tracer's files. A folder named as what RELSPEED_CASES holds, with
# `+` between the names, is played instead. A traced run prints `traced-result` if there is one, and exits with `status`.
set -eu
folder=$1
cases=$(printf %s "${RELSPEED_CASES:-}" | tr '\n/' '+_')
if [ "$cases" ] && [ -d "$folder/$cases" ]; then folder=$folder/$cases; fi

how=plain
if [ "${RELSPEED_TRACE:-}" ]; then how=traced; fi
if [ "${RELSPEED_TRACE_PROBE:-}" ]; then how=probed; fi
printf '%s\t%s\t%s\n' "${RELSPEED_SIDE:-}" "$cases" "$how" >>"$RUN_LOG"

turn=0
if [ -f "$RELSPEED_DIR/$how" ]; then read -r turn <"$RELSPEED_DIR/$how"; fi
if [ ! -d "$folder/$turn" ]; then turn=0; fi
echo $((turn + 1)) >"$RELSPEED_DIR/$how"
cd "$folder/$turn"

if [ "$how" != plain ]; then find . -name '*.trace*' -exec cp -t "$RELSPEED_TRACE" {} +; fi
if [ "$how" = traced ] && [ -f status ]; then exit "$(cat status)"; fi
if [ "$how" = traced ] && [ -f traced-result ]; then cat traced-result; else cat result; fi
