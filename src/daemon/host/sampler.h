/* sampler.h - reads the cards' meters now and then, and keeps each running job's footprint.
 *
 * Meters make a reading dearer, so only the tick and `top` ask for them, and only while a job holds
 * a card or somebody is listening. */
#pragma once
#include "daemon/host/occupancy.h"

struct sampler *sampler_new(void);
void sampler_free(struct sampler *sampler);

/* Whether the last sample is at most this old. If it is not, another is asked for. */
bool sampler_refresh(struct daemon *d, int64_t max_age_ms);

void sampler_tick(struct daemon *d);

/* Takes the sample once its reading has come. Call before the next reading is begun. */
void sampler_step(struct daemon *d);

/* Lets a reading that was made for some other end raise the jobs' peaks. */
void sampler_glance(struct daemon *d, const struct occupancy *occupancy);

/* Stores every footprint. Otherwise that is done at each new peak, and twice a minute. */
void sampler_save(struct daemon *d);

/* As of the last sample. */
struct meters sampler_meters(const struct sampler *sampler, const struct gpu *gpu);
