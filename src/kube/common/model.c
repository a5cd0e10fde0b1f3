#include "kube/common/model.h"

#include "base/text.h"
#include "place/place.h"

/* Ask the placement engine, so that the matching rule is written only once. */
bool kube_model_among(const char *name, const struct strings *models)
{
    if (!models->count)
        return false;
    struct gpu gpu;
    gpu_init(&gpu);
    STRING_COPY(gpu.uuid, "GPU-0");
    STRING_COPY(gpu.name, name);
    struct node node = {.cpu_milli = UNKNOWN, .ram_mib = UNKNOWN, .gpus = &gpu, .gpu_count = 1};
    AUTO_POOL struct pool *pool = pool_new();
    pool_add_node(pool, &node);
    AUTO_REQUEST struct request *request = request_new();
    strings_add_all(&request->groups->cards.models, models);
    return place_fits(pool, request);
}
