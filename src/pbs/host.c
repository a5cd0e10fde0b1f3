#include "pbs/host.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "inventory/model.h"
#include "pbs/notation.h"

/* A label's property is its value, or its key if the value is true. Skips Kubernetes's keys. */
static void read_labels(struct pbs_host *host, json_t *labels)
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

static void read_host(struct pbs_host *host, const json_t *node, const struct pbs_config *config)
{
    const json_t *cpus = json_object_get(node, "cpus"), *gpus = json_object_get(node, "gpus");
    host->node = node;
    host->name = xstrdup(json_get_string(node, "host", ""));
    host->cpu_milli = json_is_number(cpus) ? (int64_t)(json_number_value(cpus) * 1000) : UNKNOWN;
    for (size_t i = 0; i < config->node_count; i++) {
        if (pbs_same_host(config->nodes[i].name, host->name))
            strings_add_all(&host->configured, &config->nodes[i].properties);
    }
    read_labels(host, json_object_get(node, "labels"));
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        AUTO_FREE char *model = json_get_bytes(json_array_get(gpus, i), "name");
        if (model && !strings_contain(&host->models, model))
            strings_add(&host->models, model);
    }
}

void pbs_hosts_read(struct pbs_hosts *hosts, const json_t *nodes, const struct pbs_config *config)
{
    for (size_t i = 0; i < json_array_size(nodes); i++)
        read_host(ARRAY_PUSH(hosts->items, hosts->count), json_array_get(nodes, i), config);
}

void pbs_hosts_clear(struct pbs_hosts *hosts)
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

void pbs_host_properties(const struct pbs_host *host, struct strings *properties)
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

/* The result of matching one host against one chunk. */
struct trial {
    const struct pbs_host *host;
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
    const struct pbs_host *host = trial->host;
    struct strings *models = &trial->models;
    AUTO_STRINGS struct strings alternatives = {0}, kept = {0};
    strings_split(&alternatives, property, '|');
    bool of_host = false;
    for (size_t i = 0; i < alternatives.count; i++) {
        const char *name = alternatives.items[i];
        bool named =
            pbs_same_host(name, host->name) || (trial->is_own && string_equal(name, "localhost"));
        trial->named = trial->named || named;
        of_host = of_host || named || listed(&host->configured, name) ||
                  (means_any_card(name) && host->models.count);
        for (size_t j = 0; j < models->count; j++) {
            if (model_matches(models->items[j], name) && !strings_contain(&kept, models->items[j]))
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

static struct trial try_host(const struct pbs_hosts *hosts, size_t place,
                             const struct strings *properties)
{
    const struct pbs_host *host = &hosts->items[place];
    struct trial trial = {host, .is_own = hosts->own && string_equal(hosts->own, host->name)};
    strings_add_all(&trial.models, &host->models);
    while (trial.held < properties->count && narrow(&trial, properties->items[trial.held]))
        trial.held++;
    return trial;
}

/* Explains the refusal by the host that came nearest to matching. */
static int refuse_chunk(const struct pbs_hosts *hosts, size_t nearest,
                        const struct pbs_resources *resources, const struct pbs_chunk *chunk,
                        struct pbs_diagnostics *diags)
{
    AUTO(trial_clear) struct trial trial = try_host(hosts, nearest, &chunk->properties);
    AUTO_STRINGS struct strings known = {0};
    pbs_host_properties(trial.host, &known);
    AUTO_FREE char *list = strings_join(&known, ", ");
    const char *proviso = trial.held && hosts->count > 1 ? " as well as the rest" : "";
    if (trial.models.count < trial.host->models.count)
        proviso = " on the same cards as the rest";
    return pbs_refuse(diags, pbs_property_line(resources, chunk, trial.held),
                      "no node is named '%.80s' or has that property%s; %s has %s%s. An "
                      "administrator can add one under pbs.properties in gpulot.yaml",
                      chunk->properties.items[trial.held], proviso, trial.host->name,
                      known.count ? list : "none",
                      hosts->count > 1 ? ", and pbsnodes lists the others'" : "");
}

static int match_chunk(const struct pbs_hosts *hosts, const struct pbs_resources *resources,
                       const struct pbs_chunk *chunk, struct task_group *group,
                       struct pbs_diagnostics *diags)
{
    AUTO_STRINGS struct strings suitable = {0}, models = {0};
    bool named = false, narrowed = false;
    size_t nearest = 0, most_held = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        AUTO(trial_clear) struct trial trial = try_host(hosts, i, &chunk->properties);
        nearest = trial.held > most_held ? i : nearest;
        most_held = MAX(most_held, trial.held);
        if (trial.held < chunk->properties.count)
            continue;
        strings_add(&suitable, trial.host->name);
        named = named || trial.named;
        narrowed = narrowed || trial.models.count < trial.host->models.count;
        for (size_t j = 0; j < trial.models.count; j++) {
            if (!strings_contain(&models, trial.models.items[j]))
                strings_add(&models, trial.models.items[j]);
        }
    }
    if (!suitable.count)
        return refuse_chunk(hosts, nearest, resources, chunk, diags);
    if (named || hosts->clustered)
        strings_add_all(&group->hosts, &suitable);
    if (group->gpus && narrowed)
        strings_add_all(&group->cards.models, &models);
    return 0;
}

int pbs_hosts_match(const struct pbs_hosts *hosts, const struct pbs_resources *resources,
                    struct request *request, struct pbs_diagnostics *diags)
{
    if (!hosts->count)
        return pbs_refuse(diags, PBS_COMMAND_LINE, "the cluster has no host");
    for (size_t i = 0; i < resources->chunk_count; i++) {
        if (resources->chunks[i].properties.count &&
            match_chunk(hosts, resources, &resources->chunks[i], &request->groups[i], diags) < 0)
            return -1;
    }
    return 0;
}

static bool is_configured(const struct pbs_config *config, const char *property)
{
    for (size_t i = 0; i < config->node_count; i++) {
        if (pbs_same_host(config->nodes[i].name, property) ||
            listed(&config->nodes[i].properties, property))
            return true;
    }
    return means_any_card(property);
}

void pbs_properties_check(const struct pbs_config *config, const struct pbs_resources *resources,
                          struct pbs_diagnostics *diags)
{
    AUTO_STRINGS struct strings seen = {0};
    for (size_t i = 0; i < resources->chunk_count; i++) {
        const struct strings *properties = &resources->chunks[i].properties;
        for (size_t j = 0; j < properties->count && seen.count <= PBS_DIAGNOSTICS_MOST; j++) {
            const char *property = properties->items[j];
            if (is_configured(config, property) || strings_contain(&seen, property))
                continue;
            strings_add(&seen, property);
            pbs_warn(diags, pbs_property_line(resources, &resources->chunks[i], j),
                     "'%.80s' is not under pbs.properties in gpulot.yaml, so qsub will refuse it "
                     "unless it names a host, a label or a card's model",
                     property);
        }
    }
}
