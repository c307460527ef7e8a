//! `relay store migrate`, and a backup from one kind of store to the other.

use std::fs;

use anyhow::Result;
use relay_proto::v1::{ExchangeState::*, *};
use relay_tests::{Service::Coordinator, Stack, assert_gone, files_holding, wait_for, wait_until};

use crate::rig::{Node, Rig};

async fn refusal(stack: &Stack, args: &[&str]) -> Result<String> {
    Ok(stack.relay(args).await?.exits(1)?.stderr)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_home_moves_with_its_work_under_way_and_cannot_go_back() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut old = rig.join_with(&[("RELAY_DATABASE_URL", "")]).await?;
    let done = old.client.ask("a", "done", "done").await?;
    let grants = vec![Grant { binding: "a".into(), right: Right::Read.into() }];
    let secret =
        old.client.create_token(CreateTokenRequest { name: "ci".into(), grants }).await?.secret;
    rig.host.reply_manually();
    for id in ["awaiting", "queued"] {
        old.begin(id).await?;
    }
    old.reaches("awaiting", Awaiting).await?;

    let (migrate, serve) = (["store", "migrate"], ["serve", "coordinator", "--listen=127.0.0.1:0"]);
    let stack = &mut old.stack;
    stack.env("RELAY_DATABASE_URL", &rig.database.url);
    assert_eq!(
        stack.relay(&["--json", "store", "migrate"]).await?.exits(1)?.json()?["reason"],
        "home_in_use"
    );
    stack.kill(Coordinator)?;
    assert!(refusal(stack, &serve).await?.contains("move it with `relay store migrate`"));
    let moved = stack.json(&migrate).await?;
    assert_eq!((&moved["exchanges"], &moved["unfinished"]), (&3.into(), &2.into()));
    assert!(refusal(stack, &migrate).await?.contains("no store of its own"));

    stack.env("RELAY_DATABASE_URL", "");
    assert!(refusal(stack, &serve).await?.contains("keeps its store in a database"));
    let copy = Stack::on_redb()?;
    fs::create_dir(copy.home())?;
    fs::copy(stack.home().join("store.moved.redb"), copy.home().join("store.redb"))?;
    assert!(refusal(&copy, &serve).await?.contains("has been moved into a database"));

    let new = Node::start(rig.machine()?).await?;
    rig.host.reply_with(|text| Some(format!("re: {text}")));
    rig.host.finish(&rig.target, "at last");
    assert_eq!(
        [new.reply("awaiting").await?, new.reply("queued").await?],
        ["at last", "re: queued"]
    );
    assert_eq!(new.begin("done").await?.receipt_sha256, done.receipt_sha256);
    new.stack.client_as(&secret).await?.binding("a").await?;
    assert_eq!(new.stack.json(&["verify", "--all"]).await?["checked"], 3);
    assert_eq!(rig.host.sent(), ["done", "awaiting", "queued"]);

    stack.env("RELAY_DATABASE_URL", &rig.database.url).start(Coordinator).await?;
    assert_eq!(old.client.exchange("done").await?.receipt_path, done.receipt_path);

    // A prune reaches the file that was left behind, in whichever home it is asked for.
    assert!(stack.home().join("store.moved.redb").exists());
    let in_tables = || {
        let search = "SELECT count(*) FROM unnest('{relay.texts, relay.exchanges}'::regclass[]) AS name
            WHERE position('at last'::bytea IN pg_read_binary_file(pg_relation_filepath(name))) > 0";
        rig.database.sql("CHECKPOINT").and_then(|_| rig.database.sql(search))
    };
    assert_eq!(in_tables()?, "1");
    assert_eq!(new.stack.json(&["prune", "--older-than", "0s"]).await?["pruned"], 3);
    assert_gone(&new.stack.home(), "at last");
    let is_gone = async || files_holding(&stack.home(), "re: done").is_ok_and(|it| it.is_empty());
    wait_until("the other home to follow", is_gone).await?;
    // A statement that began before the prune keeps its rows through one rewrite.
    wait_for("the tables to be rewritten", async || {
        new.stack.json(&["prune", "--older-than", "0s"]).await?;
        Ok((in_tables()? == "0").then_some(()))
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_the_database_restores_into_a_file_or_another_database() -> Result<()> {
    let mut rig = Rig::new().await?;
    let node = rig.join().await?;
    let done = node.client.ask("a", "done", "done").await?;
    let file = node.stack.dir().join("backup").display().to_string();
    node.stack.json(&["backup", &file]).await?;
    assert!(refusal(&rig.machine()?, &["restore", &file]).await?.contains("an empty database"));

    for url in [String::new(), scratch_postgres::Server::shared()?.database()?.url] {
        let mut stack = rig.machine()?;
        assert_eq!(
            stack.env("RELAY_DATABASE_URL", url).json(&["restore", &file]).await?["exchanges"],
            1
        );
        let restored = Node::start(stack).await?;
        let again = restored.begin("done").await?;
        assert_eq!(fs::read(again.receipt_path())?, fs::read(done.receipt_path())?);
    }
    assert_eq!(rig.host.sent(), ["done"]);
    Ok(())
}
