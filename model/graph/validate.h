/* What must hold for a graph before and after every pass. */
#pragma once

#include "model/graph/graph.h"

/* Every node has the operands that its op asks for, and reads only what has been written. A convolution's shapes fit
 * together. A group lies in one stream and has no collective. The error names the first node that breaks a rule. */
rs_status rn_graph_validate(const rn_graph *graph, rs_error *err);
