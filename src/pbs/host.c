#include "pbs/host.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"

void pbs_host_read(struct pbs_host *host, const json_t *node, const struct pbs_config *config)
{
    const json_t *cpus = json_object_get(node, "cpus"), *gpus = json_object_get(node, "gpus");
    host->name = xstrdup(json_get_string(node, "host", ""));
    host->cpu_milli = json_is_number(cpus) ? (int64_t)(json_number_value(cpus) * 1000) : UNKNOWN;
    for (size_t i = 0; i < config->node_count; i++) {
        if (pbs_same_host(config->nodes[i].name, host->name))
            strings_add_all(&host->configured, &config->nodes[i].properties);
    }
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        AUTO_FREE char *model = json_get_bytes(json_array_get(gpus, i), "name");
        if (model && !strings_contain(&host->models, model))
            strings_add(&host->models, model);
    }
}

void pbs_host_clear(struct pbs_host *host)
{
    free(host->name);
    strings_clear(&host->configured);
    strings_clear(&host->models);
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c);
}

static const char *skip_punctuation(const char *text)
{
    while (*text && !in_word(*text))
        text++;
    return text;
}

static bool matches_from(const char *model, const char *property)
{
    while (*(property = skip_punctuation(property))) {
        model = skip_punctuation(model);
        if (tolower((unsigned char)*model++) != tolower((unsigned char)*property++))
            return false;
    }
    return !in_word(*model);
}

bool pbs_model_matches(const char *model, const char *property)
{
    for (const char *word = model; *word; word++) {
        if (in_word(*word) && (word == model || !in_word(word[-1])) && matches_from(word, property))
            return true;
    }
    return false;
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

/* Sites commonly mark their GPU hosts so. */
static bool means_any_card(const char *property)
{
    return strcasecmp(property, "gpu") == 0 || strcasecmp(property, "gpus") == 0;
}

static bool listed(const struct strings *list, const char *property)
{
    return string_index((const char *const *)list->items, list->count, property) >= 0;
}

/* Keeps those of `models` that one of the alternatives names, if any does.
 * Returns whether the property holds. */
static bool narrow(const struct pbs_host *host, const char *property, struct task_group *group,
                   struct strings *models)
{
    AUTO_STRINGS struct strings alternatives = {0}, kept = {0};
    strings_split(&alternatives, property, '|');
    bool of_host = false;
    for (size_t i = 0; i < alternatives.count; i++) {
        const char *name = alternatives.items[i];
        bool named = pbs_same_host(name, host->name) || string_equal(name, "localhost");
        if (named && !group->hosts.count)
            strings_add(&group->hosts, host->name);
        of_host = of_host || named || listed(&host->configured, name) ||
                  (means_any_card(name) && host->models.count);
        for (size_t j = 0; j < models->count; j++) {
            if (pbs_model_matches(models->items[j], name) &&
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

static int match_chunk(const struct pbs_host *host, const struct pbs_demand *demand,
                       const struct pbs_chunk *chunk, struct task_group *group,
                       struct pbs_findings *findings)
{
    AUTO_STRINGS struct strings models = {0};
    strings_add_all(&models, &host->models);
    for (size_t i = 0; i < chunk->properties.count; i++) {
        if (narrow(host, chunk->properties.items[i], group, &models))
            continue;
        AUTO_STRINGS struct strings known = {0};
        pbs_host_properties(host, &known);
        AUTO_FREE char *list = strings_join(&known, ", ");
        return pbs_refuse(findings, pbs_property_line(demand, chunk, i),
                          "no node is named '%.80s' or has that property%s; %s has %s. An "
                          "administrator can add one under pbs.properties in gpulot.yaml",
                          chunk->properties.items[i],
                          models.count < host->models.count ? " on the same cards as the rest" : "",
                          host->name, known.count ? list : "none");
    }
    if (group->gpus && models.count < host->models.count)
        strings_add_all(&group->cards.models, &models);
    return 0;
}

int pbs_host_match(const struct pbs_host *host, const struct pbs_demand *demand,
                   struct request *request, struct pbs_findings *findings)
{
    for (size_t i = 0; i < demand->chunk_count; i++) {
        if (match_chunk(host, demand, &demand->chunks[i], &request->groups[i], findings) < 0)
            return -1;
    }
    /* Every PBS job counts a CPU, so one that takes them all has the host to itself. */
    int64_t spare_milli = host->cpu_milli - pbs_demand_totals(demand).cpus * 1000;
    if (demand->whole_hosts && spare_milli > 0)
        request->groups[0].cpu_milli += spare_milli / request->groups[0].count;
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

void pbs_properties_check(const struct pbs_config *config, const struct pbs_demand *demand,
                          struct pbs_findings *findings)
{
    AUTO_STRINGS struct strings seen = {0};
    for (size_t i = 0; i < demand->chunk_count; i++) {
        const struct strings *properties = &demand->chunks[i].properties;
        for (size_t j = 0; j < properties->count && seen.count <= PBS_FINDINGS_MOST; j++) {
            const char *property = properties->items[j];
            if (is_configured(config, property) || strings_contain(&seen, property))
                continue;
            strings_add(&seen, property);
            pbs_warn(findings, pbs_property_line(demand, &demand->chunks[i], j),
                     "'%.80s' is not under pbs.properties in gpulot.yaml, so qsub will refuse it "
                     "unless it names a host or a card's model",
                     property);
        }
    }
}
