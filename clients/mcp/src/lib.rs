//! Relay for agents: the MCP server, the Skill and the plugin.

mod call;
mod folders;
mod host_tools;
mod page;
mod plugin;
mod server;
mod standing;
mod tool;
mod tools;

pub use plugin::Plugin;
pub use server::Mcp;
pub use tools::prune_prepared;
