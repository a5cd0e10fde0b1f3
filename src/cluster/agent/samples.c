#include "cluster/agent/samples.h"

#include "base/clock.h"
#include "node/sample.h"
#include "node/sampler.h"

void samples_take_watch(struct agent *a)
{
    a->watch.until_ms = clock_steady_ms() + WATCH_LASTS_MS;
    json_decref(TAKE(a->watch.sample));
    samples_tick(a);
}

void samples_tick(struct agent *a)
{
    int64_t now_ms = clock_steady_ms();
    int64_t period_ms = a->node->config->monitoring.sample_every_s * 1000;
    if (now_ms >= a->watch.until_ms || !sampler_refresh(a->node, period_ms) ||
        (a->watch.sample && now_ms - a->watch.sent_ms < period_ms))
        return;
    AUTO_JSON json_t *sample = sample_to_json(a->node);
    if (json_equal(sample, a->watch.sample))
        return;
    agent_send(a, TO_CONTROLLER, (struct cluster_msg){MSG_SAMPLE, .payload.body = sample});
    SWAP(a->watch.sample, sample);
    a->watch.sent_ms = now_ms;
}
