//! The command line, and everything that is checked before the first round.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use relay_kit::{Exit, Failure, Outcome, Output, Reason, Secrets, render::count};
use relay_opencode::Server;
use relay_sdk::Connector;
use relay_service::{Settings, telemetry};

use crate::{
    advisor::Advisor,
    folder::Folder,
    lock::{self, Holder},
    person::Person,
    round::Loop,
    status,
    worker::Worker,
};

/// Let a conversation drive a local OpenCode worker
///
/// Each round gives the advisor's newest finished reply to the worker, and posts the worker's
/// answer back without its secrets. The advisor's words become commands on this machine. After
/// Ctrl-C or a crash, the same command takes the round up where it was.
#[derive(Debug, clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    override_usage = "relay loop [OPTIONS] --dir <PATH> <ADVISOR>\n       relay loop status [ADVISOR]",
    after_help = "Example:
  relay bind plan https://chatgpt.com/c/<uuid> --allow-send
  relay loop plan --dir ~/project --max-rounds 5 --confirm

Exit codes:
  0 the last round is done   2 wrong usage       4 uncertain: a message may have been sent
  1 failed or refused        3 stopped waiting"
)]
pub struct Command {
    #[command(subcommand)]
    other: Option<Other>,

    /// The binding whose replies are the instructions
    #[arg(required = true)]
    advisor: Option<String>,

    /// The folder that the worker works in
    #[arg(long, value_name = "PATH", required = true)]
    dir: Option<PathBuf>,

    /// A file of NAME=value lines for the worker's commands; read each time, and never stored
    #[arg(long, value_name = "PATH", value_parser = relay_kit::absolute_path)]
    env_file: Option<String>,

    /// Stop after this many rounds
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    max_rounds: u32,

    /// Ask before each instruction is run
    #[arg(long)]
    confirm: bool,

    /// Take the newest reply even if it does not follow the last handover, as after an edit
    #[arg(long)]
    from_newest: bool,

    /// Stop waiting after this time, such as 2h; a worker that is running goes on [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    timeout: Option<Duration>,
}

#[derive(Debug, clap::Subcommand)]
enum Other {
    /// Show where each loop stands; starts nothing
    Status {
        /// Only the loop of this binding
        advisor: Option<String>,
    },
}

impl Command {
    pub async fn run(self, out: &Output) -> Outcome {
        let settings = Settings::load()?;
        if let Some(Other::Status { advisor }) = &self.other {
            return status::show(settings.home(), advisor.as_deref(), out);
        }
        let telemetry = telemetry::init("relay-loop", &settings)?;
        let outcome = self.drive(&settings, *out).await;
        telemetry.flush().await;
        outcome
    }

    async fn drive(self, settings: &Settings, out: Output) -> Outcome {
        let mut running = self.prepare(settings, out).await?;
        let deadline = tokio::time::sleep(self.timeout.unwrap_or(Duration::MAX));
        let ended = tokio::select! {
            biased;
            () = relay_kit::interrupt() => None,
            ended = running.rounds(self.max_rounds) => Some(ended),
            () = deadline => None,
        };
        let ended = ended.unwrap_or_else(|| Err(stopped_waiting(&running)));
        let Loop { state, folder, .. } = &mut running;
        let reason = ended.as_ref().err().map(|failure| failure.reason.to_string());
        state.stopped = reason.or_else(|| Some("max_rounds".into()));
        let saved = folder.save(state);
        let result = status::json(state, folder, None);
        match ended.and(saved) {
            Ok(()) => out.result(result, || {
                let rounds = count(state.rounds_in_run.into(), "round");
                format!("Stopped after {rounds}. The same command goes on from here.")
            }),
            Err(failure) => Err(failure.with_result(result)),
        }
    }

    async fn prepare(&self, settings: &Settings, out: Output) -> Outcome<Loop> {
        let name = self.advisor.clone().unwrap_or_default();
        let dir = absolute_folder(&self.dir.clone().unwrap_or_default())?;
        let secrets = Secrets::around(Path::new(&dir))?;
        if let Some(file) = &self.env_file {
            relay_service::env_file::read(file.as_ref())?;
        }
        let server = Server::new(settings)?;
        let connector = Connector::new(settings.clone()).start_local().patience(Duration::MAX);
        let client = connector.on_notice(move |notice| out.note(notice)).connect().await?;
        let advisor = Advisor::pin(client.clone(), &name, out).await?;

        let holder = Holder::this_process(settings.home(), &name, &dir);
        let locks = lock::take_both(&advisor.conversation, &server.name(), &holder).await?;
        let folder = Folder::of(settings.home(), &advisor.conversation)?;
        let mut state = folder.load()?.unwrap_or_default();
        state.begin_run(&advisor.name, &advisor.conversation, dir, self.from_newest)?;
        folder.save(&state)?;

        let (home, env_file) = (settings.home().clone(), self.env_file.clone());
        let worker = Worker { server, home, env_file, client: client.clone(), out };
        let person = Person::new(out, self.confirm);
        Ok(Loop { client, advisor, worker, person, secrets, state, folder, _locks: locks })
    }
}

/// OpenCode would make a session in a folder that does not exist.
fn absolute_folder(path: &Path) -> Outcome<String> {
    let checked = fs::canonicalize(path).and_then(|path| match path.to_str() {
        _ if !path.is_dir() => Err(io::ErrorKind::NotADirectory.into()),
        Some(text) => Ok(text.to_owned()),
        None => Err(io::Error::other("its name is not UTF-8")),
    });
    checked.map_err(|cause| {
        let detail = format!("cannot work in {}: {cause}", path.display());
        Failure::new(Reason::UnusableDir, detail, "Give --dir a folder that exists.")
    })
}

fn stopped_waiting(running: &Loop) -> Failure {
    let detail = match running.state.exchange_id().filter(|_| running.state.frozen) {
        Some(id) => format!("the loop has stopped; exchange `{id}` goes on"),
        None => "the loop has stopped".to_owned(),
    };
    let exit = if running.person.was_told_of_doubt { Exit::Uncertain } else { Exit::Pending };
    Failure::new(Reason::StoppedWaiting, detail, "The same command goes on from here.")
        .with_exit(exit)
}
