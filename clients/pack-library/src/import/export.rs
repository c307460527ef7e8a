//! Which of the files in an export's zip or folder hold conversations.

/// How a file that was picked is to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Archive,
}

/// Picks the conversation files by their paths, in order. Account details are never opened.
pub fn conversation_files<T>(files: Vec<(String, T)>) -> Vec<(Kind, T)> {
    let name = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase();
    let mut files: Vec<_> = (files.into_iter())
        .filter(|(path, _)| !path.contains("__MACOSX/"))
        .map(|(path, file)| (name(&path), file))
        .filter(|(name, _)| !name.starts_with('.') && name != "user.json" && name != "users.json")
        .filter_map(|(name, file)| Some((kind(&name)?, name, file)))
        .collect();
    // An archive beside the conversations themselves is an upload, or what they were unpacked from.
    for wanted in [Kind::Text, Kind::Archive] {
        let is_named = |it: &(Kind, String, T)| it.0 == wanted && it.1.starts_with("conversations");
        if files.iter().any(is_named) {
            files.retain(is_named);
        }
    }
    files.sort_by(|(_, a, _), (_, b, _)| (a.len(), a).cmp(&(b.len(), b)));
    files.into_iter().map(|(kind, _, file)| (kind, file)).collect()
}

fn kind(name: &str) -> Option<Kind> {
    match name.rsplit_once('.')?.1 {
        "json" | "jsonl" => Some(Kind::Text),
        "zip" => Some(Kind::Archive),
        _ => None,
    }
}
