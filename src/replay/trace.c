#include "replay/trace.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "replay/csv.h"

#define MAX_CPU_MILLI (REQUEST_MAX_CPUS * INT64_C(1000))
#define MAX_POD_GPUS 4096
#define MAX_MODELS 1000
#define MAX_GPU_MEMORY_MIB (1 << 22)

enum { NODE_NAME, NODE_CPU, NODE_RAM, NODE_GPUS, NODE_MODEL, NODE_GPU_MEMORY, NODE_NVLINK };
static const struct csv_column node_columns[] = {
    [NODE_NAME] = {"sn", "name", true},
    [NODE_CPU] = {"cpu_milli", NULL, true},
    [NODE_RAM] = {"memory_mib", NULL, true},
    [NODE_GPUS] = {"gpu", "gpus", true},
    [NODE_MODEL] = {"model", NULL, false},
    [NODE_GPU_MEMORY] = {"gpu_memory_mib", NULL, false},
    [NODE_NVLINK] = {"nvlink_group", NULL, false},
};

enum { POD_NAME, POD_CPU, POD_RAM, POD_GPUS, POD_MILLI, POD_SPEC, POD_GPU_MEMORY };
static const struct csv_column pod_columns[] = {
    [POD_NAME] = {"name", NULL, true},
    [POD_CPU] = {"cpu_milli", NULL, true},
    [POD_RAM] = {"memory_mib", NULL, true},
    [POD_GPUS] = {"num_gpu", NULL, true},
    [POD_MILLI] = {"gpu_milli", NULL, true},
    [POD_SPEC] = {"gpu_spec", NULL, false},
    [POD_GPU_MEMORY] = {"gpu_memory_mib", NULL, false},
};

/* A trace matches whole model names but --model matches words, so the engine is given numbers. */
static int model_number(struct trace *trace, const char *name, int *number, struct error *err)
{
    AUTO_FREE char *key = xstrdup(name);
    for (char *c = key; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    int *known = map_get(&trace->models, key);
    if (!known && trace->models.count == MAX_MODELS)
        return error_set(err, ERROR_INVALID, "more than %d GPU models", MAX_MODELS);
    if (!known) {
        known = xmemdup(&(int){(int)trace->models.count + 1}, sizeof *known);
        map_put(&trace->models, key, known);
    }
    *number = *known;
    return 0;
}

static int read_node(struct trace *trace, const struct csv *csv, struct map *names,
                     struct error *err)
{
    struct trace_node *node = ARRAY_PUSH(trace->nodes, trace->node_count);
    const char *model = csv_text(csv, NODE_MODEL);
    int64_t gpus = 0, nvlink_group = 0;
    node->name = xstrdup(csv_text(csv, NODE_NAME));
    if (!*node->name)
        return error_set(err, ERROR_INVALID, "the node has no name");
    if (map_get(names, node->name))
        return error_set(err, ERROR_INVALID, "a second node is named '%.80s'", node->name);
    map_put(names, node->name, node->name);
    if (csv_integer(csv, NODE_CPU, MAX_CPU_MILLI, &node->cpu_milli, err) < 0 ||
        csv_integer(csv, NODE_RAM, SIZE_MAX_MIB, &node->ram_mib, err) < 0 ||
        csv_integer(csv, NODE_GPUS, NODE_MAX_GPUS, &gpus, err) < 0 ||
        csv_integer(csv, NODE_GPU_MEMORY, MAX_GPU_MEMORY_MIB, &node->gpu_memory_mib, err) < 0 ||
        csv_integer(csv, NODE_NVLINK, NODE_MAX_GPUS, &nvlink_group, err) < 0 ||
        (*model && model_number(trace, model, &node->model, err) < 0))
        return -1;
    node->gpus = (int)gpus;
    node->nvlink_group = (int)nvlink_group;
    trace->gpu_count += gpus;
    trace->node_models = (int)trace->models.count;
    trace->sized |= node->gpu_memory_mib > 0;
    return 0;
}

static int read_nodes(struct trace *trace, const char *path, struct error *err)
{
    AUTO_CSV struct csv csv = {0};
    if (csv_open(&csv, path, node_columns, ARRAY_LEN(node_columns), err) < 0)
        return -1;
    struct map names = {0};
    int more = 0;
    while ((more = csv_next(&csv, err)) > 0 && read_node(trace, &csv, &names, err) == 0)
        continue;
    map_clear(&names, NULL);
    if (more)
        return more > 0 ? csv_blame(&csv, err) : -1;
    if (trace->gpu_count == 0)
        return error_set(err, ERROR_INVALID, "%s: no node has a GPU", path);
    return 0;
}

static int read_spec(struct trace *trace, const struct csv *csv, struct strings *models,
                     struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, csv_text(csv, POD_SPEC), '|');
    bool served = false;
    for (size_t i = 0; i < names.count; i++) {
        int number = 0;
        if (!*names.items[i])
            continue;
        if (model_number(trace, names.items[i], &number, err) < 0)
            return -1;
        strings_addf(models, "%d", number);
        served |= number <= trace->node_models;
    }
    if (models->count && !served && !trace->warning)
        trace->warning =
            xasprintf("%s: line %zu: no node has the model '%.80s', so such pods fit nowhere",
                      csv->path, csv->line, csv_text(csv, POD_SPEC));
    return 0;
}

static int read_shape(struct trace *trace, const struct csv *csv, struct trace_shape *shape,
                      struct error *err)
{
    struct task_group *group = shape->request->groups;
    struct card_needs *cards = &group->cards;
    int64_t gpus = 0, milli = 0, memory_mib = 0;
    if (csv_integer(csv, POD_CPU, MAX_CPU_MILLI, &group->cpu_milli, err) < 0 ||
        csv_integer(csv, POD_RAM, SIZE_MAX_MIB, &group->ram_mib, err) < 0 ||
        csv_integer(csv, POD_GPUS, MAX_POD_GPUS, &gpus, err) < 0 ||
        csv_integer(csv, POD_GPU_MEMORY, MAX_GPU_MEMORY_MIB, &memory_mib, err) < 0)
        return -1;
    group->gpus = (int)gpus;
    if (gpus == 0 && !*csv_text(csv, POD_MILLI))
        return 0;
    if (csv_integer(csv, POD_MILLI, WHOLE_MILLI, &milli, err) < 0)
        return -1;
    if (!gpus != !milli)
        return error_set(err, ERROR_INVALID,
                         "num_gpu is %" PRId64 " and gpu_milli is %" PRId64
                         "; a pod with no GPU has 0 for both",
                         gpus, milli);
    if (gpus == 0)
        return 0;

    if (memory_mib > 0 && !trace->sized)
        return error_set(err, ERROR_INVALID,
                         "the pod asks for gpu_memory_mib, and no node gives it");
    shape->demand_milli = gpus * milli;
    if (milli == WHOLE_MILLI) {
        cards->vram.mib = MAX(memory_mib, 0);
    } else {
        cards->compute_milli = (int)milli;
        cards->share.mib = MAX(memory_mib, 0);
        cards->memory_milli = cards->share.mib ? 0 : (int)milli;
    }
    return read_spec(trace, csv, &cards->models, err);
}

char *trace_shape_key(const struct trace_shape *shape, bool with_ram)
{
    const struct task_group *group = shape->request->groups;
    AUTO_FREE char *models = strings_join(&group->cards.models, "|");
    return xasprintf("%" PRId64 " %" PRId64 " %d %" PRId64 " %" PRId64 " %s", group->cpu_milli,
                     with_ram ? group->ram_mib : 0, group->gpus, shape->demand_milli,
                     group->cards.share.mib + group->cards.vram.mib, models);
}

static int read_pod(struct trace *trace, const struct csv *csv, struct map *shapes,
                    struct error *err)
{
    AUTO_REQUEST struct request *request = request_new();
    struct trace_shape read = {.request = request};
    if (read_shape(trace, csv, &read, err) < 0)
        return -1;
    AUTO_FREE char *key = trace_shape_key(&read, true);
    struct trace_shape *shape = map_get(shapes, key);
    if (!shape) {
        read.request = TAKE(request);
        shape = *ARRAY_PUSH(trace->shapes, trace->shape_count) = xmemdup(&read, sizeof read);
        map_put(shapes, key, shape);
    }
    shape->pod_count++;
    trace->demand_milli += shape->demand_milli;
    *ARRAY_PUSH(trace->pods, trace->pod_count) =
        (struct trace_pod){xstrdup(csv_text(csv, POD_NAME)), shape};
    return 0;
}

static int read_pods(struct trace *trace, const char *path, struct error *err)
{
    AUTO_CSV struct csv csv = {0};
    if (csv_open(&csv, path, pod_columns, ARRAY_LEN(pod_columns), err) < 0)
        return -1;
    struct map shapes = {0};
    int more = 0;
    while ((more = csv_next(&csv, err)) > 0 && read_pod(trace, &csv, &shapes, err) == 0)
        continue;
    map_clear(&shapes, NULL);
    if (more)
        return more > 0 ? csv_blame(&csv, err) : -1;
    return trace->pod_count ? 0 : error_set(err, ERROR_INVALID, "%s: there are no pods", path);
}

int trace_read(struct trace *trace, const char *nodes_path, const char *pods_path,
               struct error *err)
{
    return read_nodes(trace, nodes_path, err) < 0 ? -1 : read_pods(trace, pods_path, err);
}

void trace_clear(struct trace *trace)
{
    for (size_t i = 0; i < trace->node_count; i++)
        free(trace->nodes[i].name);
    for (size_t i = 0; i < trace->pod_count; i++)
        free(trace->pods[i].name);
    for (size_t i = 0; i < trace->shape_count; i++) {
        request_free(trace->shapes[i]->request);
        free(trace->shapes[i]);
    }
    free(trace->warning);
    free(trace->nodes);
    free(trace->pods);
    free(trace->shapes);
    map_clear(&trace->models, free);
    *trace = (struct trace){0};
}

struct node *trace_node_make(const struct trace_node *from, size_t number)
{
    struct node *node = node_new("", (size_t)from->gpus);
    snprintf(node->name, sizeof node->name, "%zu", number);
    node->cpu_milli = from->cpu_milli;
    node->ram_mib = from->ram_mib;
    for (int i = 0; i < from->gpus; i++) {
        struct gpu *gpu = &node->gpus[i];
        snprintf(gpu->uuid, sizeof gpu->uuid, "%d", i);
        snprintf(gpu->name, sizeof gpu->name, "%d", from->model);
        gpu->memory_mib = from->gpu_memory_mib;
        for (int peer = from->nvlink_group > 1 ? i - i % from->nvlink_group : i; peer < i; peer++)
            node_set_link(node, (size_t)peer, (size_t)i, (struct link){.nvlinks = 1});
    }
    return node;
}
