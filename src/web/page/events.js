// Follows the server's events. EventSource is not used, since it cannot send the token in a header.
import { ApiError, request } from "./api.js";

/** @import { DaemonEvent } from "./types.js" */

// The server sends something every 2 s, or says within 12 s that the daemon does not answer.
const SILENCE_MS = 20000;
const RETRY_MS = 1000;

/**
 * Reads one connection to its end.
 * @param {AbortController} connection
 * @param {(event: DaemonEvent) => void} onEvent
 */
async function read(connection, onEvent) {
  let watchdog = setTimeout(() => connection.abort(), SILENCE_MS);
  try {
    const response = await request("events", { signal: connection.signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    for (let piece; (piece = await reader?.read()) && !piece.done; ) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => connection.abort(), SILENCE_MS);
      const lines = (partial + piece.value).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data: ")) onEvent(JSON.parse(line.slice("data: ".length)));
      }
    }
  } finally {
    clearTimeout(watchdog);
  }
}

/**
 * Keeps a connection while the page is visible. A browser allows only six to one server, so tabs
 * in the background must do without. Nothing is resumed: after a gap the page reads all again.
 * @param {(event: DaemonEvent) => void} onEvent
 * @param {(error: ApiError | null) => void} onGap with null if the page was only hidden
 */
export async function followEvents(onEvent, onGap) {
  let connection = new AbortController();
  let wake = () => {};
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) connection.abort();
    wake();
  });
  for (;;) {
    if (!document.hidden) {
      connection = new AbortController();
      const failure = await read(connection, onEvent).catch((error) => error);
      const error = failure instanceof ApiError ? failure : new ApiError(0, "'gpulot web' does not answer");
      onGap(document.hidden ? null : error);
    }
    await new Promise((resolve) => {
      wake = () => resolve(null);
      if (!document.hidden) setTimeout(wake, RETRY_MS);
    });
  }
}
