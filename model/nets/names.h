/* What a tensor is called in a file. */
#pragma once

typedef enum { RN_TORCHVISION_NAMES, RN_TRANSFORMERS_NAMES, RN_NAMINGS } rn_naming;

typedef struct {
    char text[112];
} rn_tensor_name;

/* From torchvision's name, which timm and the graph use too. */
rn_tensor_name rn_name_in_file(const char *name, rn_naming naming);
