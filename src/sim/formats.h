/* formats.h - the readers of the two formats, and the steps that they share. */
#pragma once
#include "sim/machine.h"

/* Each reads the document that `text` starts with, on line `first_line` of its file. */
MUST_USE int machine_read_json(struct machine *machine, const char *text, size_t first_line,
                               struct error *err);
MUST_USE int machine_read_xml(struct machine *machine, const char *text, size_t first_line,
                              struct error *err);

/* Each adds an item of which nothing is known, or fails at the limit. Earlier items may move. */
struct sim_card *machine_add_card(struct machine *machine, struct error *err);
struct sim_slice *card_add_slice(struct sim_card *card, struct error *err);
struct sim_process *card_add_process(struct sim_card *card, struct error *err);

/* Links the card to NVSwitch, with as many lanes as its generation has. */
void card_join_switch(struct sim_card *card);

/* Works out what the file left open: slices' ids and UUIDs, and the memory in use. */
MUST_USE int card_complete(struct sim_card *card, struct error *err);

/* "8.6" as 8060, or UNKNOWN. */
int64_t version_parse(const char *text);

/* An enum nvml_compute_mode by gpulot's name for it, in any case, or UNKNOWN. */
int64_t mode_parse(const char *text);

/* nvidia-smi's C, G, M and C+G, or compute, graphics and mps joined by '+'. 0 if it is neither. */
unsigned contexts_parse(const char *text);
