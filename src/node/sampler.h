/* sampler.h - reads the cards' meters now and then, and keeps each running job's usage.
 *
 * Meters make a scan dearer, so only the tick, `top` and the web page ask for them, and only while
 * a job holds a card or somebody is listening. */
#pragma once
#include "node/occupancy.h"

struct sampler *sampler_new(void);
void sampler_free(struct sampler *sampler);

/* Whether the last sample is at most this old. If it is not, another is asked for. */
bool sampler_refresh(struct local_node *n, int64_t max_age_ms);

void sampler_tick(struct local_node *n);

/* Takes the sample once its scan has come. Call before the next scan is begun. */
void sampler_step(struct local_node *n);

/* Lets a scan that was made for some other end raise the jobs' peaks. */
void sampler_raise_peaks(struct local_node *n, const struct occupancy *occupancy);

/* Stores every job's usage. Otherwise that is done at each new peak, and twice a minute. */
void sampler_save(struct local_node *n);

/* As of the last sample. */
struct meters sampler_meters(const struct sampler *sampler, const struct gpu *gpu);
