/* needs.h - what a scan reads beyond each card's identity, memory, mode and health. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Listing a card's processes takes milliseconds, for which it holds the driver's lock and stalls
 * the programs on every card. So a list is kept for as long as nothing suggests a change. */
enum process_need {
    PROCESSES_NONE,
    PROCESSES_ROUTINE, /* nobody waits for this scan, so a list may be a few seconds old */
    PROCESSES_CURRENT, /* a card is listed again if its memory in use has changed */
};

struct scan_needs {
    bool meters;
    enum process_need processes;
    uint64_t relisted; /* bit N: list the card with index N, whatever its memory says */
};
