// The JSON that the console's server sends, as far as the page reads it.

interface Message {
  localId: string;
  messageId: string | null;
  threadId: string | null;
  sourceUri: string | null;
  role: string;
  text: string;
  timestamp: string | null;
}

interface Excerpt {
  id: string;
  selectionOrder: number;
  sourceLocalId: string;
  sourceThreadId: string | null;
  sourceUri: string | null;
  role: string;
  exactText: string;
  sourceLength: number;
  range: { start: number; end: number };
}

interface Memory {
  id: string;
  kind: string;
  text: string;
  sourceExcerptIds: string[];
  status: "quoted" | "user-confirmed" | "model-proposed";
  included: boolean;
}

interface Draft {
  id: string;
  revision: string;
  branched: boolean;
  catalog: string | null;
  history: string | null;
  basket: {
    pack_id: string;
    created_at: string;
    counter: number;
    excerpts: Excerpt[];
    memory: Memory[];
    order: string[];
    sources?: Record<string, string>;
  };
  question: string;
  preview: { prompt: string; size: { bytes: number; tokens: number }; secrets: string[] } | null;
}

interface DraftSummary {
  id: string;
  label: string;
  quotes: number;
  saved_at: string;
}

interface CatalogEntry {
  history: string;
  label: string;
  messages: number;
  time?: string;
}

interface Imported {
  catalog: string;
  draft: Draft | null;
  skipped: string[];
  warnings: string[];
}

/** A range of one message, in UTF-16 units. */
interface Passage {
  message: string;
  start: number;
  end: number;
}

interface Binding {
  name: string;
  target: string;
  allow_send: boolean;
  title: string;
  folder: string;
}

interface Failure {
  reason: string;
  detail: string;
  remedy: string;
}

/** A string is text, a list opens an element and has its name and one detail, and null closes it. */
type Steps = (string | [string, string?] | null)[];

interface Rendered {
  text: string;
  steps?: Steps | null;
}

/** A message of a bound conversation. */
interface Turn extends Rendered {
  id: string;
  turn_id: string;
  role: string;
  commentary: boolean;
  synthetic: boolean;
  cut_off: boolean;
}

interface Read {
  activity: string | null;
  messages: Turn[];
  cut_off: boolean;
  reason: string;
  detail: string;
  pending_prompt: string;
  host_warning: string;
}

interface LaneLock {
  held: boolean;
  exchange_id: string;
  caller: string;
  state: string | null;
  waiting: number;
}

interface Schedule {
  state: string;
  caller: string;
  next_due_time: string | null;
  checkpoints: {
    number: number;
    exchange_id: string;
    send_time: string | null;
    report: Turn[];
    report_complete: boolean;
    pruned: boolean;
  }[];
}

/** An exchange as a list has it. */
interface Row extends Failure {
  exchange_id: string;
  caller: string;
  binding: string;
  kind: string;
  state: string;
  delivery: string;
  steer_reason: string | null;
  create_time: string;
  finish_time: string | null;
  blocked_by: string;
  wake_up_of: string;
  remote_user_turn_id: string | null;
  message_ids: string[];
  pruned: boolean;
  preview: { request: string } | null;
}

interface Attempt {
  carrier: string;
  start_time: string | null;
  outcome: string | null;
  reason: string;
  proof: string;
  resend: boolean;
  adopted: boolean;
}

interface Waiting {
  pending_prompt: string;
  observe_time: string | null;
  activity: string | null;
  next_check_time: string | null;
  next_check_reason: string;
  estimate: { expect_time: string; early_time: string; late_time: string; samples: number } | null;
}

interface Exchange extends Row {
  missing_proof: string[];
  notes: string[];
  annotations: Record<string, string>;
  attachments: { name: string; size_bytes: number }[];
  waiting: Waiting | null;
  target_identity: string;
  request_sha256: string;
  remote_assistant_sha256: string | null;
  receipt_path: string | null;
  receipt_sha256: string | null;
  transport_evidence: {
    attempts: Attempt[];
    observations: {
      carrier: string;
      observe_time: string | null;
      outcome: string;
      agent_reported: boolean;
    }[];
    match_grade: string | null;
    steers: { exchange_id: string; caller: string }[];
  } | null;
  cleanup_evidence: {
    carrier: string;
    release_time: string | null;
    released: boolean;
    proof: string;
  }[];
}

interface Related {
  relation: string;
  row: Row;
  /** Of a steer. */
  text?: string | null;
}

interface Verdict {
  fault: string | null;
  files: string[];
  on_disk: boolean;
  time: string;
}

/** What is pushed for each kind of topic. */
interface Topics {
  bindings: Binding[];
  conversation: { read: Read | null; failure: Failure | null };
  lane: { lock: LaneLock; schedule: Schedule | null };
  exchanges: { rows: Row[]; has_more: boolean; is_searching: boolean };
  exchange: { exchange: Exchange; reply: Rendered | null; related: Related[] };
  reply: (Rendered & { is_tool?: boolean })[];
}
