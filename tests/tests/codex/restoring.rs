//! A store that is restored into a new home, and is then asked what it has forgotten.

use anyhow::Result;
use relay_tests::Service;

use crate::rig::{COMPLETED, Rig, reply, standing, text};

#[tokio::test]
async fn ids_newer_than_the_backup_are_found_in_the_thread() -> Result<()> {
    let mut rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.stack.json(&["backup", "backup"]).await?;
    let read = rig.stack.json(&["read", &thread]).await?;
    let last = text(&read["messages"][1]["id"]);
    let ask = ["ask", &thread, "Once.", "--id", "x", "--after", last];
    let first = rig.stack.json(&ask).await?;

    let (_, turn) = rig.occupy(&thread, "Work.").await?;
    let steer = ["steer", &thread, "Left.", "--key", "k"];
    rig.stack.json(&steer).await?;
    rig.owner().turn_ended(&turn).await?;

    rig.stack.kill(Service::All)?;
    rig.stack.lose_home_and_store()?;
    rig.stack.json(&["restore", "backup"]).await?;
    rig.stack.up().await?;
    let again = rig.stack.json(&ask).await?;
    assert_eq!((standing(&again), reply(&again)), (COMPLETED, reply(&first)));
    assert_eq!(again["remote_user_turn_id"], first["remote_user_turn_id"]);
    assert_eq!(rig.stack.json(&steer).await?["reason"], "steer_seen");
    rig.stack.json(&["ask", &thread, "Once.", "--id", "new"]).await?;

    let history = rig.owner().history(&thread).await?;
    assert_eq!(history[1..], [&["Once."][..], &["Work.", "Left."], &["Once."]]);
    Ok(())
}
