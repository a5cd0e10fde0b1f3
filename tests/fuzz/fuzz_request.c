/* A request's flags, one a line as "NAME VALUE", with their constraints and patterns; and a
 * caller's mask. A request must survive being described, copied and stored, and be placed or
 * explained. */
#include <stdio.h>

#include "fuzz.h"
#include "pbs/directives.h"
#include "place/explain.h"
#include "place/place.h"
#include "request/flags.h"
#include "request/mask.h"
#include "request/request_json.h"
#include "request/rocm_mask.h"

/* Two linked cards, one cut into slices, one of unknown size, and two of AMD's. */
static struct node *node_make(void)
{
    static const char *const names[] = {"NVIDIA RTX A5000", "NVIDIA RTX A5000", "NVIDIA A100 40GB",
                                        "NVIDIA GB10",      "AMD MI210",        "AMD MI210"};
    static const int64_t sizes_mib[] = {24564, 24564, 40536, UNKNOWN, 65520, 65520};
    struct node *node = node_new("box", ARRAY_LEN(names));
    node->cpu_milli = 32000;
    node->ram_mib = 262144;
    STRING_COPY(node->driver_version, "580.65.06");
    for (int i = 0; i < (int)node->gpu_count; i++) {
        struct gpu *gpu = &node->gpus[i];
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-a%d00", i);
        snprintf(gpu->pci_bus_id, sizeof gpu->pci_bus_id, "00000000:%02X:00.0", 9 - i);
        STRING_COPY(gpu->name, names[i]);
        gpu->memory_mib = sizes_mib[i];
        gpu->compute_mode = COMPUTE_MODE_DEFAULT;
        gpu->capability_major = gpu->capability_minor = 8;
        if (string_starts(names[i], "AMD")) {
            gpu->vendor = VENDOR_AMD;
            gpu->amd = (struct amd_facts){"gfx90a", UNKNOWN, i - 4, .named_by_rocm = true};
        }
    }
    struct gpu *cut = &node->gpus[2];
    cut->mig_mode = MIG_ENABLED;
    *ARRAY_PUSH(cut->slices, cut->slice_count) =
        (struct mig_slice){"MIG-b000", "1g.5gb", .gpu_instance = 1, .memory_mib = 4864};
    node_set_link(node, 0, 1, (struct link){.nvlinks = 4});
    return node;
}

static void check_described(const struct request *request)
{
    AUTO_TEXT struct text description = {0};
    AUTO_STRINGS struct strings words = {0};
    request_describe(request, &description);
    CHECK(batch_words_split(text_get(&description), &words, NULL));
    AUTO_ARGUMENTS struct arguments arguments = {0};
    /* This style takes a value that begins with two dashes. */
    const struct syntax syntax = {.request_flags = request_flag_at, .style = FLAGS_ABBREVIATED};
    CHECK(!words.count || arguments_parse(&arguments, &syntax, words.items, NULL) == 0);
    AUTO_REQUEST struct request *again = request_new();
    CHECK(request_apply_flags(again, arguments.request, arguments.request_count, NULL) == 0);
    check_same_json(request_to_json(request), request_to_json(again));
}

static void check_stored(const struct request *request)
{
    AUTO_JSON json_t *stored = request_to_json(request);
    AUTO_REQUEST struct request *read = request_from_json(stored, NULL);
    CHECK(read);
    AUTO_REQUEST struct request *copy = request_copy(read);
    check_same_json(TAKE(stored), request_to_json(copy));
}

static void check_placed(const struct request *request, const struct node *node)
{
    AUTO_POOL struct pool *pool = pool_new();
    pool_add_node(pool, node);
    AUTO_GRANT struct grant grant = {0};
    AUTO_TEXT struct text reason = {0};
    bool placed = place(pool, NULL, request, &grant);
    CHECK(placed == place_could_ever(pool, request, &reason));
    CHECK(placed ? (int64_t)grant.gpu_count == request_gpus(request) : reason.length > 0);
    const struct card_needs *cards = &request->groups->cards;
    for (size_t i = 0; i < grant.gpu_count; i++) {
        const struct mig_slice *slice = NULL;
        const struct gpu *gpu = node_find(node, grant.gpus[i].uuid, &slice);
        for (size_t j = 0; j < cards->constraint_count; j++)
            CHECK(constraint_holds(cards->constraints[j], node, gpu, slice));
    }
}

static void try_flags(const char *text, const struct node *node)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_FREE struct flag *flags = NULL;
    size_t count = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *name = strsep(&line, " ");
        *ARRAY_PUSH(flags, count) = (struct flag){name, line};
    }
    AUTO_REQUEST struct request *request = request_new();
    struct error err = {0};
    if (!count || !accepted(request_apply_flags(request, flags, count, &err) == 0, &err))
        return;
    check_described(request);
    check_stored(request);
    check_placed(request, node);
}

static void try_masks(const char *text, const struct node *node)
{
    AUTO_STRINGS struct strings uuids = {0};
    mask_read_cuda(node, NULL, text, &uuids);
    mask_read_container(node, text, &uuids);
    size_t nvidia_count = uuids.count;
    rocm_mask_read(node, NULL, text, NULL, &uuids);
    rocm_mask_read(node, NULL, "1,0", text, &uuids);
    for (size_t i = 0; i < uuids.count; i++) {
        const struct gpu *gpu = node_find(node, uuids.items[i], NULL);
        CHECK(gpu && gpu->vendor == (i < nvidia_count ? VENDOR_NVIDIA : VENDOR_AMD));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct node *node;
    node = node ? node : node_make();
    AUTO_FREE char *text = fuzz_string(bytes, length);
    try_flags(text, node);
    try_masks(text, node);
    return 0;
}
