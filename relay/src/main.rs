//! The one installed program. It only joins the services and the clients.

mod attach;
mod carriers;
mod checks;
mod coordinator;
mod detach;
mod down;
mod failure;
mod help;
mod hosts;
mod instance;
mod internal;
mod open_files;
mod restart;
mod running;
mod serve;
mod service;
mod settings;
mod status;
mod store;
mod up;
mod variables;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use relay_kit::{Outcome, Output};
use relay_service::Settings;

/// Sends exact bytes once to an existing model conversation and proves the reply.
#[derive(Parser)]
#[command(name = "relay", version)]
#[command(help_template = help::template(&Command::augment_subcommands(clap::Command::default())))]
struct Cli {
    #[command(flatten)]
    out: Output,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(relay_cli::Command),
    Attach(attach::Attach),
    /// Erase old exchanges' requests, replies and receipts; their ids stay spent
    Prune(relay_cli::Prune),
    /// Make the home's store from a backup; nothing unfinished in it is ever sent
    Restore(store::Restore),
    #[command(subcommand)]
    Store(store::Store),
    /// Run the coordinator and the carriers in one process
    Up(up::Up),
    /// Stop this home's coordinator and console, and the host servers that Relay started
    ///
    /// It refuses while a turn is running on one of those servers.
    Down(down::Down),
    /// Take up new settings or a new program; running turns go on
    Restart(restart::Restart),
    /// Say whether Relay is serving, in which version, and how its carriers are
    ///
    /// It starts nothing.
    Status,
    /// Run one service
    Serve(serve::Serve),
    /// Ask a service's gRPC health check; needs no token
    Health(status::Health),
    /// Check the set-up and every binding, and name the fix for what is wrong
    ///
    /// It reads each bound conversation, and sends nothing.
    Doctor(relay_carrier_browser::Doctor),
    #[command(subcommand)]
    Browser(relay_carrier_browser::Command),
    #[command(subcommand)]
    Pack(relay_pack_commands::Command),
    Console(relay_console::Command),
    Loop(relay_worker_loop::Command),
    Mcp(relay_mcp::Mcp),
    #[command(subcommand)]
    Plugin(relay_mcp::Plugin),
    Completions(relay_cli::Completions),
    #[command(flatten)]
    Internal(internal::Internal),
}

impl Command {
    async fn run(self, out: &Output) -> Outcome {
        match self {
            Self::Client(command) => command.run(out).await,
            Self::Attach(attach) => attach.run(out).await,
            Self::Prune(prune) => prune.run(out, store::prune_copies).await,
            Self::Restore(restore) => restore.run(out).await,
            Self::Store(command) => command.run(out).await,
            Self::Up(up) => up.run(out).await,
            Self::Down(down) => down.run(out).await,
            Self::Restart(restart) => restart.run(out).await,
            Self::Internal(command) => command.run(out).await,
            Self::Status => status::run(out).await,
            Self::Serve(serve) => serve.run(out).await,
            Self::Health(health) => health.run(out).await,
            Self::Doctor(browser) => {
                relay_cli::doctor(out, async |settings| checks::all(settings, &browser).await).await
            }
            Self::Browser(command) => command.run(out).await,
            Self::Pack(command) => command.run(out).await,
            Self::Console(command) => command.run(out).await,
            Self::Loop(command) => command.run(out).await,
            Self::Mcp(mcp) => mcp.run().await,
            Self::Plugin(plugin) => plugin.run(&variables::read_by_relay(&Settings::load()?), out),
            Self::Completions(completions) => completions.run(Cli::command(), out),
        }
    }
}

/// The system's allocator took a fifth of a busy coordinator's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    relay_service::program::own();
    // A background process would keep its caller's locks and pipes open for as long as it runs.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    open_files::raise_limit();
    relay_kit::hosts::register(hosts::all());
    match relay_kit::parse::<Cli>() {
        Ok(Cli { out, command }) => {
            settings::warn_of_misspellings(&out);
            out.finish(command.run(&out).await)
        }
        Err(exit) => exit,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_joined_commands_do_not_clash() {
        Cli::command().debug_assert();
    }
}
