/* weights.h - the parameters of `auto`, the same for all pools and workloads. Values and prices are
 * in cards. docs/placement.md explains the terms, and bench/placement measures a change. */
#pragma once

/* How much of a gap will be used. */

/* The relative chance that no more shares come. It discounts a gap that only rare sizes fit. */
#define WEIGHT_NO_MORE_SHARES 0.002

/* A share that would waste this fraction of the card is half as likely to be put there. Under churn
 * no waste lasts, and every share that fits is equally likely. */
#define WEIGHT_TOLERATED_WASTE 0.05

/* How much a size's chance falls as more gaps wait for it. */
#define WEIGHT_RIVALRY 80

/* Jobs end, so even a full pool has future demand: this fraction of its size. */
#define WEIGHT_TURNOVER 0.25

/* The weight of a gap's size squared in its fill. With no history, it favours the tightest fit. */
#define WEIGHT_TIGHT_FIT 0.03

/* Under churn a gap changes before it is filled. This fraction of its fill is then its size times
 * the chance that the very next request fits. */
#define WEIGHT_CHURN_NEXT 0.35

/* Whether a host has the CPUs and RAM to fill its gaps. */

/* The fraction of the mean need that is enough, since small tasks can be steered to the host. */
#define WEIGHT_ENOUGH 0.95

/* The same under churn, when shortages are temporary. */
#define WEIGHT_CHURN_ENOUGH 0.7

/* The need's variance, as a fraction of the need times one card's need. */
#define WEIGHT_DOUBT 0.05

/* The chance that no further task comes to use a remainder, relative to the demand. */
#define WEIGHT_NO_MORE_TASKS 0.012

/* The weight of a RAM shortage relative to a CPU shortage. The two tend to come together. */
#define WEIGHT_RAM 0.6

/* The cost to other requests. */

/* The price, at a scarcity of 1, of a card that a niche needs or that a gang could use. */
#define WEIGHT_NICHE 0.9
#define WEIGHT_GANG 0.05

/* So many gangs of the widest host's size are taken to have come before the first request. */
#define WEIGHT_ASSUMED_GANGS 1.5

/* Added to a supply's fraction of the pool, so that the last few cards' scarcity stays finite. */
#define WEIGHT_SUPPLY_FLOOR 0.02

/* Multiplies the square of a host's idle cards, to prefer the fuller of two similar hosts. */
#define WEIGHT_IDLE_TOGETHER 0.0003

/* For each NVLink cut between a card that is taken and one that stays idle. */
#define WEIGHT_NVLINK 0.002
