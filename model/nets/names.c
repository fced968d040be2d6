#include "model/nets/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* transformers counts from 0, and keeps each convolution and its batch norm together in one module. */
static rn_tensor_name transformers_name(const char *name) {
    const char *field = strrchr(name, '.'), *rest = rs_after(name, "layer");
    bool is_norm = strstr(name, "bn") || strstr(name, "downsample.1");
    const char *kind = is_norm ? "normalization" : "convolution";
    rn_tensor_name out;
    if (rs_after(name, "fc.")) {
        snprintf(out.text, sizeof out.text, "classifier.1%s", field);
    } else if (!rest) {
        snprintf(out.text, sizeof out.text, "resnet.embedder.embedder.%s%s", kind, field);
    } else { /* "layer2.0.conv3.weight" or "layer2.0.downsample.1.bias" */
        int stage = rest[0] - '1', block = (int)strtol(rest + 2, NULL, 10);
        char part[24] = "shortcut";
        if (!strstr(name, "downsample")) snprintf(part, sizeof part, "layer.%d", field[-1] - '1');
        snprintf(out.text, sizeof out.text, "resnet.encoder.stages.%d.layers.%d.%s.%s%s", stage, block, part, kind,
                 field);
    }
    return out;
}

rn_tensor_name rn_name_in_file(const char *name, rn_naming naming) {
    if (naming == RN_TRANSFORMERS_NAMES) return transformers_name(name);
    rn_tensor_name out;
    snprintf(out.text, sizeof out.text, "%s", name);
    return out;
}
