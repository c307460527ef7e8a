//! The benchmarks, one module each. `cargo xtask bench [NAME]` runs those whose name starts so.
//!
//! A speed target is a ratio of two things timed in turns within one run, so that it means the same
//! on any machine.

mod browser;
mod claude;
mod codex;
mod console;
mod import;
mod install;
mod live;
mod load;
mod material;
mod opencode2;
mod redaction;
mod report;
mod together;
mod waiting;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, ensure};
use futures_util::future::LocalBoxFuture;
use relay_tests::CarrierProcess;
use report::Report;

type Benchmark = fn(&mut Report) -> LocalBoxFuture<'_, Result<()>>;

/// A name starts with the group of tests whose programs it needs, so that xtask installs them.
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("browser", |report| Box::pin(browser::run(report))),
    ("claude", |report| Box::pin(claude::run(report))),
    ("codex", |report| Box::pin(codex::run(report))),
    ("codex-live", |report| Box::pin(live::run(report))),
    ("console", |report| Box::pin(console::run(report))),
    ("console-list", |report| Box::pin(load::console::run(report))),
    ("import", |report| Box::pin(import::run(report))),
    ("install-packages", |report| Box::pin(install::packages(report))),
    ("install-source", |report| Box::pin(install::source(report))),
    ("material", |report| Box::pin(material::run(report))),
    ("opencode2", |report| Box::pin(opencode2::run(report))),
    ("redaction", |report| Box::pin(redaction::run(report))),
    ("together", |report| Box::pin(together::run(report))),
    ("throughput", |report| Box::pin(load::throughput::run(report))),
    ("backlog", |report| Box::pin(load::backlog::run(report))),
    ("history", |report| Box::pin(load::history::run(report))),
    ("postgres", |report| Box::pin(load::postgres::run(report))),
    ("uploads", |report| Box::pin(load::uploads::run(report))),
    ("reply", |report| Box::pin(load::reply::run(report))),
    ("waiting", |report| Box::pin(waiting::run(report))),
];

/// As in `relay`, since this program is also the carrier under load.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<ExitCode> {
    if CarrierProcess::is_this_one() {
        CarrierProcess::serve(Arc::new(load::host::InstantHost::default())).await?;
        return Ok(ExitCode::SUCCESS);
    }
    // Cargo adds `--bench` of its own.
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let chosen: Vec<_> = BENCHMARKS.iter().filter(|(name, _)| name.starts_with(&wanted)).collect();
    let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    ensure!(!chosen.is_empty(), "no benchmark {wanted}; choose from {}", names.join(", "));

    let build = if cfg!(debug_assertions) {
        "debug build: targets are not judged"
    } else {
        "optimised build"
    };
    println!("{} cores, {build}", std::thread::available_parallelism()?);
    let mut missed = false;
    for (name, benchmark) in chosen {
        let mut report = Report::begin(name);
        benchmark(&mut report).await?;
        missed |= report.missed_a_target();
    }
    Ok(if missed && !cfg!(debug_assertions) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
