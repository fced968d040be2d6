/* In a job's container the checkout often belongs to another user, and git then refuses to read it. */
#pragma once

#include "base/scratch.h"

/* If git refuses the current folder for that, makes it trust every repository in this process and its children. The
 * setting lives in `scratch`, which starts zeroed and which the caller closes; the user's own config stays as it is. */
rs_status rs_git_trust_checkout(rs_scratch *scratch, rs_error *err);
