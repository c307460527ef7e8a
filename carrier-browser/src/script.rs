//! The JavaScript that is built into the program.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};

macro_rules! files {
    ($folder:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!("../", $folder, "/", $name)))),*]
    };
}

const PAGE_MODULES: &[(&str, &str)] = files!("src/chatgpt/script":
    "dom.js" "tiles.js" "blocks.js" "markdown.js" "parts.js" "notices.js" "status.js" "shell.js"
    "classic.js" "thread.js" "composer.js" "held.js" "steer.js" "uploads.js" "insertion.js" "send.js"
    "watch.js" "snapshot.js" "live.js" "copy.js" "diagnose.js" "main.js"
);

pub(crate) const EXTENSION_MODULES: &[(&str, &str)] =
    files!("extension": "background.js" "pair.js" "tabs.js");

/// Runs in the page's own world, just before a Copy button is clicked.
pub(crate) const CLIPBOARD: &str = include_str!("chatgpt/script/clipboard.js");

/// Names this version of the scripts, and the global under which the page script installs itself.
pub(crate) static BUILD: LazyLock<String> = LazyLock::new(|| {
    let mut digest = Sha256::new_with_prefix(CLIPBOARD);
    for (_, source) in PAGE_MODULES.iter().chain(EXTENSION_MODULES) {
        digest.update(source);
    }
    format!("relay_{}", hex::encode(&digest.finalize()[..8]))
});

/// The page script. An injected script cannot import, so the modules are joined in one scope.
pub(crate) static PAGE: LazyLock<String> = LazyLock::new(|| {
    let body: Vec<_> = joined_lines().collect();
    format!("(() => {{\n\"use strict\";\n{}\ninstall(\"{}\");\n}})();\n", body.join("\n"), *BUILD)
});

fn joined_lines() -> impl Iterator<Item = &'static str> {
    let lines = PAGE_MODULES.iter().flat_map(|(_, source)| source.lines());
    let kept = lines.filter(|line| !line.starts_with("import "));
    kept.map(|line| line.strip_prefix("export ").unwrap_or(line))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_modules_declare_the_same_name() {
        let mut names = HashSet::new();
        for line in joined_lines() {
            let keywords = ["const ", "let ", "class ", "function ", "async function "];
            let Some(rest) = keywords.iter().find_map(|word| line.strip_prefix(word)) else {
                continue;
            };
            let name = rest.split([' ', '(', ';']).next().unwrap();
            assert!(names.insert(name), "{name} is declared twice");
        }
        assert!(names.contains("install"));
    }

    #[test]
    fn every_import_is_one_line_and_names_a_joined_module() {
        let lines = PAGE_MODULES.iter().flat_map(|(_, source)| source.lines());
        for line in lines.filter(|line| line.starts_with("import ")) {
            let joined =
                PAGE_MODULES.iter().any(|(name, _)| line.ends_with(&format!("/{name}\";")));
            assert!(joined && !line.contains(" as "), "{line}");
        }
    }
}
