#!/bin/sh
# A benchmark with made-up, repeatable times: synthetic_runner.sh NAME=MS[=NOISE]...
# It honours RELSPEED_CASES, gives `parts` under RELSPEED_PROFILE, and adds $FIELDS to each case. Each run appends
# "SIDE CASES PROFILE" to the file $RUN_LOG, whose length seeds the noise.
exec awk -v cases="$*" '
function uniform() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
function normal() { return sqrt(-2 * log(uniform())) * cos(6.2831853 * uniform()) }
BEGIN {
    while ((getline line < ENVIRON["RUN_LOG"]) > 0) runs++
    seed = (runs + 1) * (runs + 7919) * 104729 % 2147483646 + 1
    wanted = ENVIRON["RELSPEED_CASES"]
    gsub("\n", ",", wanted)
    print ENVIRON["RELSPEED_SIDE"] "\t" wanted "\t" ENVIRON["RELSPEED_PROFILE"] >> ENVIRON["RUN_LOG"]
    printf "{\"relspeed\": 1, \"cases\": ["
    count = split(cases, list, " ")
    for (i = 1; i <= count; i++) {
        split(list[i], field, "=")
        if (wanted != "" && !index("," wanted ",", "," field[1] ",")) continue
        ms = field[2] * exp(field[3] * normal())
        printf "%s{\"name\": \"%s\", \"unit\": \"ms\", \"samples\": [%.6f]", printed++ ? ", " : "", field[1], ms
        if (ENVIRON["FIELDS"]) printf ", %s", ENVIRON["FIELDS"]
        if (ENVIRON["RELSPEED_PROFILE"])
            printf ", \"parts\": [{\"name\": \"steady\", \"ms\": 5}, {\"name\": \"moving\", \"ms\": %.6f}]", ms - 5
        printf "}"
    }
    print "]}"
}'
