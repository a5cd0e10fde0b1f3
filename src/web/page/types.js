// The shapes that the modules share. Those of the API list only the keys that the page reads;
// openapi.json has them all.

/**
 * @typedef {object} Server
 * @property {string} host
 * @property {boolean} public
 * @property {string | null} user
 */

/**
 * What the address names: `#/jobs/12?from=12.500`.
 * @typedef {object} Route
 * @property {string} path
 * @property {URLSearchParams} query
 * @property {Server} server
 */

/**
 * One drawing of a view.
 * @typedef {object} Frame
 * @property {string} title
 * @property {import("./dom.js").Child[]} content
 * @property {number} [refreshMs] when to draw it again if no event comes
 * @property {(event: DaemonEvent) => boolean} [changedBy] by default every event changes it
 */

/** @typedef {{event: string, id?: string, connected?: boolean, reason?: string | null}} DaemonEvent */

/**
 * @typedef {object} Holder
 * @property {string} id
 * @property {string} name
 * @property {string} user
 * @property {string} uuid
 * @property {number | null} share_mib
 * @property {number | null} memory_mib
 * @property {string} started_at
 * @property {string | null} deadline
 */

/**
 * @typedef {object} Card
 * @property {string | null} uuid
 * @property {number | null} index
 * @property {string | null} name
 * @property {string} use
 * @property {string} health
 * @property {string | null} health_reason
 * @property {number | null} memory_mib
 * @property {number | null} memory_used_mib
 * @property {number | null} load_percent
 * @property {number | null} temperature_c
 * @property {number | null} power_w
 * @property {number} mig_slices
 * @property {Holder[]} jobs
 * @property {string[]} drift
 * @property {string | null} outsiders
 * @property {string | null} withheld
 * @property {string | null} reserved_for
 * @property {string | null} reservation
 */

/** @typedef {{host: string, state: string, reason: string | null, simulated: boolean, gpus: Card[]}} Host */
/** @typedef {{host: string, state: string, gpus: number, gpus_held: number, gpus_free: number, attention_count: number}} HostCounts */
/** @typedef {{first_host: number, hosts_per_page: number, host_count: number}} HostPage */
/** @typedef {{kind: string, host: string, index: number | null, job: string | null, message: string | null}} Attention */

/**
 * A job, or an array if it has `members`.
 * @typedef {object} Row
 * @property {string} id
 * @property {string} name
 * @property {string} user
 * @property {string | null} project
 * @property {string} state
 * @property {Record<string, number> | null} [members]
 * @property {number | null} gpu_count
 * @property {string[]} hosts
 * @property {string | null} request
 * @property {string | null} reason
 * @property {string} submitted_at
 * @property {string | null} started_at
 * @property {string | null} deadline
 * @property {string | null} expected_start
 * @property {string | null} expected_end
 */

/** @typedef {{first: number, jobs: Row[], more: boolean}} Rows */
/** @typedef {{id: string, name: string, user: string, state: string, reason: string | null, time: string}} End */

/**
 * @typedef {object} OverviewKeys
 * @property {number} running
 * @property {number} waiting
 * @property {HostCounts[]} hosts
 * @property {Host[]} nodes
 * @property {Attention[]} attention
 * @property {number} attention_count
 * @property {Rows} active
 * @property {Rows} queue
 * @property {End[]} ends
 * @typedef {OverviewKeys & HostPage} Overview
 */

/** @typedef {{host: string, uuid: string, index: number | null, share_mib: number | null, peak_memory_mib?: number | null}} GrantedCard */
/** @typedef {{attempt: number, state: string, reason: string | null, started_at: string | null, ended_at: string | null, gpus: GrantedCard[]}} Attempt */

/**
 * @typedef {object} JobKeys
 * @property {number} priority
 * @property {boolean} foreground
 * @property {number | null} exit_code
 * @property {string | null} ended_at
 * @property {string | null} member_reason
 * @property {GrantedCard[]} gpus
 * @property {Attempt[]} attempts
 * @property {{id: string, kind: string}[]} after
 * @property {Record<string, string> | null} parameters
 * @property {string[] | null} command
 * @property {string | null} directory
 * @property {string | null} line
 * @typedef {Row & JobKeys} Job
 */

/**
 * @typedef {object} Why
 * @property {string | null} reason
 * @property {number | null} jobs_ahead
 * @property {string | null} expected_start
 * @property {string | null} earliest_start
 * @property {string | null} advice
 * @property {string | null} advice_command
 * @property {{host: string, label: string, fits: boolean, reason: string}[]} cards
 */

/** @typedef {{id: string, name: string, user: string, state: string, start: string, end: string | null, gpus: string[]}} Span */

/**
 * @typedef {object} TimelineKeys
 * @property {string} time
 * @property {string} since
 * @property {boolean} complete
 * @property {{host: string, gpus: {uuid: string | null, index: number | null}[]}[]} nodes
 * @property {Span[]} spans
 * @typedef {TimelineKeys & HostPage} Timeline
 */

/** @typedef {{id: string, users: string[], begin: string, end: string, gpus: GrantedCard[], hosts: string[], maintenance: boolean}} Reservation */
/** @typedef {{user?: string, project?: string | null, jobs: number, held_gpu_hours: number, busy_gpu_hours: number | null, busy_percent: number | null}} UsageRow */

export {};
