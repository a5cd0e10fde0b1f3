/* A machine file, or saved `nvidia-smi -q -x` output. What is read must be a machine that the
 * simulator can serve without further checks. */
#include "fuzz.h"
#include "sim/machine.h"

static size_t lanes_to(const struct sim_card *card, int peer)
{
    size_t count = 0;
    for (size_t i = 0; i < card->lane_count; i++)
        count += card->lanes[i] == peer;
    return count;
}

static void check_links(const struct machine *machine, int index)
{
    const struct sim_card *card = &machine->cards[index];
    CHECK(card->lane_count <= NVML_MOST_LINKS);
    for (size_t i = 0; i < card->lane_count; i++) {
        int peer = card->lanes[i];
        if (peer == LANE_TO_SWITCH)
            continue;
        CHECK(peer >= 0 && (size_t)peer < machine->card_count && peer != index);
        CHECK(lanes_to(card, peer) == lanes_to(&machine->cards[peer], index));
    }
}

static void check_slices(const struct sim_card *card)
{
    CHECK(card->slice_count <= CARD_MAX_SLICES);
    CHECK(card->mig == SIM_MIG_ON);
    for (const struct sim_slice *slice = card->slices; slice != card->slices + card->slice_count;
         slice++) {
        CHECK(*slice->uuid && !strpbrk(slice->uuid, ", "));
        CHECK(slice->index >= 0 && slice->index < CARD_MAX_SLICES);
        CHECK(slice->gpu_instance >= 0 && slice->compute_instance >= 0);
        for (const struct sim_slice *other = card->slices; other < slice; other++)
            CHECK(!string_equal(other->uuid, slice->uuid) && other->index != slice->index);
    }
}

static void check_card(const struct sim_card *card)
{
    /* A mask is UUIDs split by commas. */
    CHECK((*card->uuid || card->fault) && !strpbrk(card->uuid, ", "));
    CHECK(card->memory_mib >= UNKNOWN && card->memory_mib <= SIZE_MAX_MIB);
    CHECK(card->memory_used_mib >= 0 && card->xid_count <= CARD_MAX_XIDS);
    CHECK(card->process_count <= CARD_MAX_PROCESSES);
    for (size_t i = 0; i < card->process_count; i++)
        CHECK(card->processes[i].pid >= 0 && card->processes[i].contexts);
    if (card->slice_count)
        check_slices(card);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_TEXT struct text contents = {0};
    text_add_bytes(&contents, bytes, length);
    struct error err = {0};
    struct machine *machine = machine_parse(&contents, &err);
    if (!accepted(machine, &err))
        return 0;
    CHECK(machine->card_count <= MACHINE_MAX_CARDS);
    for (int i = 0; (size_t)i < machine->card_count; i++) {
        check_card(&machine->cards[i]);
        check_links(machine, i);
    }
    machine_free(machine);
    return 0;
}
