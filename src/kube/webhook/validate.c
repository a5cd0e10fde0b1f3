#include "kube/webhook/validate.h"

#include <sys/queue.h>

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/share/volcano.h"
#include "kube/webhook/mutate.h"
#include "kube/webhook/visibility.h"

#define VALIDATION_TIMEOUT_MS 20000

struct validation {
    struct kube_validator *validator;
    struct evhttp_request *request;
    json_t *review;
    struct kube_answer answer;
    struct kube_env_sources sources; /* those that have yet to be read */
    bool for_volcano;
    struct event *deadline;
    struct kube_call *call;
    struct kube_quota_check *quota_check;
    LIST_ENTRY(validation) siblings;
};

struct kube_validator {
    const struct kube_program *program;
    struct kube_api *api;
    struct kube_quota_checker *quotas;
    LIST_HEAD(, validation) validations;
};

static void validation_end(struct validation *validation)
{
    http_reply_json(validation->request, HTTP_OK,
                    kube_answer_to_json(&validation->answer, validation->review));
    kube_call_cancel(&validation->call);
    kube_quota_check_cancel(validation->quota_check);
    event_free(validation->deadline);
    LIST_REMOVE(validation, siblings);
    kube_answer_clear(&validation->answer);
    free(validation->sources.items);
    json_decref(validation->review);
    free(validation);
}

static void give_up(struct validation *validation, const char *why)
{
    error_set(&validation->answer.denial, ERROR_BUSY, "gpulot could not check the pod: %s", why);
    validation_end(validation);
}

static void on_deadline(evutil_socket_t fd, short events, void *validation)
{
    (void)fd, (void)events;
    give_up(validation, "the API server was too slow; try again");
}

static void on_quota_checked(const struct error *denial, void *context)
{
    struct validation *validation = context;
    validation->quota_check = NULL;
    if (denial)
        validation->answer.denial = *denial;
    validation_end(validation);
}

static void advance(struct validation *validation);

/* A source that does not exist yet, or that we may not read, cannot be judged. */
static void on_source(const struct kube_reply *reply, void *context)
{
    struct validation *validation = context;
    const struct kube_env_source *source = &validation->sources.items[--validation->sources.count];
    validation->call = NULL;
    if (reply->failure && reply->status != KUBE_NOT_FOUND && reply->status != KUBE_FORBIDDEN) {
        give_up(validation, reply->failure);
    } else if (kube_field(reply->body, "data", source->key)) {
        error_set(&validation->answer.denial, ERROR_INVALID,
                  "envFrom sets " KUBE_VISIBLE_VARIABLE " from the %s %.253s, which would replace "
                  "the cards that the pod is granted; remove that key",
                  source->secret ? "Secret" : "ConfigMap", source->name);
        validation_end(validation);
    } else {
        advance(validation);
    }
}

static void on_volcano_api(const struct kube_reply *reply, void *context)
{
    struct validation *validation = context;
    validation->call = NULL;
    validation->for_volcano = false;
    if (reply->status == KUBE_NOT_FOUND)
        strings_add(&validation->answer.warnings,
                    "the pod will wait for Volcano's scheduler, and Volcano is not installed");
    advance(validation);
}

static void get(struct validation *validation, const char *path,
                void (*on_done)(const struct kube_reply *, void *))
{
    struct kube_plan plan = {
        .method = "GET", .path = path, .on_done = on_done, .context = validation};
    validation->call = kube_call_start(validation->validator->api, &plan);
}

/* The quota comes last, since a pod that passes it is counted. */
static void advance(struct validation *validation)
{
    if (validation->sources.count) {
        const struct kube_env_source *source =
            &validation->sources.items[validation->sources.count - 1];
        AUTO_FREE char *space = kube_escape(kube_text(validation->review, "request", "namespace"));
        AUTO_FREE char *name = kube_escape(source->name);
        AUTO_FREE char *path = xasprintf("/api/v1/namespaces/%s/%s/%s", space,
                                         source->secret ? "secrets" : "configmaps", name);
        get(validation, path, on_source);
    } else if (validation->for_volcano) {
        get(validation, "/apis/scheduling.volcano.sh", on_volcano_api);
    } else {
        validation->quota_check = kube_quota_check_start(
            validation->validator->quotas, validation->review, on_quota_checked, validation);
    }
}

/* Returns whether there is more to check. */
static bool check_spec(struct validation *validation)
{
    const struct kube_config *config = &validation->validator->program->config->kubernetes;
    const json_t *pod = kube_field(validation->review, "request", "object");
    const char *scheduler = kube_text(pod, "spec", "schedulerName");
    struct error *err = &validation->answer.denial;
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    if (kube_pod_request_read(&wanted, pod, &config->names, err) < 0 || !wanted.ask_count)
        return false;
    validation->for_volcano = kube_scheduler_is_volcano(config, scheduler);
    /* Our scheduler never binds a pod that lacks a count, and tells it why. */
    bool ours = string_equal(scheduler, config->scheduler_name) && !validation->for_volcano;
    return kube_check_no_node_name(pod, err) == 0 &&
           (ours || kube_pod_request_check_counts(&wanted, &config->names, err) == 0) &&
           kube_visibility_check(pod, &wanted, &validation->sources, err) == 0;
}

void kube_validator_review(struct kube_validator *validator, struct evhttp_request *request,
                           json_t *review)
{
    struct validation *validation = xcalloc(1, sizeof *validation);
    *validation = (struct validation){
        .validator = validator,
        .request = request,
        .review = json_incref(review),
        .deadline = evtimer_new(validator->program->base, on_deadline, validation)};
    LIST_INSERT_HEAD(&validator->validations, validation, siblings);
    kube_timer_set(validation->deadline, VALIDATION_TIMEOUT_MS);
    if (check_spec(validation))
        advance(validation);
    else
        validation_end(validation);
}

struct kube_validator *kube_validator_new(const struct kube_program *program, struct kube_api *api,
                                          const struct kube_card_sizes *sizes)
{
    struct kube_validator *validator = xcalloc(1, sizeof *validator);
    *validator = (struct kube_validator){
        .program = program, .api = api, .quotas = kube_quota_checker_new(program, api, sizes)};
    return validator;
}

void kube_validator_free(struct kube_validator *validator)
{
    if (!validator)
        return;
    for (struct validation *validation = LIST_FIRST(&validator->validations), *next; validation;
         validation = next) {
        next = LIST_NEXT(validation, siblings);
        give_up(validation, "its webhook is stopping; try again");
    }
    kube_quota_checker_free(validator->quotas);
    free(validator);
}
