/* Which cases a comparison has, and what each side calls them. */
#pragma once

#include "reporter/judge/judgement.h"

/* The head comes first: its unit, settings and output are what the others are held to. */
extern const rs_role rs_roles_in_turn[RS_N_ROLES];

typedef struct {
    rs_judgement *judgement;
    json_t *index;     /* a case's name to its position */
    json_t *old_names; /* an old name to a list of the positions of the cases that had it */
} rs_roster;

/* Lists the judgement's cases, each with its name, unit and old name. False for want of memory. Free it either way. */
bool rs_roster_fill(rs_roster *roster, rs_judgement *judgement);
void rs_roster_free(rs_roster *roster);

/* Whether it is the side's case of `old_name` that stands against the head's. */
bool rs_roster_goes_by_old_name(const rs_roster *roster, const rs_judged_case *judged, const char *old_name,
                                rs_role role);
