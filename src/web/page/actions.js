// What the views' buttons do. A button says so in its data attributes.
import { ApiError, request, unanswered } from "./api.js";
import { fixture } from "./dom.js";
import { sentence } from "./format.js";

const NOTICE_MS = 8000;

/** @type {Record<string, {done: string, verb?: string, consequence?: string}>} */
const ACTIONS = {
  cancel: { done: "is cancelled", verb: "Cancel", consequence: "What is running gets TERM, and KILL after its grace period. What is waiting leaves the queue." },
  hold: { done: "is held" },
  release: { done: "is released" },
  requeue: { done: "is queued again", verb: "Requeue", consequence: "It is stopped, and waits for cards again under the same id." },
  "requeue?failed": { done: "has its failed members queued again" },
};

const notice = fixture("#notice", HTMLElement);
const dialog = fixture("#confirm", HTMLDialogElement);
let noticeTimer = 0;

/**
 * @param {string} text
 * @param {boolean} isFailure
 */
function tell(text, isFailure) {
  notice.textContent = text;
  notice.dataset.state = isFailure ? "failed" : "done";
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), isFailure ? 2 * NOTICE_MS : NOTICE_MS);
}

/**
 * @param {string} action
 * @param {string} id
 */
async function act(action, id) {
  const response = await request(`jobs/${id}/${action}`, { method: "POST" });
  /** @type {{notices: string[]}} */
  const { notices } = await response.json().catch(unanswered);
  tell([`Job ${id} ${ACTIONS[action]?.done}`, ...notices.map(sentence)].join(". ") + ".", false);
}

/**
 * Opens the dialog, whose own button then has the action.
 * @param {string} action
 * @param {string} id
 */
function ask(action, id) {
  const deed = `${ACTIONS[action]?.verb} job ${id}`, agree = fixture("#agree", HTMLElement);
  fixture("#question", HTMLElement).textContent = `${deed}?`;
  fixture("#consequence", HTMLElement).textContent = ACTIONS[action]?.consequence ?? "";
  agree.textContent = deed;
  Object.assign(agree.dataset, { action, id });
  dialog.showModal();
}

/**
 * A plain link could not carry the token.
 * @param {string} path
 * @param {string} file
 */
async function download(path, file) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob().catch(unanswered));
  link.download = file;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), NOTICE_MS);
}

/** @param {() => void} onChange called after each action */
export function listenToButtons(onChange) {
  document.addEventListener("click", async ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    const { action, id, asks, download: path, file } = target.dataset;
    if (dialog.contains(target)) dialog.close();
    try {
      if (path && file) await download(path, file);
      else if (action && id && asks) ask(action, id);
      else if (action && id) await act(action, id).finally(onChange);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      tell(sentence(error.message), true);
    }
  });
}
