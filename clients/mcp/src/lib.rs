//! Relay for agents: the MCP server, the Skill and the plugin.

mod call;
mod folders;
mod host_tools;
mod piece;
mod plugin;
mod server;
mod several;
mod standing;
mod tool;
mod tools;

pub use plugin::Plugin;
pub use server::{Mcp, McpSettings};
pub use tools::prune_prepared;
