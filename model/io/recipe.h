/* The preprocessing that a model was scored with, as its own library reads it from the files beside the weights. */
#pragma once

#include "base/text.h"
#include "model/io/pictures/preprocess.h"
#include "model/io/pretrained.h"

/* What the user wants in place of the model's own values. */
typedef struct {
    int crop, resize; /* 0: the model's own. Without `resize`, the crop keeps its share of the picture */
    bool has_interpolation;
    rn_interpolation interpolation;
} rn_recipe_wishes;

typedef struct {
    rn_preprocessing preprocessing;
    rs_path source;  /* the file that it came from; empty for torchvision's recipe, which stands in for a missing one */
    bool is_changed; /* by wishes */
} rn_recipe;

rs_status rn_recipe_find(rn_recipe *recipe, const rn_pretrained *pretrained, const rn_recipe_wishes *wishes,
                         rs_error *err);

/* For the user: what is done to a picture, and on whose word. */
void rn_recipe_describe(rs_text *out, const rn_recipe *recipe);
/* NULL if memory ran out. */
json_t *rn_recipe_to_json(const rn_recipe *recipe);
