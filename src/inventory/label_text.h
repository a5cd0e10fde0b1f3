/* label_text.h - turns free text into a valid Kubernetes label. */
#pragma once

#define LABEL_MAX_LENGTH 63

/* At most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end; or empty. */
struct label_text {
    char text[LABEL_MAX_LENGTH + 1];
};

/* `words` cleaned as gpu-feature-discovery cleans them, then `suffix` unchanged. The suffix must be
 * a valid end of a label, of at most 48 bytes. If both do not fit, `words` is cut and ends in a
 * hash of its full text, so that different inputs stay different. */
struct label_text label_text_make(const char *words, const char *suffix);
