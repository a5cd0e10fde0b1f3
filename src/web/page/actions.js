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
 * @param {string} deed such as "Cancel job 12"
 * @param {string} consequence
 * @returns {Promise<boolean>}
 */
function confirmed(deed, consequence) {
  fixture("#question", HTMLElement).textContent = `${deed}?`;
  fixture("#consequence", HTMLElement).textContent = consequence;
  fixture("#agree", HTMLElement).textContent = deed;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "agreed"), { once: true });
  });
}

/**
 * @param {string} action
 * @param {string} id
 * @param {boolean} asks first
 */
async function act(action, id, asks) {
  const words = ACTIONS[action];
  if (!words || (asks && !(await confirmed(`${words.verb} job ${id}`, words.consequence ?? "")))) return;
  const response = await request(`jobs/${id}/${action}`, { method: "POST" });
  /** @type {{notices: string[]}} */
  const { notices } = await response.json().catch(unanswered);
  tell([`Job ${id} ${words.done}`, ...notices.map(sentence)].join(". ") + ".", false);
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

/**
 * @param {HTMLElement} area whose buttons are to work
 * @param {() => void} onChange called after each action
 */
export function listenToButtons(area, onChange) {
  fixture("#agree", HTMLElement).addEventListener("click", () => dialog.close("agreed"));
  fixture("#refuse", HTMLElement).addEventListener("click", () => dialog.close());
  area.addEventListener("click", async ({ target }) => {
    const data = target instanceof HTMLButtonElement ? target.dataset : {};
    try {
      if (data.download && data.file) await download(data.download, data.file);
      if (data.action && data.id) await act(data.action, data.id, data.asks === "true");
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      tell(sentence(error.message), true);
    }
    if (data.action) onChange();
  });
}
