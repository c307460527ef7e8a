// What the page script's files share. `src/page/` holds the carrier's side of the same shapes.

type Lists<Key extends string> = Record<Key, string[]>;

/** `selectors.toml`, which explains each key. */
export interface Selectors {
  page: { model_attribute: string } & Lists<
    | "inactive"
    | "conversation_attributes"
    | "provisional_words"
    | "model"
    | "plain_words"
    | "deliberate_words"
    | "mode_switch"
    | "mode_group"
    | "mode_choice"
    | "chat_words"
    | "work_words"
    | "work_reply"
  >;
  shell: { key_attribute: string } & Lists<
    | "exchange"
    | "user"
    | "user_text"
    | "reply"
    | "prose"
    | "activity"
    | "log"
    | "id_attributes"
    | "complete"
    | "running"
    | "busy"
    | "actions"
    | "copy"
    | "copy_labels"
    | "never_click"
    | "scroller"
  >;
  classic: Lists<"turn" | "unmounted" | "user" | "reply" | "prose" | "id_attributes" | "busy" | "copy">;
  message: { source_attribute: string; preview_attribute: string } & Lists<
    | "user_text"
    | "folded"
    | "file"
    | "decoration"
    | "activity_header"
    | "code_block"
    | "preview"
    | "picture"
    | "embedded"
    | "code"
    | "code_line"
    | "inline_code"
    | "bold"
    | "maths"
    | "display_maths"
    | "tex"
    | "citation"
    | "report"
  >;
  composer: { literal_attribute: string } & Lists<
    | "shell_editor"
    | "shell_send"
    | "classic_editor"
    | "classic_send"
    | "other_editor"
    | "stop"
    | "stop_labels"
    | "slot"
    | "voice"
    | "attachment"
  >;
  upload: Lists<"input" | "tile" | "running" | "failed" | "finished" | "remove">;
  notice: Lists<
    | "elsewhere"
    | "login"
    | "challenge"
    | "challenge_title_words"
    | "rate_limit"
    | "rate_limit_words"
    | "length_limit_words"
    | "choice"
    | "consent"
    | "dialog"
    | "alert"
    | "retry"
    | "error_words"
    | "passing_error_words"
    | "stopped_words"
    | "harmless"
    | "harmless_words"
  >;
}

export type Layout = "shell" | "classic";

/** The conversation that a call is about. */
export interface Place {
  origin: string;
  conversation: string;
}

/** A message in the DOM. */
export interface Part {
  /** The page's own, or else one made from its place in the exchange. */
  id: string;
  kind: "user" | "answer" | "commentary";
  provisional: boolean;
  element: Element;
  /** The elements that hold its text. */
  bodies: Element[];
  copy?: Element | undefined;
  /** It is a block that stands outside the reply's messages, such as an image. */
  embedded?: boolean;
}

/** A user's message and all that followed from it. */
export interface Exchange {
  /** The id of its first message. */
  id: string;
  containers: Element[];
  parts: Part[];
  /** The rows of buttons under its messages. */
  bars: Element[];
  /** It shows the terminal state, or its reply's action bar. */
  finished: boolean;
  /** It shows a sign of work going on. */
  busy: boolean;
  /** It shows tool activity. */
  worked: boolean;
  /** Unmounted turns lie just before it. */
  afterGap: boolean;
}

/** The rendered conversation. */
export interface Thread {
  layout: Layout | null;
  exchanges: Exchange[];
  /** There is certainly nothing before the first exchange. */
  showsStart: boolean;
  /** There are signs of unmounted turns after the last. */
  hidesEnd: boolean;
}

export interface Composer {
  layout: Layout;
  editor: HTMLElement;
  form: Element;
}

export type Notice = "login" | "challenge" | "rate_limit" | "length_limit" | "choice" | "consent" | "dialog";

/** Where a text must land: after a message of an idle conversation, or in a running turn. */
export type Placement = { after: string } | { steer: string };

export type Generation = "continued" | "restarted";
