// What the server sends. Each field is described in tests/src/replica.

export interface Page {
  layout: "shell" | "shell_without_state" | "classic" | "classic_articles" | "unknown";
  composer: "matching" | "shell" | "classic" | "lexical" | "absent";
  language: "english" | "japanese" | "finnish";
  new_icons: boolean;
  work_mode: boolean;
  model: string;
  bubble: "plain" | "truncated" | "markdown";
  action_bar: boolean;
  mounted_turns: number | null;
  scrolled_up: boolean;
  paints_on_frames: boolean;
  shows_pending: boolean;
  confirms_late: boolean;
  remounts: boolean;
  hydrated: boolean;
  marks_pastes: boolean;
  hardens_spaces: boolean;
  max_characters: number | null;
  enable_delay_ms: number;
  clear_delay_ms: number;
  ignores_clicks: boolean;
  upload: "finishes" | "running" | "unmarked" | "processing" | "fails" | "vanishes" | "refused" | "unknown_tile";
  keeps_files: boolean;
  steering: "not_offered" | "accepted" | "queued" | "interrupting" | "rejected";
}

export interface Item {
  id: string;
  kind: "user" | "answer" | "commentary" | "activity" | "image" | "report" | "canvas" | "label";
  text: string;
}

export interface SentFile {
  id: string;
  name: string;
  media_type: string;
}

export interface Turn {
  id: string;
  items: Item[];
  look: "busy" | "early_bar" | "silent" | "finished";
  error: string | null;
  versions: number;
  /** Set by the page on a message that the server has not taken yet. */
  pending?: boolean;
}

export interface Conversation {
  id: string;
  page: Page;
  turns: Turn[];
  files: Record<string, SentFile[]>;
  queued: Item[];
  notice:
    | "login_wall"
    | "expired_session"
    | "challenge"
    | "consent"
    | "unknown_dialog"
    | "rate_limit"
    | "unmarked_rate_limit"
    | "length_limit"
    | "choice"
    | "steer_rejected"
    | null;
  watches_insert: boolean;
}

export type Push =
  | { state: Conversation }
  | { ping: number }
  | { navigate: string }
  | { type: string }
  | { attach: string }
  | { pick: string }
  | { answered: string }
  | { inserted: null };

export type Control = "send" | "stop" | "retry" | "consent" | "copy" | "remove" | "other";

/** What every part of the page draws from. */
export interface View extends Conversation {
  /** The id as the page's attributes spell it. */
  domId: string;
  /** Reports a click to the server's log. */
  clicked(control: Control): void;
}
