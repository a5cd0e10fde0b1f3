// Requests to the server, and the token that they carry.

const TOKEN_KEY = "gpulot token";
// The Date header is only good to a second, and takes a moment to arrive.
const SKEW_LEAST_MS = 5000;

/** @type {string | null} */
let unstoredToken = null;
let skewMs = 0;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Moves the token out of the address. It goes to local storage, which belongs to this port alone;
 * a cookie would also be sent to other users' servers on the same host.
 */
export function adoptToken() {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (token === null) return;
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
  try {
    localStorage.setItem(TOKEN_KEY, token);
  } catch {
    unstoredToken = token;
  }
}

function currentToken() {
  try {
    return unstoredToken ?? localStorage.getItem(TOKEN_KEY);
  } catch {
    return null;
  }
}

/** The time by the server's clock, in milliseconds. */
export function now() {
  return Date.now() + skewMs;
}

/**
 * "?a=1", or "" if every value is null.
 * @param {Record<string, string | number | null>} parameters
 */
export function queryOf(parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== null) query.set(name, String(value));
  }
  return String(query) && `?${query}`;
}

/**
 * Throws an ApiError unless the server answers with success.
 * @param {string} path under api/v1/
 * @param {{method?: string, headers?: Record<string, string>, signal?: AbortSignal}} options
 */
export async function request(path, options = {}) {
  const token = currentToken();
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/v1/${path}`, { ...options, headers }).catch(unanswered);
  const skew = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  skewMs = Math.abs(skew) > SKEW_LEAST_MS ? skew : 0;
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  throw new ApiError(response.status, failure?.error ?? `the server answered ${response.status}`);
}

/** @returns {never} */
export function unanswered() {
  throw new ApiError(0, "'gpulot web' does not answer");
}

/**
 * @param {string} path
 * @param {Record<string, string | number | null>} parameters
 * @returns {Promise<any>}
 */
export async function get(path, parameters = {}) {
  const response = await request(path + queryOf(parameters));
  return response.json().catch(unanswered);
}
