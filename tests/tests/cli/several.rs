//! `relay ask a,b,c` and `relay wait` with several ids.

use anyhow::Result;
use relay_proto::carrier::TurnEnd;
use relay_tests::{Bound, Run, says, wait_until};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::{printed, refused};

fn each(result: &Value, field: &str) -> Value {
    result["exchanges"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[tokio::test]
async fn each_reply_is_printed_as_it_arrives_and_the_worst_outcome_is_the_exit_code() -> Result<()>
{
    let relay = Bound::start().await?;
    let [b, c] = [(); 2].map(|()| relay.host.conversation());
    relay.bind("b", &b).await?;
    relay.bind("c", &c).await?;
    relay.host.reply_manually();
    let ask = ["ask", "a,b,c", "Safe?", "--id", "x"];
    let mut asking = relay.command(&ask).spawn()?;
    wait_until("all three", async || relay.host.sent().len() == 3).await?;
    relay.host.finish(&c, "Yes.");
    let mut first = [0; 16];
    asking.stdout.as_mut().unwrap().read_exact(&mut first).await?;
    assert_eq!(&first, b"==> c <==\nYes.\n\n");

    let wait = ["--json", "wait", "x:c", "x:a", "--timeout", "100ms"];
    assert_eq!(each(&relay.relay(&wait).await?.exits(3)?.json()?, "exit_code"), json!([0, 3]));
    relay.host.end(&b, TurnEnd::Interrupted);
    relay.host.finish(&relay.target, "No.\n");
    let ended = Run::wait(asking).await?.exits(1)?;
    assert_eq!(ended.stdout, "==> a <==\nNo.\n\n");
    says(&ended.stderr, "error: b: someone stopped the turn [interrupted]");

    let again = refused(&relay, &ask, 1, "interrupted").await?;
    assert_eq!(each(&again, "exchange_id"), json!(["x:a", "x:b", "x:c"]));
    assert_eq!(each(&again, "remote_assistant_text"), json!(["No.\n", null, "Yes."]));
    assert_eq!(
        each(&refused(&relay, &["wait", "x"], 1, "interrupted").await?, "exit_code"),
        json!([0, 1, 0])
    );
    says(&printed(&relay, &["wait", "x:a,x:c"]).await?, "==> x:c <==\nYes.");
    assert_eq!(relay.host.sent().len(), 3);
    Ok(())
}

#[tokio::test]
async fn none_is_sent_to_unless_every_one_passes_its_check() -> Result<()> {
    let relay = Bound::start().await?;
    relay.bind("b", &relay.host.conversation()).await?;
    relay.bind("twin", &relay.target).await?;
    relay.json(&["bind", "silent", &relay.host.conversation()]).await?;
    relay.json(&["ask", "b", "Other.", "--id", "x:b"]).await?;
    for (names, code, reason) in [
        ("a,silent", 1, "send_not_granted"),
        ("a,nobody", 1, "binding_not_found"),
        ("a,b", 1, "id_conflict"),
        ("a,twin", 2, "usage"),
        ("a,", 2, "usage"),
    ] {
        refused(&relay, &["ask", names, "Safe?", "--id", "x"], code, reason).await?;
    }
    let previews =
        refused(&relay, &["ask", "a,silent", "?", "--dry-run"], 1, "send_not_granted").await?;
    assert_eq!(previews["previews"][0]["request"], "?");
    assert_eq!(relay.json(&["list"]).await?["exchanges"].as_array().unwrap().len(), 1);

    let ask = ["ask", "a,b", "Safe?", "--id", "y", "--no-wait"];
    let mut ids: Vec<_> = printed(&relay, &ask).await?.lines().map(String::from).collect();
    ids.sort();
    assert_eq!(ids, ["y:a", "y:b"]);
    Ok(())
}
