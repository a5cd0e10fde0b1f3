#include "batch/host.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/notation.h"
#include "inventory/gpu.h"
#include "inventory/model.h"

/* A label's property is its value, or its key if the value is true. Skips Kubernetes's keys. */
static void read_labels(struct batch_host *host, json_t *labels)
{
    const char *key;
    json_t *item;
    json_object_foreach (labels, key, item) {
        AUTO_FREE char *value = json_to_bytes(item);
        const char *word = value && string_equal(value, "true") ? key : value;
        if (word && !strchr(key, '/') && pbs_name_is_plain(word) && !string_equal(word, "false") &&
            !strings_contain(&host->configured, word))
            strings_add(&host->configured, word);
    }
}

static void read_host(struct batch_host *host, const json_t *node, const struct pbs_config *config)
{
    const json_t *cpus = json_object_get(node, "cpus"), *gpus = json_object_get(node, "gpus");
    host->node = node;
    host->name = xstrdup(json_get_string(node, "host", ""));
    host->cpu_milli = json_is_number(cpus) ? (int64_t)(json_number_value(cpus) * 1000) : UNKNOWN;
    for (size_t i = 0; i < config->node_count; i++) {
        if (batch_same_host(config->nodes[i].name, host->name))
            strings_add_all(&host->configured, &config->nodes[i].properties);
    }
    read_labels(host, json_object_get(node, "labels"));
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        AUTO_FREE char *model = json_get_bytes(json_array_get(gpus, i), "name");
        if (model && !strings_contain(&host->models, model))
            strings_add(&host->models, model);
    }
}

void batch_hosts_read(struct batch_hosts *hosts, const json_t *nodes,
                      const struct pbs_config *config)
{
    for (size_t i = 0; i < json_array_size(nodes); i++)
        read_host(ARRAY_PUSH(hosts->items, hosts->count), json_array_get(nodes, i), config);
}

void batch_hosts_clear(struct batch_hosts *hosts)
{
    for (size_t i = 0; i < hosts->count; i++) {
        free(hosts->items[i].name);
        strings_clear(&hosts->items[i].configured);
        strings_clear(&hosts->items[i].models);
    }
    free(hosts->items);
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c);
}

void batch_host_properties(const struct batch_host *host, struct strings *properties)
{
    strings_add_all(properties, &host->configured);
    for (size_t i = 0; i < host->models.count; i++) {
        AUTO_FREE char *word = xstrdup(host->models.items[i]);
        for (char *c = word; *c; c++)
            *c = (char)(in_word(*c) ? tolower((unsigned char)*c) : '_');
        strings_add(properties, word);
    }
}

/* Sites commonly use these properties to mark their GPU hosts. */
static bool means_any_card(const char *property)
{
    return strcasecmp(property, "gpu") == 0 || strcasecmp(property, "gpus") == 0;
}

static bool listed(const struct strings *list, const char *property)
{
    return string_index((const char *const *)list->items, list->count, property) >= 0;
}

static bool is_of_family(const json_t *gpu, const char *word)
{
    char *end = NULL;
    long major = strtol(json_get_string(gpu, "compute_capability", "0.0"), &end, 10);
    const char *family = gpu_family((int)major, *end ? (int)strtol(end + 1, NULL, 10) : 0);
    return major && model_matches(family, word);
}

/* Sites name cards by model, by architecture, and by either with a size: v100, volta, v100-32g. */
static bool card_has(const json_t *gpu, const char *model, const char *property)
{
    if (model_matches(model, property) || is_of_family(gpu, property))
        return true;
    AUTO_FREE char *size = xasprintf("%" PRId64 "g", json_get_integer(gpu, "nominal_gib", UNKNOWN));
    size_t length = strlen(property);
    length -= length && tolower((unsigned char)property[length - 1]) == 'b';
    if (length < strlen(size) ||
        strncasecmp(property + length - strlen(size), size, strlen(size)) != 0)
        return false;
    length -= strlen(size);
    if (length && isdigit((unsigned char)property[length - 1]))
        return false;
    AUTO_FREE char *rest = xstrndup(property, length - (length && !in_word(property[length - 1])));
    return !*rest || model_matches(model, rest) || is_of_family(gpu, rest);
}

static bool model_has(const struct batch_host *host, const char *model, const char *property)
{
    const json_t *gpus = json_object_get(host->node, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        AUTO_FREE char *name = json_get_bytes(json_array_get(gpus, i), "name");
        if (name && string_equal(name, model))
            return card_has(json_array_get(gpus, i), model, property);
    }
    return false;
}

static int64_t size_of_card(const json_t *gpu)
{
    return MAX(json_get_integer(gpu, "memory_mib", UNKNOWN),
               json_get_integer(gpu, "nominal_gib", 0) * 1024);
}

int64_t batch_host_count_cards(const struct batch_host *host, const struct batch_chunk *chunk,
                               const struct strings *models, bool or_later)
{
    const json_t *gpus = json_object_get(host->node, "gpus");
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        AUTO_FREE char *model = json_get_bytes(gpu, "name");

        const char *health = json_get_string(gpu, "health", "healthy");
        bool may_return = string_equal(health, "drained") || json_get_bool(gpu, "transient");
        bool serves = string_equal(health, "healthy")
                          ? or_later || !json_get_string(gpu, "withheld", NULL)
                          : or_later && may_return;
        bool suits = !models->count || (model && strings_contain(models, model));
        if (suits && serves &&
            (!chunk || (size_of_card(gpu) >= chunk->vram.mib &&
                        strverscmp(json_get_string(gpu, "compute_capability", ""),
                                   chunk->capability.text) >= 0)))
            count += (int64_t)MAX(json_array_size(json_object_get(gpu, "mig")), 1);
    }
    return count;
}

/* The result of matching one host against one chunk. */
struct trial {
    const struct batch_host *host;
    bool is_own, named;
    struct strings models; /* the host's card models that still match */
    size_t held;           /* how many of the properties match, from the first */
};

static void trial_clear(struct trial *trial)
{
    strings_clear(&trial->models);
}

/* Keeps the models that any alternative names, if some do. Returns whether the property holds. */
static bool narrow(struct trial *trial, const char *property)
{
    const struct batch_host *host = trial->host;
    struct strings *models = &trial->models;
    AUTO_STRINGS struct strings alternatives = {0}, kept = {0};
    strings_split(&alternatives, property, '|');
    bool of_host = false;
    for (size_t i = 0; i < alternatives.count; i++) {
        const char *name = alternatives.items[i];
        bool named =
            batch_same_host(name, host->name) || (trial->is_own && string_equal(name, "localhost"));
        trial->named = trial->named || named;
        of_host = of_host || named || listed(&host->configured, name) ||
                  (means_any_card(name) && host->models.count);
        for (size_t j = 0; j < models->count; j++) {
            if (model_has(host, models->items[j], name) &&
                !strings_contain(&kept, models->items[j]))
                strings_add(&kept, models->items[j]);
        }
    }
    /* A site that lists "a100" for a host of two models still means the A100s. */
    if (kept.count) {
        strings_clear(models);
        strings_add_all(models, &kept);
    }
    return of_host || kept.count;
}

static struct trial try_host(const struct batch_hosts *hosts, size_t place,
                             const struct strings *properties)
{
    const struct batch_host *host = &hosts->items[place];
    struct trial trial = {host, .is_own = hosts->own && string_equal(hosts->own, host->name)};
    strings_add_all(&trial.models, &host->models);
    while (trial.held < properties->count && narrow(&trial, properties->items[trial.held]))
        trial.held++;
    return trial;
}

bool batch_hosts_card_suits(const struct batch_hosts *hosts, const char *name, int index,
                            const struct strings *properties, int64_t least_mib)
{
    size_t place = 0;
    while (place < hosts->count && !string_equal(hosts->items[place].name, name))
        place++;
    if (place == hosts->count)
        return false;
    AUTO(trial_clear) struct trial trial = try_host(hosts, place, properties);
    const json_t *gpus = json_object_get(trial.host->node, "gpus");
    for (size_t i = 0; trial.held == properties->count && i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        AUTO_FREE char *model = json_get_bytes(gpu, "name");
        if (json_get_integer(gpu, "index", UNKNOWN) == index)
            return model && strings_contain(&trial.models, model) && size_of_card(gpu) >= least_mib;
    }
    return false;
}

/* Explains the refusal by the host that came nearest to matching. */
static int refuse_chunk(const struct batch_hosts *hosts, size_t nearest,
                        const struct batch_resources *resources, const struct batch_chunk *chunk,
                        struct batch_diagnostics *diags)
{
    AUTO(trial_clear) struct trial trial = try_host(hosts, nearest, &chunk->properties);
    AUTO_STRINGS struct strings known = {0};
    batch_host_properties(trial.host, &known);
    AUTO_FREE char *list = strings_join(&known, ", ");
    AUTO_FREE char *others = xasprintf(", and %s lists the others'", hosts->listing);
    const char *proviso = trial.held && hosts->count > 1 ? " as well as the rest" : "";
    if (trial.models.count < trial.host->models.count)
        proviso = " on the same cards as the rest";
    return batch_refuse(diags, batch_property_line(resources, chunk, trial.held),
                        "no node is named '%.80s' or has that property%s; %s has %s%s. An "
                        "administrator can add one under pbs.properties in gpulot.yaml",
                        chunk->properties.items[trial.held], proviso, trial.host->name,
                        known.count ? list : "none", hosts->count > 1 ? others : "");
}

static bool names_host(const struct strings *names, const struct batch_host *host)
{
    for (size_t i = 0; i < names->count; i++) {
        if (batch_same_host(names->items[i], host->name))
            return true;
    }
    return false;
}

static int check_required(const struct batch_hosts *hosts, const struct batch_resources *resources,
                          struct batch_diagnostics *diags)
{
    for (size_t i = 0; i < resources->required.count; i++) {
        size_t place = 0;
        while (place < hosts->count &&
               !batch_same_host(resources->required.items[i], hosts->items[place].name))
            place++;
        if (place == hosts->count)
            return batch_refuse(diags, resources->line, "no node is named '%.80s'; %s lists them",
                                resources->required.items[i], hosts->listing);
    }
    return 0;
}

int batch_hosts_spread(const struct batch_hosts *hosts, struct batch_resources *resources,
                       struct batch_diagnostics *diags)
{
    if (check_required(hosts, resources, diags) < 0)
        return -1;
    const struct batch_chunk *chunk = resources->chunks;
    AUTO_FREE struct batch_capacity *suitable = xcalloc(hosts->count, sizeof *suitable);
    size_t count = 0;
    bool takes_all_required = (int64_t)resources->required.count <= resources->demand.least_hosts;
    for (size_t i = 0; i < hosts->count; i++) {
        const struct batch_host *host = &hosts->items[i];
        bool required = names_host(&resources->required, host);
        AUTO(trial_clear) struct trial trial = try_host(hosts, i, &chunk->properties);
        bool suits =
            trial.held == chunk->properties.count && !names_host(&resources->excluded, host);
        if (!suits && required && takes_all_required)
            return batch_refuse(diags, resources->line,
                                "the job names the node %s, which it also excludes, or which lacks "
                                "what it asks for",
                                host->name);
        if (!suits || !(required || takes_all_required))
            continue;
        suitable[count++] = (struct batch_capacity){
            host->name, required, host->cpu_milli == UNKNOWN ? UNKNOWN : host->cpu_milli / 1000,
            batch_host_count_cards(host, chunk, &trial.models, true),
            json_get_integer(host->node, "ram_mib", UNKNOWN)};
    }
    return batch_spread(resources, suitable, count, diags);
}

static int match_chunk(const struct batch_hosts *hosts, const struct batch_resources *resources,
                       const struct batch_chunk *chunk, struct task_group *group,
                       struct batch_diagnostics *diags)
{
    AUTO_STRINGS struct strings suitable = {0}, models = {0};
    bool named = chunk->hosts.count, narrowed = false, any_has_properties = false;
    size_t nearest = 0, most_held = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        AUTO(trial_clear) struct trial trial = try_host(hosts, i, &chunk->properties);
        nearest = trial.held > most_held ? i : nearest;
        most_held = MAX(most_held, trial.held);
        if (trial.held < chunk->properties.count)
            continue;
        any_has_properties = true;
        if (names_host(&resources->excluded, trial.host) ||
            (chunk->hosts.count && !names_host(&chunk->hosts, trial.host)))
            continue;
        strings_add(&suitable, trial.host->name);
        named = named || trial.named;
        narrowed = narrowed || trial.models.count < trial.host->models.count;
        for (size_t j = 0; j < trial.models.count; j++) {
            if (!strings_contain(&models, trial.models.items[j]))
                strings_add(&models, trial.models.items[j]);
        }
    }
    if (!any_has_properties)
        return refuse_chunk(hosts, nearest, resources, chunk, diags);
    if (!suitable.count)
        return batch_refuse(
            diags, resources->line,
            "no node that suits the job is left by the nodes that it names or excludes");
    if (named || (hosts->clustered && (chunk->properties.count || suitable.count < hosts->count)))
        strings_add_all(&group->hosts, &suitable);
    if (group->gpus && narrowed)
        strings_add_all(&group->cards.models, &models);
    return 0;
}

int batch_hosts_match(const struct batch_hosts *hosts, const struct batch_resources *resources,
                      struct request *request, struct batch_diagnostics *diags)
{
    if (!hosts->count)
        return batch_refuse(diags, BATCH_COMMAND_LINE, "the cluster has no host");
    for (size_t i = 0; i < resources->chunk_count; i++) {
        if (match_chunk(hosts, resources, &resources->chunks[i], &request->groups[i], diags) < 0)
            return -1;
    }
    return 0;
}

static bool is_configured(const struct pbs_config *config, const char *property)
{
    for (size_t i = 0; i < config->node_count; i++) {
        if (batch_same_host(config->nodes[i].name, property) ||
            listed(&config->nodes[i].properties, property))
            return true;
    }
    return means_any_card(property);
}

void batch_properties_check(const struct pbs_config *config,
                            const struct batch_resources *resources, const char *submit_command,
                            struct batch_diagnostics *diags)
{
    AUTO_STRINGS struct strings seen = {0};
    for (size_t i = 0; i < resources->chunk_count; i++) {
        const struct strings *properties = &resources->chunks[i].properties;
        for (size_t j = 0; j < properties->count && seen.count <= BATCH_DIAGNOSTICS_MOST; j++) {
            const char *property = properties->items[j];
            if (is_configured(config, property) || strings_contain(&seen, property))
                continue;
            strings_add(&seen, property);
            batch_warn(diags, batch_property_line(resources, &resources->chunks[i], j),
                       "'%.80s' is not under pbs.properties in gpulot.yaml, so %s will refuse it "
                       "unless it names a host, a label or a card's model",
                       property, submit_command);
        }
    }
}
