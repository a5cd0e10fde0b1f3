/* nodes: the hosts that serve the queue. */
#include "base/alloc.h"
#include "base/output.h"
#include "cli/verbs.h"

static void add_models(struct table *table, const json_t *gpus)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        struct cell name = cell_of(json_array_get(gpus, i), "name");
        if (!strings_contain(&names, name.text))
            strings_add(&names, name.text);
    }
    AUTO_FREE char *list = strings_join(&names, ", ");
    table_add(table, "%s", names.count ? list : "-");
}

/* Leaves out the Kubernetes labels, which repeat the other columns. */
static void add_labels(struct table *table, json_t *labels)
{
    AUTO_TEXT struct text text = {0};
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value) {
        if (string_starts(key, "nvidia.com/") || string_starts(key, "gpulot/") ||
            string_starts(key, "amd.com/"))
            continue;
        text_separate(&text, " ");
        text_addf(&text, "%s=%s", key, cell_of(labels, key).text);
    }
    table_add(table, "%s", text.length ? text.data : "-");
}

static void print_nodes(const json_t *nodes)
{
    static const char *const heading[] = {"HOST", "STATE",  "GPUS",   "HELD",  "JOBS",
                                          "CPUS", "MODELS", "LABELS", "REASON"};
    struct table table = {.columns = ARRAY_LEN(heading)};
    table_add_all(&table, heading);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i), *gpus = json_object_get(node, "gpus");
        table_add(&table, "%s", cell_of(node, "host").text);
        table_add(&table, "%s", cell_of(node, "state").text);
        table_add(&table, "%zu", json_array_size(gpus));
        table_add(&table, "%s", cell_of(node, "gpus_held").text);
        table_add(&table, "%s", cell_of(node, "running").text);
        table_add(&table, "%s", cell_of(node, "cpus").text);
        add_models(&table, gpus);
        add_labels(&table, json_object_get(node, "labels"));
        table_add(&table, "%s",
                  json_get_string(node, "reason", NULL) ? cell_of(node, "reason").text : "");
    }
    table_print(&table);
}

static int nodes(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *reply = session_ask(session, json_pack("{ss}", "op", "nodes"), err);
    if (!reply)
        return -1;
    if (option_given(arguments, "json"))
        print_json(reply);
    else
        print_nodes(json_object_get(reply, "nodes"));
    return 0;
}

const struct verb verb_nodes = {
    .name = "nodes",
    .synopsis = "[--json]",
    .summary = "list the cluster's hosts, or this one",
    .examples = "  gpulot nodes --json | jq '.nodes[].labels'\n",
    .syntax.options = {json_option},
    .perform = nodes,
};
