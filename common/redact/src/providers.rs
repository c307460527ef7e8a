//! Keys that their provider marks with a prefix or a fixed shape.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input};

use crate::Finding;
use crate::value::is_slug;

/// A rule's name and its pattern, in which `~` stands for a base64url character. Earlier rows win.
///
/// No pattern asks for anything after the key, so punctuation and Markdown cannot hide one. Only a
/// pattern's tail may be unbounded: what a search reads, it then also consumes.
const KEYS: &[(&str, &str)] = &[
    ("anthropic_key", r"sk-ant-~{20,}"),
    ("openrouter_key", r"sk-or-~{20,}"),
    ("openai_key", r"sk-~{20,}"),
    ("stripe_key", r"(?:[sr]k_(?:live|test|prod)|whsec)_[[:alnum:]]{16,}"),
    ("github_token", r"gh[pousr]_[[:alnum:]]{30,}|github_pat_\w{30,}"),
    ("gitlab_token", r"gl(?:pat|dt|rt|ptt|cbt)-~{20,}"),
    ("slack_token", r"(?:xox[abeoprs]|xapp)-\d~{10,}"),
    ("google_key", r"AIza~{30,}|GOCSPX-~{20,}|ya29\.~{30,}"),
    ("aws_key", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}"),
    ("hugging_face_token", r"hf_[[:alnum:]]{30,}"),
    ("groq_key", r"gsk_[[:alnum:]]{40,}"),
    ("xai_key", r"xai-[[:alnum:]]{40,}"),
    ("perplexity_key", r"pplx-[[:alnum:]]{40,}"),
    ("replicate_token", r"r8_[[:alnum:]]{30,}"),
    ("npm_token", r"npm_[[:alnum:]]{30,}"),
    ("pypi_token", r"pypi-AgE~{40,}"),
    ("docker_token", r"dckr_(?:pat|oat)_~{20,}"),
    ("sendgrid_key", r"SG\.~{22}\.~{30,}"),
    ("twilio_key", r"SK[0-9a-f]{32,}"),
    ("digitalocean_token", r"do[opr]_v1_[0-9a-f]{40,}"),
    ("shopify_token", r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32,}"),
    ("vault_token", r"hv[sbr]\.~{24,}"),
    ("linear_key", r"lin_(?:api|oauth)_[[:alnum:]]{30,}"),
    ("supabase_key", r"sbp_[0-9a-f]{40,}|sb_secret_~{20,}"),
    ("tailscale_key", r"tskey-~{20,}"),
    ("telegram_token", r"(?:bot)?\d{8,10}:AA~{30,}"),
    ("mailchimp_key", r"[0-9a-f]{32}-us\d{1,2}"),
    ("databricks_token", r"dapi[0-9a-f]{32,}"),
    ("atlassian_token", r"ATATT3[\w=-]{40,}"),
    ("notion_token", r"ntn_[[:alnum:]]{40,}"),
    ("postman_key", r"PMAK-~{40,}"),
    ("grafana_token", r"glsa_\w{32,}"),
    ("sentry_token", r"sntry[su]_[\w+/=]{40,}"),
    ("password_hash", r"\$(?:2[abxy]|apr1|[156y]|argon2(?:id|i|d))\$[\w./$=,+]{20,}"),
    ("relay_token", r"relay_[0-9a-f]{64,}"),
    ("private_key", r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
];

/// The longest part of a prefix that can end a slug, as `ya29` does before its dot.
const PREFIX_IN_SLUG: usize = 4;

pub(crate) fn find(text: &str) -> Vec<Finding> {
    // A match inside a word may hide a real key, so the search goes on from its second byte. That
    // is linear because it looks only for each key's shortest form.
    static SHORTEST: LazyLock<Regex> = LazyLock::new(|| any_key("}"));
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| any_key(",}"));
    let from = |at: usize| Input::new(text).range(at..);
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(start) = SHORTEST.find(from(at)).map(|hit| hit.start()) {
        at = start + 1;
        if starts_word(&text.as_bytes()[..start])
            && let Some(key) = WHOLE.find(from(start).anchored(Anchored::Yes))
        {
            at = key.end();
            if is_slug(&text.as_bytes()[key.range()]) {
                at -= PREFIX_IN_SLUG;
            } else {
                found.push(Finding { rule: KEYS[key.pattern().as_usize()].0, span: key.range() });
            }
        }
    }
    found
}

/// All of [`KEYS`], with `tail` closing each open-ended repetition.
fn any_key(tail: &str) -> Regex {
    let patterns: Vec<_> =
        KEYS.iter().map(|(_, key)| key.replace('~', r"[\w-]").replace(",}", tail)).collect();
    let ascii = syntax::Config::new().unicode(false);
    Regex::builder().syntax(ascii).build_many(&patterns).expect("built-in patterns are valid")
}

/// Whether a word can begin after `before`, also where an escape such as `\n` or `%20` ends it.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', _] | [.., b'%', _, _] | [.., b'[' | b';' | b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}
