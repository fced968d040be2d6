/* What timm and Hugging Face's transformers keep beside a model's weights: config.json and preprocessor_config.json. */
#pragma once

#include <jansson.h>

#include "base/path.h"
#include "model/nets/resnet.h"

typedef enum { RN_NO_CONFIG, RN_TIMM_CONFIG, RN_TRANSFORMERS_CONFIG } rn_config_kind;

typedef struct {
    rn_config_kind kind;
    rs_path path;   /* of config.json */
    json_t *config; /* NULL if there is no such file */
} rn_pretrained;

/* Reads config.json beside the file `weights`. One that describes no ResNet is someone else's, and is passed over. One
 * that describes another ResNet than `net`, or a variant that has the same tensors and computes something else, is
 * refused. Free `pretrained`, which starts zeroed, whether or not this succeeds. */
rs_status rn_pretrained_open(rn_pretrained *pretrained, const char *weights, const rn_net *net, rs_error *err);
void rn_pretrained_free(rn_pretrained *pretrained);

/* Reads the file `name` in the folder of the file `neighbour`, and gives its path. `*out` is NULL if there is none. */
rs_status rn_pretrained_load(json_t **out, rs_path *path, const char *neighbour, const char *name, rs_error *err);

/* timm's settings for pictures and labels; NULL for any other kind. */
const json_t *rn_pretrained_timm_settings(const rn_pretrained *pretrained);

/* NULL unless the config has a name for each of exactly `classes` classes. */
const char *rn_pretrained_class_name(const rn_pretrained *pretrained, int index, int classes);
