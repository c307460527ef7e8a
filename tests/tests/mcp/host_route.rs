//! The host route on its own: the agent is the hands, and Relay still decides.

use anyhow::Result;
use relay_proto::v1::{
    ReportOperationRequest, TakeOperationRequest, report_operation_request::Outcome,
};
use relay_tests::{
    Run, Service, Stack, TestHost,
    replica::{Chat, Page, Replica, Step},
};
use serde_json::{Value, json};

use crate::{
    agent::Agent,
    desktop::{READ, SEND, copies, is_completed, is_send, obey, perform, report},
    says,
};

const TEXT: &str = "What do you make of it?";

/// A conversation that no browser shows, bound as `chat` with the agent's help.
struct Lent {
    agent: Agent,
    chat: Chat,
    stack: Stack,
    _replica: Replica,
}

impl Lent {
    async fn start(settings: &[(&str, &str)]) -> Result<Self> {
        let (replica, mut stack) = (Replica::start().await?, Stack::new()?);
        for (name, value) in settings {
            stack.env(name, value);
        }
        stack.up().await?;
        let chat = replica.chat(Page::default());
        chat.earlier("An earlier question", "An earlier answer.");
        let mut agent = Agent::start(&stack, &[]).await?;
        let target = chat.target();
        let lend = async {
            let asked = agent.call("relay_bindings", json!({ "await_bind": target })).await?;
            report(&mut agent, &asked["operation"], perform(&chat, &asked["operation"])).await
        };
        let bind = ["bind", "chat", &target, "--allow-send=host", "--mode", "chat"];
        let bound = relay_tests::wait_for("the agent to lend its tool", async || {
            Ok((stack.relay(&bind).await?.code == 0).then_some(()))
        });
        tokio::try_join!(lend, bound)?;
        Ok(Self { agent, chat, stack, _replica: replica })
    }

    async fn obey(&mut self, standing: Value, enough: fn(&Value) -> bool) -> Result<Value> {
        obey(&mut self.agent, &self.chat, standing, enough).await
    }

    /// Asks with both tools, and returns the send that is handed out.
    async fn until_send(&mut self) -> Result<Value> {
        let ask = json!({ "binding": "chat", "id": "x", "text": TEXT, "host_tools": [READ, SEND] });
        let standing = self.agent.call("relay_ask", ask).await?;
        Ok(self.obey(standing, is_send).await?["operation"].take())
    }

    async fn wait(&mut self) -> Result<Value> {
        self.agent.call("relay_wait", json!({ "id": "x", "host_tools": [READ, SEND] })).await
    }

    /// Only reads may follow a send. Returns the evidence once the exchange has completed.
    async fn finish(&mut self, standing: Value) -> Result<Value> {
        let last = self.obey(standing, |it| is_completed(it) || is_send(it)).await?;
        assert!(is_completed(&last), "{last:#}");
        assert_eq!(copies(&self.chat, TEXT), 1);
        let mut result = self.stack.json(&["show", "x"]).await?;
        assert_eq!(result["transport_evidence"]["attempts"].as_array().unwrap().len(), 1);
        Ok(result["transport_evidence"].take())
    }
}

#[tokio::test]
async fn an_exchange_goes_through_the_agents_hands_and_is_marked_as_its_word() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    lent.chat.script(Step::reply("Not much."));
    let send = lent.until_send().await?;
    assert_eq!(send["arguments"], json!({ "threadId": lent.chat.id(), "prompt": TEXT }));
    let result = perform(&lent.chat, &send);

    // A server started afresh takes the report, and a second one changes nothing.
    lent.agent = Agent::start(&lent.stack, &[]).await?;
    report(&mut lent.agent, &send, result.clone()).await?;
    let twice = report(&mut lent.agent, &send, result).await?;
    says(&twice["next"], "late or twice");
    let evidence = lent.finish(twice).await?;
    assert_eq!(evidence["attempts"][0]["outcome"], "acknowledged");
    let observations = evidence["observations"].as_array().unwrap();
    assert_eq!(observations.last().unwrap()["outcome"], "reply_bound");
    assert!(observations.iter().all(|it| it["carrier"] == "host" && it["agent_reported"] == true));
    assert_eq!(lent.wait().await?["reply"]["text"], "Not much.");
    Ok(())
}

#[tokio::test]
async fn a_send_that_reports_an_error_is_unknown_and_is_found_by_reading() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    let send = lent.until_send().await?;
    perform(&lent.chat, &send);
    let failed = json!({ "ticket": send["ticket"], "error": "request failed" });
    let standing = lent.agent.call("relay_host_report", failed).await?;
    assert_eq!(standing["exchange"]["state"], "sending");
    assert_eq!(lent.finish(standing).await?["attempts"][0]["outcome"], "unknown");
    Ok(())
}

#[tokio::test]
async fn a_send_that_is_never_reported_is_unknown_and_not_handed_out_again() -> Result<()> {
    let mut lent = Lent::start(&[("RELAY_HOST_PATIENCE", "4s")]).await?;
    let send = lent.until_send().await?;
    perform(&lent.chat, &send);
    let standing = lent.wait().await?;
    assert_eq!(lent.finish(standing).await?["attempts"][0]["outcome"], "unknown");
    Ok(())
}

#[tokio::test]
async fn a_stop_or_a_crash_with_a_send_out_leaves_it_unknown() -> Result<()> {
    for orderly in [true, false] {
        let mut lent = Lent::start(&[]).await?;
        let send = lent.until_send().await?;
        perform(&lent.chat, &send);
        match orderly {
            true => assert!(lent.stack.terminate(Service::All).await?.success()),
            false => lent.stack.kill(Service::All)?,
        }
        lent.stack.up().await?;
        let standing = lent.wait().await?;
        assert_eq!(lent.finish(standing).await?["attempts"][0]["outcome"], "unknown");
    }
    Ok(())
}

#[tokio::test]
async fn cancelling_with_a_send_in_hand_waits_for_the_agents_word() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    let send = lent.until_send().await?;
    let cancelling = lent.agent.call("relay_cancel", json!({ "id": "x" })).await?;
    assert_eq!(cancelling["exchange"]["delivery"], "unknown");
    says(&cancelling["next"], "`denied`");
    let denied = json!({ "ticket": send["ticket"], "denied": true });
    let ended = &lent.agent.call("relay_host_report", denied).await?["exchange"];
    assert_eq!(json!([ended["state"], ended["delivery"]]), json!(["cancelled", "not_sent"]));
    Ok(())
}

#[tokio::test]
async fn a_send_that_nobody_took_is_not_given_to_a_look_and_is_withdrawn_by_any_cancel()
-> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    let tools = [READ, SEND];
    let ask = json!({ "binding": "chat", "id": "x", "text": TEXT, "host_tools": tools });
    let read = lent.agent.call("relay_ask", ask).await?["operation"].take();
    let client = lent.stack.client().await?;
    let ticket = read["ticket"].as_str().unwrap();
    let report = ReportOperationRequest {
        binding: "chat".into(),
        operation_id: ticket.split('/').next().unwrap().into(),
        outcome: Some(Outcome::Result(perform(&lent.chat, &read).to_string())),
        ..Default::default()
    };
    assert!(client.report_operation(report).await?);
    relay_tests::wait_for("the attempt", async || {
        Ok((lent.stack.json(&["show", "x"]).await?["state"] == "sending").then_some(()))
    })
    .await?;

    let look = json!({ "id": "x", "host_tools": tools });
    assert_eq!(lent.agent.call("relay_inspect", look).await?["operation"], Value::Null);
    assert_eq!(lent.stack.json(&["cancel", "x"]).await?["delivery"], "not_sent");
    let offer =
        TakeOperationRequest { binding: "chat".into(), can_send: true, ..Default::default() };
    assert_eq!(client.take_operation(offer).await?, None);
    Ok(())
}

#[tokio::test]
async fn a_denied_read_after_the_send_leaves_it_uncertain() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    let send = lent.until_send().await?;
    let read = report(&mut lent.agent, &send, perform(&lent.chat, &send)).await?;
    let denied = json!({ "ticket": read["operation"]["ticket"], "denied": true });
    lent.agent.call("relay_host_report", denied).await?;
    let waited = lent.stack.relay(&["--json", "wait", "x"]).await?.exits(4)?.json()?;
    assert_eq!(json!([waited["reason"], waited["delivery"]]), json!(["denied", "acknowledged"]));
    Ok(())
}

#[tokio::test]
async fn an_agent_that_waits_at_an_empty_lane_is_not_given_what_comes_next() -> Result<()> {
    let lent = Lent::start(&[]).await?;
    let made = lent.stack.json(&["token", "create", "other", "--send=chat"]).await?;
    let other = lent.stack.client_as(made["secret"].as_str().unwrap()).await?;
    let wait = Some(relay_proto::time::span(std::time::Duration::from_secs(3)));
    let offer =
        TakeOperationRequest { binding: "chat".into(), can_read: true, wait, ..Default::default() };
    let ask = ["ask", "chat", TEXT, "--no-wait"];
    let (taken, asked) = tokio::join!(other.take_operation(offer), lent.stack.json(&ask));
    assert_eq!((taken?, &asked?["state"]), (None, &json!("queued")));
    Ok(())
}

#[tokio::test]
async fn cut_off_empty_and_paged_reads_bind_no_reply() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    lent.chat.script(Step::reply("The whole answer."));
    let send = lent.until_send().await?;
    let sent = perform(&lent.chat, &send);
    lent.chat.until(|turns| turns.len() == 2 && !turns[1].running).await?;
    let mut standing = report(&mut lent.agent, &send, sent).await?;

    let spoilers: [fn(&mut Value); 9] = [
        |read| read["turns"][0]["items"][1]["text"] = "The…1500 tokens truncated…answer.".into(),
        |read| read["turns"][0]["items"][1]["truncated"] = true.into(),
        |read| read["turns"][0]["items"][1]["text"] = "x".repeat(20_000).into(),
        |read| read["truncated"] = true.into(),
        |read| read["turns"][0]["items"] = json!([]),
        |read| read["turns"][0]["items"][1]["text"] = "".into(),
        |read| read["turns"] = json!([]),
        |read| {
            read["turns"] = json!([read["turns"][0]]);
            read["page"]["hasMore"] = true.into();
        },
        |read| *read = "It answered: The whole answer.".into(),
    ];
    // Twice each, since a read that lacks the boundary is followed by a longer one.
    for spoil in spoilers.iter().flat_map(|spoil| [spoil, spoil]) {
        let operation = &standing["operation"];
        assert_eq!(operation["tool"], READ, "{standing:#}");
        let mut read = perform(&lent.chat, operation);
        spoil(&mut read);
        standing = report(&mut lent.agent, operation, read.clone()).await?;
        assert_eq!(standing["reply"], Value::Null, "{read}");
        if standing["operation"].is_null() {
            standing = lent.wait().await?;
        }
    }
    lent.finish(standing).await?;
    assert_eq!(lent.wait().await?["reply"]["text"], "The whole answer.");
    Ok(())
}

#[tokio::test]
async fn a_message_that_the_agent_sent_by_itself_is_adopted_with_reads_alone() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    lent.chat.script([]);
    lent.chat.take("by-hand", TEXT);
    let tools = [READ, SEND];
    let adopt = json!({ "binding": "chat", "id": "x", "text": TEXT, "host_tools": tools });
    let standing = lent.agent.call("relay_adopt", adopt).await?;
    lent.obey(standing, |it| it["exchange"]["state"] == "awaiting").await?;

    lent.chat.play(Step::reply("Found it.")).await;
    let standing =
        lent.agent.call("relay_inspect", json!({ "id": "x", "host_tools": tools })).await?;
    assert_eq!(lent.finish(standing).await?["attempts"][0]["adopted"], true);
    Ok(())
}

#[tokio::test]
async fn an_agent_that_offers_its_tools_is_served_while_the_host_carrier_is_down() -> Result<()> {
    let (mut stack, site) = (Stack::new()?, TestHost::new("chatgpt"));
    stack.add_carrier("host", TestHost::new("chatgpt")).await?;
    stack.add_carrier("browser", site.clone()).await?;
    stack.carrier("host")?.stop().await?;
    stack.up().await?;
    stack.bind("chat", &site.conversation()).await?;
    let ask = json!({ "binding": "chat", "id": "x", "text": "hi", "host_tools": [READ, SEND] });
    let asked = Agent::start(&stack, &[]).await?.call("relay_ask", ask).await?;
    assert_eq!(asked["reply"]["text"], "re: hi");
    Ok(())
}

#[tokio::test]
async fn an_agent_has_no_say_in_another_callers_exchange() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    let mut agents = Vec::new();
    for right in ["read", "send"] {
        let made = lent.stack.json(&["token", "create", right, &format!("--{right}=chat")]).await?;
        let mut theirs = Stack::new()?;
        theirs.env("RELAY_URL", lent.stack.coordinator_url());
        theirs.env("RELAY_TOKEN", made["secret"].as_str().unwrap());
        agents.push((Agent::start(&theirs, &[]).await?, theirs));
    }
    let asking = lent.stack.command(&["ask", "chat", TEXT, "--id", "x"]).spawn()?;
    let first = relay_tests::wait_for("the exchange", async || {
        Ok(lent.wait().await.ok().filter(|standing| standing["operation"].is_object()))
    })
    .await?;

    let tools = [READ, SEND];
    let ask = json!({ "binding": "chat", "id": "y", "text": "mine", "host_tools": tools, "wait_seconds": 1 });
    assert_eq!(agents[0].0.refused("relay_ask", ask.clone()).await?["code"], "permission_denied");
    let stranger = &mut agents[1].0;
    let bind = json!({ "await_bind": lent.chat.target() });
    assert_eq!(stranger.refused("relay_bindings", bind).await?["code"], "permission_denied");
    let queued = stranger.call("relay_ask", ask).await?;
    assert_eq!(json!([queued["exchange"]["state"], queued["operation"]]), json!(["queued", null]));

    // As it leaves, this agent may be handed the next exchange's send, which nobody else will make.
    lent.obey(first, |it| is_completed(it) && it["operation"].is_null()).await?;
    assert_eq!(Run::wait(asking).await?.ok()?.stdout, "Reply 2.");
    let standing = stranger.call("relay_wait", json!({ "id": "y", "host_tools": tools })).await?;
    obey(stranger, &lent.chat, standing, is_completed).await?;
    assert_eq!((copies(&lent.chat, TEXT), copies(&lent.chat, "mine")), (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_refused_ask_leaves_no_tools_on_offer() -> Result<()> {
    let mut lent = Lent::start(&[]).await?;
    let ask =
        |id: &str| json!({ "binding": "chat", "id": id, "text": TEXT, "host_tools": [READ, SEND] });
    lent.stack.json(&["ask", "chat", TEXT, "--id", "first", "--no-wait"]).await?;
    for (id, code) in [("second", "already_asked"), ("no spaces", "invalid_id")] {
        let mut ask = ask(id);
        ask["repeat"] = (code == "invalid_id").into();
        assert_eq!(lent.agent.refused("relay_ask", ask).await?["code"], code);
        let read = lent.stack.relay(&["--json", "read", "chat", "--via", "host"]).await?.json()?;
        assert_eq!(read["reason"], "carrier_unavailable");
        says(&read["detail"], "no agent");
    }
    Ok(())
}
