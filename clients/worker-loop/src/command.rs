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
    exchange::writable_binding,
    folder::Folder,
    goal::{Ending, Goal},
    lock::{self, Holder},
    person::Person,
    round::Loop,
    state::BoundWorker,
    status,
    worker::Worker,
};

/// Let one conversation direct another, until the job is done
///
/// Each round gives the advisor's newest finished reply to the worker, and posts the worker's
/// answer back without its secrets. The advisor's words become commands on this machine. After
/// Ctrl-C or a crash, the same command takes the round up where it was.
#[derive(Debug, clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    override_usage = "relay loop [OPTIONS] <--worker <NAME>|--dir <PATH>> <ADVISOR>\n       relay loop status [ADVISOR]",
    after_help = "Examples:
  relay loop plan --worker coder --task 'Fix the parser.' --check 'cargo test'
  relay loop plan --dir ~/project --until DONE --max-rounds 5 --confirm

Exit codes:
  0 done                2 wrong usage       4 uncertain: a message may have been sent
  1 failed or refused   3 stopped waiting   6 the cap came before --until or --check"
)]
pub struct Command {
    #[command(subcommand)]
    other: Option<Other>,

    /// The binding whose replies are the instructions
    #[arg(required = true)]
    advisor: Option<String>,

    /// The binding that does the work [default: a new OpenCode session in --dir]
    #[arg(long, value_name = "NAME", conflicts_with = "env_file")]
    worker: Option<String>,

    /// The folder that the worker works in [default with --worker: that conversation's, or else this one]
    #[arg(long, value_name = "PATH", required_unless_present = "worker")]
    dir: Option<PathBuf>,

    #[command(flatten)]
    goal: Goal,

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
        state.stopped = Some(match &ended {
            Ok(ending) => ending.to_string(),
            Err(failure) => failure.reason.to_string(),
        });
        let saved = folder.save(state);
        let result = status::json(state, folder, None);
        let rounds = count(state.rounds_in_run.into(), "round");
        let summary = ended.and_then(|ending| saved.and_then(|()| self.summary(ending, &rounds)));
        match summary {
            Ok(summary) => out.result(result, || summary),
            Err(failure) => Err(failure.with_result(result)),
        }
    }

    fn summary(&self, ending: Ending, rounds: &str) -> Outcome<String> {
        const GO_ON: &str = "The same command goes on from here.";
        match ending {
            Ending::Until => Ok(format!("Done after {rounds}: the advisor says so.")),
            Ending::CheckPassed => Ok(format!("Done after {rounds}: the check passes.")),
            Ending::MaxRounds if self.goal.can_be_reached() => {
                let detail = format!("the cap of {rounds} is reached");
                Err(Failure::new(Reason::MaxRounds, detail, GO_ON).with_exit(Exit::NotDone))
            }
            Ending::MaxRounds => Ok(format!("Stopped after {rounds}. {GO_ON}")),
        }
    }

    async fn prepare(&self, settings: &Settings, out: Output) -> Outcome<Loop> {
        let name = self.advisor.clone().unwrap_or_default();
        let given_dir = self.dir.as_deref().map(absolute_folder).transpose()?;
        let mut secrets = Secrets::of_home()?;
        if let Some(file) = &self.env_file {
            relay_service::env_file::read(file.as_ref())?;
        }
        let server = Server::new(settings)?;
        let connector = Connector::new(settings.clone()).start_local().patience(Duration::MAX);
        let client = connector.on_notice(move |notice| out.note(notice)).connect().await?;
        let advisor = Advisor::pin(client.clone(), &name, out).await?;
        let bound = match &self.worker {
            Some(name) => Some(writable_binding(&client, name).await?),
            None => None,
        };
        if bound.as_ref().is_some_and(|worker| worker.target == advisor.conversation) {
            let detail = "the advisor and the worker are one conversation";
            return Err(Failure::usage(detail, "Give --worker the binding of another."));
        }

        let own_folder = bound.as_ref().map(|it| Path::new(&it.folder)).filter(|it| it.is_dir());
        let dir = match given_dir {
            Some(dir) => dir,
            None => absolute_folder(own_folder.unwrap_or(Path::new(".")))?,
        };
        for folder in own_folder.into_iter().chain([Path::new(&dir)]) {
            Secrets::dotenv_files(folder)?.iter().for_each(|text| secrets.add_dotenv(text));
        }
        let env_file = bound.as_ref().map(|it| it.env_file.clone()).filter(|it| !it.is_empty());
        let bound = bound.map(|it| BoundWorker { name: it.name, conversation: it.target });

        let holder = Holder::this_process(settings.home(), &name, &dir);
        let locks = [
            lock::take("conversation", &advisor.conversation, &holder).await?,
            match &bound {
                Some(worker) => lock::take("conversation", &worker.conversation, &holder).await?,
                None => lock::take("server", &server.name(), &holder).await?,
            },
        ];
        let folder = Folder::of(settings.home(), &advisor.conversation)?;
        let mut state = folder.load()?.unwrap_or_default();
        state.begin_run(&advisor.name, &advisor.conversation, dir, bound, self.from_newest)?;
        folder.save(&state)?;

        let (home, env_file) = (settings.home().clone(), env_file.or(self.env_file.clone()));
        let worker = Worker { server, home, env_file, client: client.clone(), out };
        let (person, goal) = (Person::new(out, self.confirm), self.goal.clone());
        Ok(Loop { client, advisor, worker, person, goal, secrets, state, folder, _locks: locks })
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
