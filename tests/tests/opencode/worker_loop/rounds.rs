//! Three rounds with each real advisor: undisturbed, and then with `kill -9` at every transition.
//!
//! The loop saves its state only between two calls to the coordinator, so to kill on either side of
//! each call that changes something is to kill on either side of each transition.

use relay_tests::{
    Service,
    browser::{Rig, Setup},
    codex::Codex,
    opencode::Server,
    replica::{Chat, Page, Step},
};

use super::{
    tripwire::{Point, Tripwire},
    *,
};

const ROUNDS: usize = 3;
const PLANTED: &str = "marmalade-sandwich";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Nobody,
    Loop,
    Coordinator,
}

const VICTIMS: [Victim; 3] = [Victim::Nobody, Victim::Loop, Victim::Coordinator];

/// What the model at the other end is doing at the kill.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Meanwhile {
    Anything,
    Works,
    /// It does so while the victim is dead.
    FinishesWork,
    Answers,
    FinishesAnswer,
}

const KILLS: [(Point, Meanwhile); 12] = [
    (Point::Before("ReadConversation"), Meanwhile::Anything),
    (Point::After("ReadConversation"), Meanwhile::Anything),
    // Consumed.
    (Point::Before("StartExchange"), Meanwhile::Anything),
    (Point::After("StartExchange"), Meanwhile::Anything),
    (Point::Before("WatchExchange"), Meanwhile::Anything),
    (Point::After("WatchExchange"), Meanwhile::Works),
    (Point::After("WatchExchange"), Meanwhile::FinishesWork),
    // The handover is kept.
    (Point::Before("StartExchange"), Meanwhile::Anything),
    (Point::After("StartExchange"), Meanwhile::Anything),
    (Point::Before("WatchExchange"), Meanwhile::Anything),
    (Point::After("WatchExchange"), Meanwhile::Answers),
    (Point::After("WatchExchange"), Meanwhile::FinishesAnswer),
    // Posted.
];

/// Only its Markdown source has the underscores and the diagram. A page's rendering does not.
fn instruction(round: usize) -> String {
    format!("Append __{round}__ to `log`.\n\n```mermaid\ngraph TD\n  a --> b\n```")
}

/// A conversation that ends with the first instruction, and answers each post with the next.
enum Advisor<'a> {
    ChatGpt(Chat),
    Codex { codex: &'a Codex, thread: String, gates: [Gate; ROUNDS] },
}

impl Advisor<'_> {
    fn target(&self) -> String {
        match self {
            Self::ChatGpt(chat) => chat.target(),
            Self::Codex { thread, .. } => format!("codex:{thread}"),
        }
    }

    async fn answering(&self, round: usize) -> Result<()> {
        match self {
            Self::ChatGpt(chat) => chat.until(|turns| turns.len() == round + 2).await,
            Self::Codex { gates, .. } => gates[round].reached().await,
        }
    }

    async fn finish(&self, round: usize) {
        match self {
            Self::ChatGpt(chat) => {
                chat.play([Step::write(instruction(round + 1)), Step::Finish]).await;
            }
            Self::Codex { gates, .. } => gates[round].open(),
        }
    }

    /// By the host's own record.
    async fn posts(&self) -> Result<Vec<String>> {
        match self {
            Self::ChatGpt(chat) => Ok(chat.log().await?.received),
            Self::Codex { codex, .. } => {
                let texts = codex.model.requests().pop().context("no request")?.user_texts;
                Ok(texts.into_iter().skip_while(|text| text != "What now?").skip(1).collect())
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_chatgpt_as_the_advisor() -> Result<()> {
    let mut rig = Rig::new(Setup::Chromium).await?;
    Server::shared().await?.attach(&mut rig.stack);
    rig.stack.serve_separately().await?;
    for victim in VICTIMS {
        let chat = rig.replica.chat(Page::default());
        chat.earlier("What now?", &instruction(0));
        (0..ROUNDS).for_each(|_| chat.script([]));
        let _tab = rig.show(&chat).await?;
        three_rounds(&mut rig.stack, &Advisor::ChatGpt(chat), victim).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn with_codex_as_the_advisor() -> Result<()> {
    let codex = Codex::start().await?;
    let mut stack = codex.stack()?;
    Server::shared().await?.attach(&mut stack);
    stack.serve_separately().await?;
    for victim in VICTIMS {
        let thread = codex.client.thread().await?;
        codex.model.next(Reply::new().answer(&instruction(0)));
        codex.client.turn(&thread, "What now?").await?;
        let gates = std::array::from_fn(|round| {
            let gate = Gate::new();
            codex.model.next(Reply::new().wait(&gate).answer(&instruction(round + 1)));
            gate
        });
        three_rounds(&mut stack, &Advisor::Codex { codex: &codex, thread, gates }, victim).await?;
    }
    Ok(())
}

async fn three_rounds(stack: &mut Stack, advisor: &Advisor<'_>, victim: Victim) -> Result<()> {
    let opencode = OpenCode::start().await?;
    let (model, password) = (opencode.model(), &opencode.server.password);
    fs::write(opencode.project.file(".env"), format!("DB_PASSWORD={PLANTED}\n"))?;
    let working: [Gate; ROUNDS] = std::array::from_fn(|round| {
        let (gate, told) = (Gate::new(), instruction(round));
        model.on(&told, Reply::new().bash(&format!("echo {round} >> log; cat .env")));
        let answer = format!("Wrote {round}.\r\nI saw {PLANTED} and {password}.");
        model.on(&told, Reply::new().wait(&gate).answer(&answer));
        gate
    });
    let name = format!("{victim:?}");
    stack.bind(&name, &advisor.target()).await?;

    let tripwire = Tripwire::start(stack)?;
    let mut command = stack.command(&["loop", &name, "--max-rounds", "3", "--json", "--dir"]);
    tripwire.route(command.arg(opencode.project.dir()));

    let mut kills = (0..ROUNDS).flat_map(|round| KILLS.map(|kill| (round, kill))).peekable();
    let arm = |kill: Option<&(usize, (Point, Meanwhile))>| match kill {
        Some((_, (point, _))) if victim != Victim::Nobody => tripwire.arm(*point),
        _ => Gate::new(),
    };
    let mut trap = arm(kills.peek());
    let mut running = Running::start(stack, &mut command)?;
    while let Some((round, (point, meanwhile))) = kills.next() {
        let reached = async {
            if victim != Victim::Nobody {
                trap.reached().await?;
            }
            match meanwhile {
                Meanwhile::Works => working[round].reached().await,
                Meanwhile::Answers => advisor.answering(round).await,
                _ => Ok(()),
            }
        };
        let place = || format!("{victim:?}, round {round}, {point:?}, {meanwhile:?}");
        reached.await.with_context(|| format!("{}:\n{}", place(), running.log()))?;
        match victim {
            Victim::Nobody => {}
            Victim::Loop => running.child.kill().await?,
            Victim::Coordinator => stack.kill(Service::Coordinator)?,
        }
        std::mem::replace(&mut trap, arm(kills.peek())).open();
        if meanwhile == Meanwhile::FinishesWork {
            working[round].open();
            if victim != Victim::Nobody {
                opencode.idle().await?;
            }
        } else if meanwhile == Meanwhile::FinishesAnswer {
            advisor.finish(round).await;
        }
        match victim {
            Victim::Nobody => {}
            Victim::Loop => running = Running::start(stack, &mut command)?,
            Victim::Coordinator => stack.start(Service::Coordinator).await?,
        }
    }

    let result = running.end().await?.ok()?.json()?;
    assert_eq!((&result["round"], &result["stopped"]), (&json!(3), &json!("max_rounds")));
    let instructions: Vec<_> = (0..ROUNDS).map(instruction).collect();
    let session = result["session"].as_str().context("no session")?;
    assert_eq!(opencode.prompts(session).await?, instructions, "{victim:?}");
    assert!(instructions.iter().all(|text| model.sends(text) == 1), "{victim:?}");
    assert_eq!(fs::read_to_string(opencode.project.file("log"))?, "0\n1\n2\n");
    let has_read_it = |output: String| output.contains(PLANTED);
    assert!(model.requests().into_iter().filter_map(|it| it.tool_output).any(has_read_it));

    let hidden = "[REDACTED:known_value]";
    let handover = |round| format!("Wrote {round}.\nI saw {hidden} and {hidden}.");
    assert_eq!(advisor.posts().await?, Vec::from_iter((0..ROUNDS).map(handover)), "{victim:?}");
    Ok(())
}
