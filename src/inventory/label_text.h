/* label_text.h - free text made fit for a Kubernetes label. */
#pragma once

#define LABEL_MAX_LENGTH 63

/* At most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end; or empty. */
struct label_text {
    char text[LABEL_MAX_LENGTH + 1];
};

/* `words` cleaned as gpu-feature-discovery cleans them, then `suffix` as it is. The suffix must
 * itself be fit to end a label, and at most 48 bytes. Words that are too long to leave room for it
 * are cut, and end in a hash of the whole, so that different ones stay different. */
struct label_text label_text_make(const char *words, const char *suffix);
