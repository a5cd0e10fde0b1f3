#include "base/alloc.h"
#include "place/place.h"

struct mix {
    uint64_t seen;
};

struct mix *mix_new(void)
{
    return xcalloc(1, sizeof(struct mix));
}

void mix_free(struct mix *mix)
{
    free(mix);
}

void mix_observe(struct mix *mix, const struct request *request)
{
    mix->seen += request->group_count;
}
