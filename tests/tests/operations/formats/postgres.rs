//! A PostgreSQL store, as `pg_dump` and as `relay backup` wrote it.

use std::path::Path;

use anyhow::Result;
use relay_tests::{Bound, Run, Service, Stack, wait_for, wait_until};
use scratch_postgres::{Database, Server, programs};
use tokio::process::Command;

use super::{archive, begin, carry_on, check_finished, fill, stop_carrier};

const REMEMBERED: &str = "test:remembered";

fn new_database(stack: &mut Stack) -> Result<Database> {
    let database = Server::shared()?.database()?;
    stack.env("RELAY_DATABASE_URL", &database.url);
    Ok(database)
}

/// Runs one of PostgreSQL's programs on `dump.sql` in the home.
async fn on_dump(stack: &Stack, database: &Database, program: &str, flags: &[&str]) -> Result<()> {
    let mut command = Command::new(programs()?.join(program));
    command.env_clear().args(flags).arg("--file").arg(stack.home().join("dump.sql"));
    Run::of(command.arg(&database.url)).await?.ok().map(drop)
}

/// Another home with the same carrier, and nothing started.
fn neighbour(rig: &mut Bound) -> Result<Stack> {
    let mut stack = Stack::on_redb()?;
    stack.env("RELAY_CARRIERS", format!("test={}", rig.stack.carrier("test")?.url()));
    stack.env("RELAY_CARRIER_TOKEN", rig.carrier_token()?.expose());
    Ok(stack)
}

/// Has a lane remember a request, an adopted message, a steer, and a steer that was given up unseen.
async fn fill_memory(rig: &Bound) -> Result<()> {
    let host = &rig.host;
    host.create(REMEMBERED);
    rig.bind("c", REMEMBERED).await?;
    rig.json(&["ask", "c", "ours", "--id", "ours"]).await?;
    host.say(REMEMBERED, "theirs");
    host.finish(REMEMBERED, "re: theirs");
    rig.json(&["adopt", "c", "theirs", "--id", "theirs"]).await?;
    host.say(REMEMBERED, "work");
    rig.json(&["steer", "c", "seen", "--key", "seen"]).await?;

    host.set(|switches| switches.lose_message = true);
    rig.json(&["steer", "c", "lost", "--key", "lost", "--no-wait"]).await?;
    wait_until("the steer", async || host.sent().contains(&"lost".into())).await?;
    rig.relay(&["cancel", "steer:lost"]).await?;
    rig.reaches("steer:lost", "state", "cancelled").await?;
    host.set(|switches| switches.lose_message = false);
    Ok(())
}

/// Packs what a crash in mid-send leaves, after another coordinator has forwarded a new exchange
/// and its cancellation to the dead owner of the lane.
async fn make(fixture: &Path) -> Result<()> {
    let mut stack = Stack::on_redb()?;
    let database = new_database(&mut stack)?;
    // The lane of `fill_memory` rests for a grace period after its lost steer.
    stack.env("RELAY_LEASE", "1h").env("RELAY_GRACE_PERIOD", "3s");
    let mut rig = begin(stack).await?.launch().await?;
    let facts = fill(&rig, fill_memory).await?;
    rig.stack.kill(Service::All)?;

    let mut peer = neighbour(&mut rig)?;
    peer.env("RELAY_DATABASE_URL", &database.url).start(Service::Coordinator).await?;
    let ask = ["ask", "a", "withdrawn", "--id", "withdrawn", "--send-by", "500000h", "--no-wait"];
    peer.json(&ask).await?;
    let mut cancel = peer.command(&["cancel", "withdrawn"]).spawn()?;
    let forwarded = "SELECT count(*) FROM relay.mail WHERE errand IS NOT NULL";
    wait_for("the cancellation", async || Ok((database.sql(forwarded)? == "1").then_some(())))
        .await?;
    cancel.kill().await?;
    peer.kill(Service::Coordinator)?;
    stop_carrier(&mut rig).await?;

    on_dump(&rig, &database, "pg_dump", &["--no-owner", "--no-privileges"]).await?;
    let kept = ["dump.sql", "coordinator-id", "journals/test.redb", "evidence", "backup"];
    archive::pack(fixture, &rig.home(), &kept, &facts)
}

async fn check(fixture: &Path) -> Result<()> {
    let mut stack = Stack::on_redb()?;
    let facts = archive::unpack(fixture, &stack.home())?;
    let database = new_database(&mut stack)?;
    on_dump(&stack, &database, "psql", &["-Xq", "-vON_ERROR_STOP=1"]).await?;
    let mut rig = carry_on(stack, &facts).await?;
    assert_eq!(rig.reaches("withdrawn", "state", "cancelled").await?["delivery"], "not_sent");
    check_finished(&rig, &facts, 10).await?;

    for on_postgres in [false, true] {
        let mut restored = neighbour(&mut rig)?;
        if on_postgres {
            new_database(&mut restored)?;
        }
        let backup = rig.home().join("backup");
        assert_eq!(restored.json(&["restore", &backup.to_string_lossy()]).await?["unfinished"], 2);
        restored.start(Service::Coordinator).await?;
        restored.reaches("open", "remote_assistant_text", "found").await?;
        restored.reaches("queued", "remote_assistant_text", "re: queued").await?;
        check_finished(&restored, &facts, 9).await?;
    }

    // The lane that remembers goes on, even with the text of the steer that it gave up.
    rig.host.create(REMEMBERED);
    for turn in [&["ours"][..], &["theirs"], &["work", "seen"]] {
        for text in turn {
            rig.host.say(REMEMBERED, text);
        }
        rig.host.finish(REMEMBERED, &format!("re: {}", turn[0]));
    }
    assert_eq!(rig.json(&["ask", "c", "lost"]).await?["remote_assistant_text"], "re: lost");
    assert_eq!(rig.host.sent(), ["queued", "lost"]);
    Ok(())
}

#[tokio::test]
async fn every_committed_dump_carries_on_and_its_backup_restores_on_both_stores() -> Result<()> {
    for fixture in archive::committed("postgres")? {
        check(&fixture).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_dump_made_now_can_serve_as_the_next_fixture() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let fixture = archive::destination("postgres", scratch.path())?;
    make(&fixture).await?;
    check(&fixture).await
}
