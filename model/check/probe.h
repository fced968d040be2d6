/* Holds what one node wrote against what it should have written, element by element. */
#pragma once

#include "model/backend.h"
#include "model/cpu/kernels.h"

/* Starts zeroed, and keeps its memory from node to node. */
typedef struct {
    rn_host_node host; /* the node's inputs, and the right outputs with their slack */
    rn_array between;  /* of a merged node: what its first layer hands to its second */
    float *spare[2];   /* each holds any one operand */
    void *memory;
    size_t bytes;
} rn_probe;

/* The element of an output that is furthest beyond, or nearest to, its allowance. Of a mask: a wrong byte. */
typedef struct {
    size_t wrong, index; /* how many are beyond theirs, and which this is */
    double got, want;
    double error, allowed; /* relative to the root mean square of the right output; of a mask, `wrong` and 0 */
} rn_deviation;

/* Makes room for the operands of `node`. */
rs_status rn_probe_aim(rn_probe *probe, const rn_graph *graph, const rn_node *node, rs_error *err);
void rn_probe_free(rn_probe *probe);

/* Call it before the node runs: some nodes overwrite their inputs. */
rs_status rn_probe_read_inputs(rn_probe *probe, rn_plan *plan, rs_error *err);

/* Reads those inputs again that an earlier node has written. Where one kernel runs both nodes, the others must be read
 * before it, and these after it. */
rs_status rn_probe_read_results_of(rn_probe *probe, rn_plan *plan, const rn_node *earlier, rs_error *err);

/* Computes the right outputs. The reference spends up to `flops` on a convolution, and leaves the rest of its sums to
 * the CPU's kernels. */
void rn_probe_predict(rn_probe *probe, double flops, const rn_cpu_workspace *workspace);

/* Reads the output in that role and compares it. `plan` may be any plan of the graph. */
rs_status rn_probe_compare(rn_deviation *out, rn_probe *probe, rn_plan *plan, int role, rs_error *err);
