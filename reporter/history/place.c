#include "reporter/history/place.h"

static const rs_option place_options[] = {
    {"history-branch", RS_OPTION_TEXT, offsetof(rs_history_place, branch), .value = "NAME",
     .fallback = "relspeed-history", .help = "the data branch that holds results by commit"},
    {"history-remote", RS_OPTION_TEXT, offsetof(rs_history_place, remote), .value = "REMOTE",
     .help = "fetch that branch from this remote, such as origin, and push records there"},
};
const rs_option_group rs_history_place_options = RS_OPTION_GROUP("History", place_options);
