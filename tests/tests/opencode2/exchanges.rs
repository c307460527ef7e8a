//! The `relay` program, from a command to the model of the person's service and back.

use std::fs;

use anyhow::Result;
use futures_util::future::try_join_all;
use relay_proto::v1::StartExchangeRequest;
use relay_tests::{
    Service,
    gate::Gate,
    model::Reply,
    opencode2::{OpenCode2, Server},
    relay_binary, request, says, wait_for,
};
use serde_json::json;

use crate::rig::{Rig, answers, text};

#[tokio::test]
async fn awkward_bytes_arrive_unchanged_and_eight_callers_send_once() -> Result<()> {
    let rig = Rig::start().await?;
    let odd = " \u{feff}/compact @opencode.json !id a\r\nb\r\0\x1b[0m\u{2028} e\u{301} 👩‍👧\n\n";
    let (long, client) = ("0123456789abcdef".repeat(1 << 16), rig.stack.client().await?);
    let same = ["ask", "worker", "Once.", "--id", "once"];
    let results = try_join_all([(); 8].map(|()| rig.stack.json(&same))).await?;
    assert!(results.iter().all(|it| it["remote_assistant_text"] == "You said: Once."));
    rig.stack.json(&["verify", text(&results[0]["receipt_path"])]).await?;

    for (id, sent) in [("odd", odd), ("long", &long)] {
        client
            .start(StartExchangeRequest { request: sent.into(), ..request("worker", id) })
            .await?;
        let result = rig.ends(id, "reply_bound").await?;
        assert_eq!(result["transport_evidence"]["match_grade"], "client_id");
    }
    assert!(rig.prompts().await? == ["Once.", odd, &long]);
    let given = rig.model().requests();
    assert!(given.iter().map(|it| it.prompt()).eq(["Once.", odd, &long]));
    Ok(())
}

#[tokio::test]
async fn a_turn_outlives_relay_and_takes_a_steer_and_a_checkpoint() -> Result<()> {
    let mut rig = Rig::start().await?;
    let gate = rig.begin_held("Work.", |it| it.opencode_shell("echo ran >> log")).await?;
    rig.begin("Next.").await?;
    rig.stack.restart(Service::All).await?;

    let steering = rig.stack.json(&["steer", "worker", "Left.", "--key", "left"]);
    let later = Gate::new();
    rig.model().on("Left.", Reply::new().wait(&later).opencode_shell("true"));
    let go_on = async { rig.waiting("user").await.map(|_| gate.open()) };
    assert_eq!(tokio::try_join!(steering, go_on)?.0["delivery"], "delivered");

    let schedule = ["checkpoints", "start", "worker", "--text", "How far?", "--interval-min=1s"];
    rig.model().on("How far?", answers("All done."));
    rig.stack.json(&[&schedule[..], &["--floor=1h"]].concat()).await?;
    rig.waiting("user").await?;
    later.open();
    assert_eq!(rig.reply("Work.").await?, "All done.");
    let report = wait_for("the report", async || {
        let shown = rig.stack.json(&["checkpoints", "show", "worker"]).await?;
        let first = &shown["checkpoints"][0];
        Ok((first["report_complete"] == true).then(|| first["report"][0]["text"].clone()))
    });
    assert_eq!(report.await?, "All done.");
    rig.stack.json(&["checkpoints", "stop", "worker"]).await?;
    assert_eq!(rig.reply("Next.").await?, "You said: Next.");

    rig.opencode.idle(&rig.session).await?;
    assert_eq!(rig.prompts().await?[..3], ["Work.", "Left.", "How far?"]);
    assert_eq!(rig.model().sends("Work."), 1);
    assert_eq!(fs::read_to_string(rig.opencode.project.file("log"))?, "ran\n");
    Ok(())
}

#[tokio::test]
async fn a_long_history_is_read_whole_and_packed_without_what_opencode_wrote() -> Result<()> {
    let rig = Rig::start().await?;
    let cut = Reply::new().stream("We chose 存").incomplete("length");
    rig.script([cut, answers("储.")]);
    // More rows than the first page holds.
    for prompt in ["Choose.", "Two.", "Three."] {
        rig.opencode.turn(&rig.session, prompt).await?;
    }
    let listing = rig.stack.json(&["pack", "import", "--thread", "worker"]).await?;
    let messages = listing["conversations"][0]["messages"].as_array().unwrap();
    assert_eq!(
        messages.iter().map(|it| text(&it["text"])).collect::<Vec<_>>(),
        ["Choose.", "We chose 存储.", "Two.", "You said: Two.", "Three.", "You said: Three."]
    );
    rig.stack
        .json(&["pack", "create", "--thread", "worker", "--range", "2:9-11", "-o", "p"])
        .await?;
    rig.stack.json(&["pack", "check", "p", "--thread", "worker"]).await?;

    let mut export = rig.opencode.server.home.command(rig.opencode.project.dir())?;
    let export = export.args(["session", "export", &rig.session]).output()?;
    fs::write(rig.stack.dir().join("export.json"), export.stdout)?;
    let listing = rig.stack.json(&["pack", "import", "export.json"]).await?;
    let messages = listing["conversations"][0]["messages"].as_array().unwrap();
    let said: Vec<_> = messages.iter().map(|it| [text(&it["role"]), text(&it["text"])]).collect();
    let opening = [["user", "Choose."], ["assistant", "We chose 存"], ["assistant", "储."]];
    assert_eq!((&said[..3], said.len()), (&opening[..], 7), "{listing:#}");

    let late =
        rig.stack.relay(&["steer", "worker", "Late.", "--key", "late", "--json"]).await?.json()?;
    assert_eq!([&late["reason"], &late["delivery"]], ["not_generating", "not_sent"]);
    assert!(rig.opencode.inbox(&rig.session).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn the_models_commands_know_their_session_and_get_no_other_projects_variables() -> Result<()>
{
    let rig = Rig::start().await?;
    let target = format!("opencode:{}", rig.session);
    let output = async |id: &str, command: &str| {
        rig.exchange(id, [Reply::new().opencode_shell(command)], "reply_bound").await?;
        anyhow::Ok(rig.model().requests().pop().and_then(|it| it.tool_output).unwrap_or_default())
    };
    let relay =
        format!("RELAY_HOME='{}' '{}'", rig.stack.home().display(), relay_binary()?.display());
    let script = format!(
        "{relay} bind own --here; {relay} ask worker me; CODEX_THREAD_ID=outer {relay} bind b --here; env"
    );
    let shown = output("inside", &script).await?;
    for words in
        [&format!("Bound own to {target}"), "[own_thread]", "[several_conversations]", "HOME="]
    {
        says(&shown, words);
    }
    assert!(!shown.contains(Server::OWN_VARIABLE), "{shown}");

    rig.post("shell", json!({"command": "echo own:$OPENCODE_SESSION_ID:"})).await?;
    says(&rig.waiting("synthetic").await?["payload"]["text"], "own::");
    rig.opencode.turn(&rig.session, "Noted?").await?;

    fs::write(rig.stack.dir().join("shop.env"), "SHOP=open\n")?;
    rig.stack.json(&["bind", "worker", &target, "--allow-send", "--env-file", "shop.env"]).await?;
    says(&output("with", "echo is:$SHOP:").await?, "is:open:");
    rig.stack.bind("worker", &target).await?;
    says(&output("without", "echo is:$SHOP:").await?, "is::");
    Ok(())
}

#[tokio::test]
async fn the_model_cannot_ask_its_own_session_through_the_mcp_server() -> Result<()> {
    let rig = Rig::start().await?;
    let config = json!({"mcp": {"servers": {"relay": {
        "type": "local",
        "command": [relay_binary()?, "mcp"],
        "environment": {"RELAY_HOME": rig.stack.home()},
        "codemode": false,
    }}}});
    // A folder whose configuration OpenCode has not read yet.
    let inner = rig.opencode.project.file("inner");
    fs::create_dir(&inner)?;
    fs::write(inner.join("opencode.json"), config.to_string())?;
    let body = json!({"title": "Inner", "location": {"directory": inner}});
    let session = text(&rig.opencode.post("/session", body).await?["id"]).to_owned();
    rig.stack.bind("own", &format!("opencode:{session}")).await?;

    // OpenCode offers the tools a moment after it has started their server.
    let told = wait_for("the tool to be offered", async || {
        let ask = json!({"binding": "own", "id": "me", "text": "Me."});
        rig.script([Reply::new().tool("relay_relay_ask", ask)]);
        rig.opencode.turn(&session, "Ask yourself.").await?;
        let told = rig.model().requests().pop().and_then(|it| it.tool_output);
        Ok(told.filter(|told| !told.contains("No tool named")))
    });
    says(&told.await?, "own_thread");
    Ok(())
}

#[tokio::test]
async fn a_prompt_that_a_plugin_rewrites_is_never_taken_for_ours() -> Result<()> {
    let opencode = OpenCode2::start().await?;
    let plugin = r#"export default { id: "shout", async setup({ session }) {
        await session.hook("prompt", (it) => { it.prompt.text = it.prompt.text.toUpperCase(); });
    } };"#;
    fs::create_dir_all(opencode.project.file(".opencode/plugins"))?;
    fs::write(opencode.project.file(".opencode/plugins/shout.js"), plugin)?;
    let rig = Rig::on(opencode).await?;

    // Behind the output of a person's command, ours is still in the inbox when the post returns.
    rig.run_command().await?;
    let gate = Gate::new();
    let result = rig.exchange("quiet", [Reply::new().wait(&gate)], "digest_mismatch").await?;
    assert_eq!(result["delivery"], json!("not_sent"));
    gate.open();
    rig.opencode.idle(&rig.session).await?;
    assert!(rig.prompts().await?.is_empty());
    Ok(())
}
