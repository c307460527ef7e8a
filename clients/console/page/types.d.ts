// The JSON that the console's server sends, as far as the page reads it.

interface Message {
  localId: string;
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
  basket: { excerpts: Excerpt[]; memory: Memory[]; order: string[] };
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
}

interface Summary {
  exchange_id: string;
  caller: string;
  binding: string;
  kind: string;
  state: string;
  reason: string;
  steer_reason: string | null;
  create_time: string;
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

interface Exchange extends Summary {
  delivery: string;
  detail: string;
  remedy: string;
  missing_proof: string[];
  notes: string[];
  revision: number;
  finish_time: string | null;
  waiting: Waiting | null;
  blocked_by: string;
  pruned: boolean;
  target_identity: string;
  request_sha256: string;
  remote_assistant_text: string | null;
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

interface Detail {
  exchange: Exchange;
  steers: Summary[];
  request: string | null;
  receipt: string | null;
  /** Why the receipt does not verify, or why the files cannot be had. */
  fault: string | null;
}
