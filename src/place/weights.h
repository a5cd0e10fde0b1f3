/* weights.h - every parameter of `auto`. There is one set, for all pools and workloads.
 *
 * Values and prices are in cards. docs/placement.md says how the terms fit together, and
 * bench/placement measures a change. */
#pragma once

/* What a gap will come to. */

/* The chance that no further share comes, against that of all shares. It discounts a gap that only
 * rare sizes fit. */
#define WEIGHT_NO_MORE_SHARES 0.002

/* A share that would waste this part of the card is half as likely to be put there. Under
 * churn no waste lasts, and every share that fits is as likely. */
#define WEIGHT_TOLERATED_WASTE 0.05

/* How much a size's chance falls as more gaps wait for it. */
#define WEIGHT_RIVALRY 80

/* Jobs end, so even a full pool has demand to come: this part of its size. */
#define WEIGHT_TURNOVER 0.25

/* The part of a gap's fill that is its size squared, whatever the mix. Where the mix says nothing,
 * this makes the tightest fit the best. */
#define WEIGHT_TIGHT_FIT 0.03

/* Once jobs come and go, a gap changes before it is filled. Then this part of its fill is its size
 * times the chance that the very next request fits it. */
#define WEIGHT_CHURN_NEXT 0.35

/* Whether a host has the CPUs and RAM to fill its gaps. */

/* The part of the mean need that is enough, since frugal tasks can be steered there. */
#define WEIGHT_ENOUGH 0.95

/* The same under churn, when a shortage passes. */
#define WEIGHT_CHURN_ENOUGH 0.7

/* The need's variance, as a part of the need times one card's. */
#define WEIGHT_DOUBT 0.05

/* The chance that no further task comes for a remainder, against the demand. */
#define WEIGHT_NO_MORE_TASKS 0.012

/* A shortage of RAM against one of CPUs. They tend to come together, and would count twice. */
#define WEIGHT_RAM 0.6

/* What other requests will miss. */

/* The prices of a card that a niche needs and of one in room for a gang, at a scarcity of 1. */
#define WEIGHT_NICHE 0.9
#define WEIGHT_GANG 0.05

/* So many gangs of the widest host's size are taken to have come before the first request. */
#define WEIGHT_ASSUMED_GANGS 1.5

/* Added to a supply's part of the pool, which keeps the scarcity of the last few cards finite. */
#define WEIGHT_SUPPLY_FLOOR 0.02

/* Times the square of a host's idle cards: of two hosts that are otherwise alike, it fills the
 * fuller. */
#define WEIGHT_IDLE_TOGETHER 0.0003

/* For each NVLink cut between a card that is taken and one that stays idle. */
#define WEIGHT_NVLINK 0.002
