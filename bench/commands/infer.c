/* rn50 infer: classifies pictures, or the images of a tensor file. */
#include <stdlib.h>

#include "bench/classes.h"
#include "bench/commands/commands.h"
#include "bench/files.h"
#include "bench/flags.h"
#include "bench/outputs.h"
#include "bench/session.h"
#include "model/io/inputs.h"
#include "model/io/picture.h"
#include "model/io/safetensors.h"
#include "model/io/weights.h"

/* ImageNet's usual crop takes this much of the shorter side. */
#define CROP_FRACTION 0.875

typedef struct {
    rs_text_list pictures;
    const char *weights, *inputs, *save, *labels;
    int batch;
    rn_preprocessing preprocessing;
    rn_precision precision;
    rn_session_options session;
} settings;

static const rs_option options[] = {
    {"pictures", RS_OPTION_TEXTS, offsetof(settings, pictures), "PICTURE", .positional = true,
     .help = "JPEG or PNG files"},
    {"weights", RS_OPTION_TEXT, offsetof(settings, weights), "FILE", .required = true,
     .help = "a state dict as safetensors, with torchvision's names"},
    {"inputs", RS_OPTION_TEXT, offsetof(settings, inputs), "FILE",
     .help = "in place of pictures: safetensors with `images` (N,3,H,W), already normalised"},
    {"save", RS_OPTION_TEXT, offsetof(settings, save), "FILE", .help = "write `logits` (N,1000) as safetensors"},
    {"labels", RS_OPTION_TEXT, offsetof(settings, labels), "FILE", .help = "the classes' names, one a line"},
    {"batch", RS_OPTION_INT, offsetof(settings, batch), .min = 1, .max = RN_MAX_BATCH, .fallback = "16",
     .help = "the most images in one step"},
    RN_IMAGE_SIZE_OPTION(offsetof(settings, preprocessing.crop)),
    {"resize", RS_OPTION_INT, offsetof(settings, preprocessing.resize), .min = RN_MIN_IMAGE_SIZE, .max = 65536,
     .help = "a picture's shorter side before the crop; without it, 256 for 224 px"},
    {"interpolation", RS_OPTION_CHOICE, offsetof(settings, preprocessing.interpolation), .choices = "bilinear|bicubic",
     .fallback = "bilinear", .help = "the filter of that resizing"},
};
static const rs_option_group group = RS_OPTION_GROUP("Inference", options);

static rs_status load_pictures(rn_inputs *inputs, const settings *s, rs_error *err) {
    rn_preprocessing how = s->preprocessing;
    if (!how.resize) how.resize = (int)(how.crop / CROP_FRACTION);
    if (how.resize < how.crop)
        return rs_fail(err, RS_INVALID, "--resize is %d; use at least the image size, %d", how.resize, how.crop);
    inputs->shape = (rn_shape){(int)s->pictures.count, how.crop, how.crop, 3};
    inputs->images = malloc(rn_shape_count(inputs->shape) * sizeof *inputs->images);
    if (!inputs->images) return rs_fail_memory(err);
    for (size_t i = 0; i < s->pictures.count; i++) {
        rn_picture picture;
        RS_TRY(rn_picture_load(&picture, s->pictures.items[i], err));
        rs_status status = rn_picture_preprocess(inputs->images + i * how.crop * how.crop * 3, &picture, &how, err);
        free(picture.rgb);
        if (status != RS_OK) return status;
    }
    return RS_OK;
}

static rs_status load_images(rn_inputs *inputs, const settings *s, const rs_args *args, rs_error *err) {
    if (!s->inputs == !s->pictures.count) return rs_fail(err, RS_INVALID, "give either pictures or --inputs FILE");
    if (!s->inputs) return load_pictures(inputs, s, err);
    RS_TRY(rn_flags_refuse(args, RN_FLAGS("resize", "interpolation"),
                           "on --inputs, whose images are used as they are; leave it out", err));
    RS_TRY(rn_inputs_load(inputs, s->inputs, false, err));
    return rn_flags_check_image_size(args, s->preprocessing.crop, s->inputs, inputs->shape.h, inputs->shape.w, err);
}

static rs_status compute_logits(float *logits, rn_plan *plan, const rn_inputs *inputs, rs_error *err) {
    const rn_graph *graph = plan->graph;
    int batch = graph->tensors[graph->images].shape.n, count = inputs->shape.n;
    size_t image_values = rn_shape_count(inputs->shape) / count;
    for (int next = 0; next < count; next += batch) {
        size_t first = next + batch > count ? count - batch : next; /* a short last batch reaches back */
        RS_TRY(rn_plan_write(plan, graph->images, inputs->images + first * image_values, err));
        RS_TRY(plan->backend->step(plan, err));
        RS_TRY(rn_outputs_require_finite(plan, rn_resnet50, err));
        RS_TRY(rn_plan_read(logits + first * RN_IMAGENET_CLASSES, plan, graph->logits, err));
    }
    return RS_OK;
}

static rs_status classify(float *logits, const rn_inputs *inputs, const rn_state *state, const settings *s,
                          const rs_args *args, rs_error *err) {
    rn_session session = {0};
    rs_status status;
    RS_CHECK(rn_session_open(&session, &s->session, err));
    rn_model_config config = {.batch = inputs->shape.n < s->batch ? inputs->shape.n : s->batch,
                              .height = inputs->shape.h,
                              .width = inputs->shape.w,
                              .precision = rn_session_precision(&session, args, s->precision)};
    RS_CHECK(rn_session_prepare(&session, &config, "infer", err));
    RS_CHECK(rn_state_upload(session.plan, state, err));
    status = compute_logits(logits, session.plan, inputs, err);
done:
    rn_session_close(&session);
    return status;
}

static rs_status report(const float *logits, int count, const rn_classes *classes, const settings *s, rs_error *err) {
    if (s->save)
        RS_TRY(rn_safetensors_save(
            s->save, &(rn_to_store){"logits", {2, {count, RN_IMAGENET_CLASSES}}, .floats = logits}, 1, NULL, err));
    rs_text text = {0};
    for (int i = 0; i < count; i++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "image %d", i);
        rn_classes_write_top(&text, s->inputs ? numbered : s->pictures.items[i],
                             logits + (size_t)i * RN_IMAGENET_CLASSES, classes);
    }
    return rn_print(&text, err);
}

static rs_status run(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code;
    const settings *s = given;
    rn_inputs inputs = {0};
    rn_classes classes = {0};
    rn_state *state = NULL;
    float *logits = NULL;
    rs_status status;
    const rn_file files[] = {{"--save", s->save, RN_FILE_LOGITS},
                             {"--weights", s->weights, RN_FILE_READ},
                             {"--inputs", s->inputs, RN_FILE_READ},
                             {"--labels", s->labels, RN_FILE_READ}};
    RS_CHECK(rn_files_check(files, RS_COUNT(files), err));
    RS_CHECK(rn_flags_refuse(args, RN_FLAGS("seed"), "in infer, which draws nothing at random; leave it out", err));
    if (s->labels) RS_CHECK(rn_classes_load(&classes, s->labels, err));
    RS_CHECK(load_images(&inputs, s, args, err));
    RS_CHECK(rn_state_create(&state, rn_resnet50, RN_IMAGENET_CLASSES, err));
    RS_CHECK(rn_weights_load(state, s->weights, err));
    logits = calloc(inputs.shape.n, RN_IMAGENET_CLASSES * sizeof *logits);
    RS_CHECK(logits ? classify(logits, &inputs, state, s, args, err) : rs_fail_memory(err));
    status = report(logits, inputs.shape.n, &classes, s, err);
done:
    free(logits);
    rn_state_destroy(state);
    rn_classes_free(&classes);
    rn_inputs_free(&inputs);
    return status;
}

const rs_command rn_infer_command = {
    .name = "infer",
    .summary = "Print the five likeliest classes of each picture",
    .examples = "rn50 infer --weights model.safetensors --labels classes.txt cat.jpg dog.png\n"
                "rn50 infer --weights model.safetensors --inputs batch.safetensors --save logits.safetensors",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&rn_precision_group, offsetof(settings, precision)},
               {&rn_session_group, offsetof(settings, session)}},
    .run = run,
};
