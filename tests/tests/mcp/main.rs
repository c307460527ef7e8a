//! `relay mcp` under the official client and under Codex, the plugin, and the host route.

#![allow(clippy::unwrap_used)]

mod agent;
mod asking;
mod codex;
mod desktop;
mod host_route;
mod installing;
mod packs;
mod together;
mod tour;
mod two_carriers;

use relay_tests::says;
