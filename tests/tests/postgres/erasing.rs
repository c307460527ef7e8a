//! A prune says so when the text stays in the database's files.

use std::fs;

use anyhow::Result;
use relay_tests::says;

use crate::rig::Rig;

const PRUNE: [&str; 3] = ["prune", "--older-than", "0s"];

#[tokio::test(flavor = "multi_thread")]
async fn a_prune_of_large_tables_names_the_command_that_clears_them() -> Result<()> {
    let mut rig = Rig::new().await?;
    let node = rig.join().await?;
    assert!(node.stack.json(&PRUNE).await?["not_erased"].is_null());

    rig.database.sql(
        "ALTER TABLE relay.texts ALTER bytes SET STORAGE EXTERNAL;
        INSERT INTO relay.texts VALUES (-1, 0, convert_to(repeat(repeat('x', 1024), 65536), 'UTF8'))",
    )?;
    let command = "VACUUM FULL relay.exchanges, relay.texts, relay.schedules, relay.bindings";
    says(&node.stack.json(&PRUNE).await?["not_erased"], command);
    says(&node.stack.relay(&PRUNE).await?.ok()?.stdout, command);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_role_that_may_not_rewrite_the_tables_gets_not_erased() -> Result<()> {
    let mut rig = Rig::new().await?;
    drop(rig.join().await?);
    let (server, name) = rig.database.url.rsplit_once('/').unwrap();
    rig.database.sql(&format!(
        "CREATE ROLE pruner LOGIN; GRANT ALL ON DATABASE {name} TO pruner;
        GRANT ALL ON SCHEMA relay TO pruner; GRANT ALL ON ALL TABLES IN SCHEMA relay TO pruner;
        GRANT ALL ON ALL SEQUENCES IN SCHEMA relay TO pruner"
    ))?;
    let url = format!("{}/{name}", server.replace("postgres@", "pruner@"));
    let node = rig.join_with(&[("RELAY_DATABASE_URL", &url)]).await?;
    let left_by_a_loop = node.stack.home().join("loops/any/handover.new");
    fs::create_dir_all(node.stack.home().join("loops/any"))?;
    fs::File::create(&left_by_a_loop)?.set_modified(std::time::UNIX_EPOCH)?;

    let refusal = node.stack.relay(&[&["--json"], &PRUNE[..]].concat()).await?.exits(1)?.json()?;
    assert_eq!(refusal["reason"], "not_erased", "{refusal}");
    says(&refusal["detail"], "must own the table");
    assert!(!left_by_a_loop.exists());
    Ok(())
}
