//! The README, the tutorial and the recipes, followed to the letter and judged by the hosts' files.

use std::fs;

use anyhow::Result;
use relay_tests::{gate::Gate, model::Reply, says, tls, wait_until};
use serde_json::json;

use super::{page::Page, reader::Reader};

const UNCOMMITTED_CHANGE: &str = "git init --quiet
echo Uploads. > README.md; echo 'retries = 3' > upload.conf; git add .
echo 'retries = 0' > upload.conf";

fn answer(text: &str) -> Reply {
    Reply::new().answer(text)
}

#[tokio::test]
async fn the_readme_gets_a_reply() -> Result<()> {
    let (mut reader, mut page) = (Reader::new().await?, Page::open("README.md")?);
    reader.has_thread().await?;
    // The blocks before it are cargo's.
    page.through("cargo install")?;
    reader.follows(page.through("relay ask")?).await?;
    assert_eq!(reader.thread_got()?, ["What is left to do?"]);
    Ok(())
}

#[tokio::test]
async fn the_tutorial_sends_once() -> Result<()> {
    const QUESTION: &str = "What does idempotent mean?";
    let (mut reader, mut page) = (Reader::new().await?, Page::open("docs/tutorial.md")?);
    reader.codex.model.on(QUESTION, answer("Doing it twice has the same effect as doing it once."));
    reader.follows(page.through("codex exec")?).await?;
    reader.notes_the_thread()?;
    reader.follows(page.rest()).await?;
    assert_eq!(reader.thread_got()?, [QUESTION]);
    Ok(())
}

#[tokio::test]
async fn a_diff_gets_a_second_opinion() -> Result<()> {
    let mut reader = Reader::new().await?;
    reader.has_thread().await?;
    reader.has_session().await?;
    reader.runs_in("first", UNCOMMITTED_CHANGE).await?.ok()?;
    let review = "No. With retries = 0, one dropped connection fails the whole upload.";
    reader.claude.model.next(answer(review));
    reader.follows(Page::open("docs/recipes/second-opinion.md")?.rest()).await?;

    let got = [reader.session_got()?, reader.thread_got()?].concat();
    let questions: Vec<_> = got.iter().filter_map(|request| request.lines().next()).collect();
    let (safe, missing) = ("Is this change safe?", "Which test is missing?");
    assert_eq!(questions, [safe, missing, missing]);
    assert!(got.iter().all(|request| request.contains("+retries = 0")), "{got:?}");
    Ok(())
}

#[tokio::test]
async fn an_agent_is_woken_once() -> Result<()> {
    const QUESTION: &str = "Is the branch safe to merge?";
    const ANSWER: &str = "Yes, once the migration has a rollback.";
    let (mut reader, mut page) = (Reader::new().await?, Page::open("docs/recipes/wake-up.md")?);
    reader.has_thread().await?;
    reader.has_session().await?;
    let ask =
        json!({"binding": "reviewer", "id": "review-42", "text": QUESTION, "reply_to": "self"});
    let (agent, thinking) = (&reader.claude.model, Gate::new());
    agent.next(Reply::new().tool("mcp__relay__relay_ask", ask));
    agent.next(answer("I have asked reviewer, and will go on when I am woken."));
    agent.next(answer("The migration needs a rollback. I will add one before we merge."));
    reader.codex.model.on(QUESTION, Reply::new().wait(&thinking).answer(ANSWER));

    reader.follows(page.through("claude --resume")?).await?;
    thinking.open();
    reader.follows(page.through("relay wait review-42")?).await?;
    let is_woken = async || reader.stack.json(&["show", "wake:review-42"]).await.is_ok();
    wait_until("the wake-up", is_woken).await?;
    reader.follows(page.rest()).await?;

    assert_eq!(reader.thread_got()?, [QUESTION]);
    let got = reader.session_got()?;
    assert_eq!(got.len(), 2, "{got:?}");
    says(&got[1], &format!("> {ANSWER}"));
    Ok(())
}

#[tokio::test]
async fn a_worker_is_steered_and_then_directed() -> Result<()> {
    const JOB: &str = "Port the parser to the new API.";
    const STEER: &str = "Leave the public API as it is.";
    const INSTRUCTION: &str = "Put the changes of 2.0 into CHANGELOG.md.";
    let (mut reader, mut page) = (Reader::new().await?, Page::open("docs/recipes/supervising.md")?);
    reader.has_thread().await?;
    reader.has_session().await?;
    let (codex, claude, working) = (&reader.codex.model, &reader.claude.model, Gate::new());
    codex.on(JOB, Reply::new().stream("Renaming").wait(&working));
    codex.on(STEER, answer("The parser is ported, and the public API is unchanged."));
    reader.follows(page.through("checkpoints start")?).await?;
    working.reached().await?;
    reader.stack.reaches("port", "state", "awaiting").await?;
    reader.follows(page.through("checkpoints stop")?).await?;
    assert_eq!(reader.thread_got()?, [JOB, STEER]);

    let file = reader.claude.workspace().join("CHANGELOG.md");
    codex.next(answer(INSTRUCTION));
    let write = json!({"file_path": file, "content": "2.0\n"});
    claude.on(INSTRUCTION, Reply::new().tool("Write", write));
    claude.on(INSTRUCTION, answer("Written."));
    reader.follows(page.rest()).await?;
    let advised = reader.thread_got()?;
    assert_eq!(advised.len(), 3, "{advised:?}");
    says(&advised[2], "Write a changelog.");
    assert_eq!(reader.session_got()?, [INSTRUCTION]);
    assert_eq!(fs::read_to_string(file)?, "2.0\n");
    Ok(())
}

#[tokio::test]
async fn a_team_calls_one_server_over_tls() -> Result<()> {
    const QUESTION: &str = "Is release 2.0 ready?";
    let (mut reader, mut page) = (Reader::new().await?, Page::open("docs/recipes/team.md")?);
    reader.has_thread().await?;
    let ip = reader.stack.address(0).ip().to_string();
    tls::issue(&reader.stack, "team", &ip)?;
    for (from, to) in [("team.pem", "cert.pem"), ("team.key", "key.pem"), ("team-ca.pem", "ca.pem")]
    {
        fs::copy(reader.stack.dir().join(from), reader.claude.workspace().join(to))?;
    }
    reader.placeholders.extend([("SERVER_IP", ip.clone()), ("SERVER_NAME", ip)]);
    // The page moves the server's home there, and the stack is to stop that server at the end.
    reader.stack.env("RELAY_HOME", reader.claude.home().join("relay-team"));
    reader.codex.model.on(QUESTION, answer("Yes, nothing blocks it."));

    reader.follows_in("server", page.through("token create")?).await?;
    reader.runs_in("caller", "RELAY_HOME=~/elsewhere").await?.ok()?;
    reader.follows_in("caller", page.through("relay ask")?).await?;
    reader.follows_in("server", page.rest()).await?;

    let revoked = reader.runs_in("caller", "relay ask reviewer Again?").await?.exits(1)?;
    says(&revoked.stderr, "[unauthenticated]");
    assert_eq!(reader.thread_got()?, [QUESTION]);
    assert!(fs::metadata(reader.claude.workspace().join("relay.backup"))?.len() > 0);
    Ok(())
}
