//! Installs what the tests need and runs them.

mod bench;
mod demo;
mod dist;
mod fuzz;
mod generate;
mod images;
mod javascript;
mod layout;
mod lint;
mod macos;
mod mutants;
mod packaging;
mod sdks;
mod shell;
mod soak;
mod test;
mod tools;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install pinned outside programs under target/tools
    Install {
        /// The programs to install [default: all]
        tools: Vec<String>,
    },
    /// Install what the tests need, build `relay` and run them all
    Test(test::Args),
    /// Check formatting and run every linter
    Lint,
    /// Show one exchange through real Codex surviving a crash; needs no account
    Demo(demo::Args),
    /// Generate the gRPC code from the .proto files, and the pages on settings and reasons from the code
    Generate,
    /// Write this platform's wheel, npm packages and archive into target/dist
    Dist,
    /// Build the container images with buildah, and run the Compose services from them; needs root
    Images(images::Args),
    /// Run the benchmarks on an optimised build
    Bench(bench::Args),
    /// Fuzz the parsers, guided by coverage
    Fuzz(fuzz::Args),
    /// Run the long form of the proof: crashes, disk faults, fuzzing, the model check and mutants
    Soak(soak::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Install { tools } => tools::install(&tools),
        Task::Test(args) => test::run(&args),
        Task::Lint => lint::run(),
        Task::Demo(args) => demo::run(&args),
        Task::Generate => generate::run(),
        Task::Dist => dist::run(),
        Task::Images(args) => images::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Soak(args) => soak::run(&args),
    }
}
