//! How a ChatGPT conversation is named, for the two carriers that reach one.

use relay_carrier::Spelling;

pub const KIND: &str = "chatgpt";
pub const ORIGIN: &str = "https://chatgpt.com";

const SITES: [&str; 4] =
    [ORIGIN, "https://www.chatgpt.com", "https://chat.openai.com", "chatgpt.com"];

/// Reads `chatgpt:<uuid>`, or the URL of a conversation at the site or at `origin`.
pub fn resolve(spelling: &str, origin: &str) -> Spelling {
    let id = spelling.strip_prefix("chatgpt:").or_else(|| id_in(spelling, origin));
    id.map_or(Spelling::Unknown, |id| Spelling::of_uuid(KIND, id))
}

/// A shared link is a copy, not the conversation, so only `/c/` counts.
fn id_in<'a>(url: &'a str, origin: &str) -> Option<&'a str> {
    let mut origins = SITES.into_iter().chain([origin]);
    let path = origins.find_map(|origin| url.strip_prefix(origin)?.strip_prefix('/'))?;
    let path = path.split(['?', '#']).next()?.trim_end_matches('/');
    match path.split('/').collect::<Vec<_>>()[..] {
        ["c", id] | ["g", _, "c", id] => Some(id),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";

    #[test]
    fn every_spelling_of_a_conversation_names_one_target() {
        for text in [
            format!("chatgpt:{}", ID.to_uppercase()),
            format!("https://chatgpt.com/c/{ID}/?model=x#end"),
            format!("https://chatgpt.com/g/g-p-1-notes/c/{ID}"),
            format!("http://127.0.0.1:9/c/{ID}"),
        ] {
            assert_eq!(resolve(&text, "http://127.0.0.1:9"), Spelling::Of(format!("chatgpt:{ID}")));
        }
    }

    #[test]
    fn anything_less_than_an_exact_conversation_names_none() {
        for (text, expected) in [
            ("chatgpt:latest".to_owned(), Spelling::Malformed),
            (format!("chatgpt:{}", &ID[..8]), Spelling::Malformed),
            (format!("chatgpt:{}", ID.replace('a', "z")), Spelling::Malformed),
            (format!("https://chatgpt.com/share/{ID}"), Spelling::Unknown),
            (format!("https://chatgpt.com.example/c/{ID}"), Spelling::Unknown),
        ] {
            assert_eq!(resolve(&text, ORIGIN), expected, "{text}");
        }
    }
}
