//! Relay on the real `codex app-server`. Only the model behind it is scripted.

mod host;
