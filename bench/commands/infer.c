/* rn50 infer: classifies pictures, or the images of a tensor file, one batch at a time. */
#include <stdlib.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "bench/commands/commands.h"
#include "bench/files.h"
#include "bench/flags.h"
#include "bench/infer/report.h"
#include "bench/session.h"
#include "bench/weights.h"
#include "model/upload.h"

#define FIELD(name) offsetof(settings, name)

typedef struct {
    rs_text_list pictures, lists;
    const char *weights, *inputs, *labels;
    int model, batch;
    rn_recipe_wishes wishes;
    rn_report_options report;
    rn_precision precision;
    rn_session_options session;
} settings;

static const rs_option options[] = {
    {"pictures", RS_OPTION_TEXTS, FIELD(pictures), "PICTURE", .positional = true,
     .help = "JPEG or PNG files, or folders of them; subfolders that stand for classes give the accuracy"},
    {"list", RS_OPTION_TEXTS, FIELD(lists), "FILE",
     .help = "more pictures: a path on each line, perhaps with its class's number after it; - is stdin"},
    {"inputs", RS_OPTION_TEXT, FIELD(inputs), "FILE",
     .help = "in place of pictures: safetensors with `images` (N,3,H,W), already normalised"},
    {"weights", RS_OPTION_TEXT, FIELD(weights), "FILE", .required = true,
     .help = "a state dict as safetensors, from torchvision, timm or transformers; or a model's folder"},
    {"model", RS_OPTION_CHOICE, FIELD(model), .choices = RN_NET_CHOICES,
     .help = "what the weights must be; without it, any of these"},
    {"labels", RS_OPTION_TEXT, FIELD(labels), "FILE",
     .help = "the classes' names, one a line; without it, those of the model's config"},
    {"batch", RS_OPTION_INT, FIELD(batch), .min = 1, .max = RN_MAX_BATCH, .fallback = "16",
     .help = "the most images in one step"},
};
static const rs_option_group group = RS_OPTION_GROUP("Inference", options);

static const rs_option recipe_options[] = {
    {"image-size", RS_OPTION_INT, FIELD(wishes.crop), .min = RN_MIN_IMAGE_SIZE, .max = RN_MAX_IMAGE_SIZE,
     .help = "height and width of the crop, in pixels"},
    {"resize", RS_OPTION_INT, FIELD(wishes.resize), .min = RN_MIN_IMAGE_SIZE, .max = 65536,
     .help = "a picture's shorter side before the crop"},
    {"interpolation", RS_OPTION_CHOICE, FIELD(wishes.interpolation), .choices = RN_INTERPOLATION_CHOICES,
     .help = "the filter of that resizing"},
};
static const rs_option_group recipe_group =
    RS_OPTION_GROUP("Preprocessing, where it is to differ from the model's config", recipe_options);

static const rs_option report_options[] = {
    {"top", RS_OPTION_INT, FIELD(report.top), .max = RN_MAX_CLASSES, .fallback = "5",
     .help = "the likeliest classes to give for each image; 0 leaves only the accuracy"},
    RN_FORMAT_OPTION(FIELD(report.format)),
    {"output", RS_OPTION_TEXT, FIELD(report.output), "FILE", .help = "also save the classes as JSON"},
    {"save", RS_OPTION_TEXT, FIELD(report.save), "FILE", .help = "write `logits` (N,classes) as safetensors"},
};
static const rs_option_group report_group = RS_OPTION_GROUP("Output", report_options);

typedef struct {
    settings *settings;
    const rs_args *args;
    rs_path weights_path;
    rn_weights weights;
    rn_pretrained pretrained;
    rn_classes classes;
    rn_images images;
    rn_batch batch;
    float *logits;
    rn_session session;
    rn_report report;
} inference;

static rs_status check_usage(const settings *s, const rs_args *args, rs_error *err) {
    if (!s->inputs == !(s->pictures.count || s->lists.count))
        return rs_fail(err, RS_INVALID, "give either pictures or --inputs FILE");
    RS_TRY(rn_flags_refuse(args, RN_FLAGS("seed"), "in infer, which draws nothing at random; leave it out", err));
    if (s->inputs)
        RS_TRY(rn_flags_refuse(args, RN_FLAGS("resize", "interpolation"),
                               "on --inputs, whose images are used as they are; leave it out", err));
    const rn_file files[] = {{"--save", s->report.save, RN_FILE_LOGITS},
                             {"--output", s->report.output, RN_FILE_PREDICTIONS},
                             {"--weights", s->weights, RN_FILE_READ},
                             {"--inputs", s->inputs, RN_FILE_READ},
                             {"--labels", s->labels, RN_FILE_READ}};
    return rn_files_check(files, RS_COUNT(files), err);
}

static rs_status load_model(inference *run, rs_error *err) {
    settings *s = run->settings;
    RS_TRY(rn_open_weights(&run->weights, &run->pretrained, s->weights, run->args, s->model, err));
    int classes = run->weights.state->classes;
    if (s->report.top > classes && rs_args_source(run->args, "top") != RS_FROM_DEFAULT)
        return rs_fail(err, RS_INVALID, "--top is %d; use at most %d, the model's number of classes", s->report.top,
                       classes);
    if (s->report.top > classes) s->report.top = classes;
    return rn_classes_load(&run->classes, classes, s->labels, &run->pretrained, err);
}

static rs_status open_tensors(inference *run, rs_error *err) {
    const settings *s = run->settings;
    rn_inputs *tensors = &run->images.tensors;
    RS_TRY(rn_inputs_open(tensors, s->inputs, err));
    RS_TRY(rn_flags_check_image_size(run->args, s->wishes.crop, s->inputs, tensors->shape.h, tensors->shape.w, err));
    if (rn_inputs_have_labels(tensors) && rn_inputs_read_labels(tensors, run->classes.count, err) != RS_OK)
        rs_note("rn50: there will be no accuracy: %s", err->message);
    return RS_OK;
}

static rs_status list_pictures(inference *run, rs_error *err) {
    settings *s = run->settings;
    rn_picture_list *list = &run->images.pictures;
    s->wishes.has_interpolation = rs_args_source(run->args, "interpolation") != RS_FROM_DEFAULT;
    RS_TRY(rn_recipe_find(&run->images.recipe, &run->pretrained, &s->wishes, err));
    for (size_t i = 0; i < s->pictures.count; i++)
        RS_TRY(rn_picture_list_add(list, s->pictures.items[i], &run->classes, err));
    for (size_t i = 0; i < s->lists.count; i++)
        RS_TRY(rn_picture_list_read(list, s->lists.items[i], &run->classes, err));
    return RS_OK;
}

static rs_status require_result(const inference *run, rs_error *err) {
    const rn_report_options *report = &run->settings->report;
    if (report->top || report->save || rn_images_have_labels(&run->images)) return RS_OK;
    return rs_fail(err, RS_INVALID,
                   "--top 0 leaves only the accuracy, but no image has a label; label them, or leave it out");
}

static rs_status open_report(inference *run, rs_error *err) {
    const settings *s = run->settings;
    json_t *heading =
        json_pack("{ss si ss so* sO}", "model", run->weights.state->net->name, "classes", run->classes.count,
                  "precision", rn_precision_name(s->precision), "preprocessing",
                  s->inputs ? NULL : rn_recipe_to_json(&run->images.recipe), "environment", run->session.environment);
    if (!heading) return rs_fail_memory(err);
    rs_status status =
        rn_report_open(&run->report, &s->report, &run->classes, rn_images_shape(&run->images).n, heading, err);
    json_decref(heading);
    return status;
}

static void say_recipe(const rn_recipe *recipe) {
    rs_text text = {0};
    rn_recipe_describe(&text, recipe);
    rs_note("rn50: %s", rs_text_view(&text));
    rs_text_free(&text);
}

static rs_status prepare(inference *run, rs_error *err) {
    const settings *s = run->settings;
    const rn_state *state = run->weights.state;
    rn_shape shape = run->batch.shape;
    rn_model_config config = {.net = state->net,
                              .classes = state->classes,
                              .batch = shape.n,
                              .height = shape.h,
                              .width = shape.w,
                              .precision = s->precision};
    RS_TRY(rn_session_prepare(&run->session, &config, "infer", err));
    if (!s->inputs) say_recipe(&run->images.recipe);
    return rn_state_upload(run->session.plan, state, err);
}

/* Tuning takes seconds, so it waits until there is a picture that can be read. */
static rs_status compute_logits(inference *run, rs_error *err) {
    bool any = false;
    for (int i = 0; i < run->batch.count; i++) any |= !run->batch.images[i].error;
    if (!any) return RS_OK;
    if (!run->session.plan) RS_TRY(prepare(run, err));
    rn_plan *plan = run->session.plan;
    RS_TRY(rn_plan_write(plan, plan->graph->images, run->batch.values, err));
    RS_TRY(plan->backend->step(plan, err));
    return rn_plan_read(run->logits, plan, plan->graph->logits, err);
}

static rs_status infer(inference *run, rs_error *err) {
    settings *s = run->settings;
    s->weights = rn_weights_path(&run->weights_path, s->weights);
    RS_TRY(check_usage(s, run->args, err));
    RS_TRY(rn_session_open(&run->session, &s->session, err));
    s->precision = rn_session_precision(&run->session, run->args, s->precision);
    RS_TRY(load_model(run, err));
    RS_TRY(s->inputs ? open_tensors(run, err) : list_pictures(run, err));
    RS_TRY(require_result(run, err));
    RS_TRY(rn_batch_create(&run->batch, &run->images, s->batch, err));
    run->logits = calloc(run->batch.shape.n, run->classes.count * sizeof *run->logits);
    if (!run->logits) return rs_fail_memory(err);
    if (s->report.save || s->report.output) rn_defer_stops(); /* so that no half-written file stays behind */
    RS_TRY(open_report(run, err));
    for (int first = 0; first < rn_images_shape(&run->images).n; first += run->batch.count) {
        RS_TRY(rs_interrupt_check(err));
        RS_TRY(rn_batch_read(&run->batch, &run->images, first, err));
        RS_TRY(compute_logits(run, err));
        RS_TRY(rn_report_add(&run->report, &run->batch, run->logits, err));
    }
    return rn_report_finish(&run->report, err);
}

static rs_status run_command(int *exit_code, void *given, rs_args *args, rs_error *err) {
    (void)exit_code;
    inference run = {.settings = given, .args = args};
    rs_status status = infer(&run, err);
    rn_report_close(&run.report);
    rn_session_close(&run.session);
    free(run.logits);
    rn_batch_free(&run.batch);
    rn_images_free(&run.images);
    rn_classes_free(&run.classes);
    rn_pretrained_free(&run.pretrained);
    rn_weights_free(&run.weights);
    return status;
}

const rs_command rn_infer_command = {
    .name = "infer",
    .summary = "Print the likeliest classes of each picture, and the accuracy on labelled ones",
    .details = "A picture that cannot be read is reported and skipped, and the exit status is then 2.",
    .examples = "rn50 infer --weights resnet-50/ cat.jpg photos/\n"
                "rn50 infer --weights resnet-50/ --precision bf16 --top 0 imagenet/val/\n"
                "rn50 infer --weights model.safetensors --inputs batch.safetensors --save logits.safetensors",
    .settings_size = sizeof(settings),
    .groups = {{&group, 0},
               {&recipe_group, 0},
               {&report_group, 0},
               {&rn_precision_group, FIELD(precision)},
               {&rn_session_group, FIELD(session)}},
    .run = run_command,
};
