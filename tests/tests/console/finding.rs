//! Finding one exchange among many, while they change.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use relay_sdk::v1::StartExchangeRequest;
use relay_tests::{request, wait_for, wait_until};
use serde_json::json;
use tokio::time::sleep;

use crate::rig::{Rig, with_host};

#[tokio::test]
async fn words_and_filters_find_one_among_300_and_stay_in_the_address() -> Result<()> {
    let (stack, host) = with_host().await?;
    host.reply_with(|text| Some(text.replace("Question", "Answer")));
    let names: Vec<_> = (0..10).map(|number| format!("b{number}")).collect();
    try_join_all(names.iter().map(async |name| stack.bind(name, &host.conversation()).await))
        .await?;
    let (ours, secret) = (stack.client().await?, stack.caller("ci", &["--send", "b0"]).await?);
    let labelled = StartExchangeRequest {
        annotations: [("pr".into(), "7".into())].into(),
        ..request("b0", "review-42")
    };
    stack.client_as(&secret).await?.start(labelled).await?;
    ours.ask("b1", "review-42", "Ours").await?;
    let ask = async |n: usize| {
        ours.ask(&names[n % 10], &format!("e{n}"), &format!("Question {n}.")).await
    };
    ask(0).await?;
    try_join_all((1..298).map(ask)).await?;

    let rig = Rig::at(stack, "Exchanges").await?;
    let rows = async |count: usize| {
        rig.tab.until(&format!("document.querySelectorAll('#list a').length === {count}")).await
    };
    rows(50).await?;
    rig.press("Show older ones").await?;
    rows(100).await?;
    rig.key("/").await?;
    rig.write("answer 123.").await?;
    rows(1).await?;
    rig.sees("#list .entry", "Question 123.").await?;
    rig.fill("[name=search]", "review-42").await?;
    rows(2).await?;
    rig.fill("[name=by]", "ci").await?;
    rows(1).await?;
    rig.fill("[name=label]", "pr").await?;
    rig.sees("#list", "key=value").await?;
    rig.write("=7").await?;
    rig.fill("[name=binding]", "b0").await?;
    rig.tab.until("location.search.includes('binding=b0')").await?;
    rig.reload().await?;
    rig.sees("#list .entry", "ci → b0").await?;
    rows(1).await?;
    rig.visit(&format!("{}&state=failed", rig.address().await?)).await?;
    rig.sees("#list", "No exchange matches").await?;

    rig.visit(&format!("{}?view=exchanges", rig.link.split('#').next().unwrap())).await?;
    rows(50).await?;
    for key in ["/", "Enter", "ArrowDown", "Enter"] {
        rig.key(key).await?;
    }
    rig.sees("#verdict", "Verified").await?;
    rig.key("Tab").await?;
    let place = "[document.activeElement.id, /^e\\d+ · Exchanges/.test(document.title)]";
    assert_eq!(rig.tab.eval(place).await?, json!(["detail", true]));

    assert_eq!(rig.requests_within(Duration::from_secs(3)).await?, 0);
    Ok(())
}

#[tokio::test]
async fn updates_keep_clicks_focus_scroll_and_selection() -> Result<()> {
    let (stack, host) = with_host().await?;
    let target = host.conversation();
    stack.bind("slow", &target).await?;
    stack.bind("quick", &host.conversation()).await?;
    host.reply_with(|text| (text.len() < 100).then(|| "Done".into()));
    let client = stack.client().await?;
    let long =
        StartExchangeRequest { request: "Line\n".repeat(200).into(), ..request("slow", "long") };
    client.start(long).await?;
    let rig = Rig::at(stack, "Exchanges").await?;

    for round in 0..5 {
        let id = format!("n{round}");
        // Until the button is down, a late update may still move the row from under the pointer.
        let point = wait_for("a press on the row", async || {
            let point = rig.centre("#list .entry", "long").await?;
            rig.mouse("mouseMoved", &point, 0).await?;
            rig.mouse("mousePressed", &point, 1).await?;
            let pressed = format!(
                "document.elementFromPoint(...{point}).closest('.entry:active')?.dataset.key ?? ''"
            );
            if rig.tab.eval(&pressed).await? == "local long" {
                return Ok(Some(point));
            }
            rig.mouse("mouseReleased", &json!([0, 0]), 1).await.map(|()| None)
        })
        .await?;
        client.ask("quick", &id, "Hi").await?;
        sleep(Duration::from_millis(200)).await;
        rig.mouse("mouseReleased", &point, 1).await?;
        rig.tab.until("location.search.includes('exchange=long')").await?;
        rig.sees("#list .entry", &id).await?;
        rig.open_exchange(&id).await?;
    }

    rig.open_exchange("long").await?;
    rig.sees("#request .text", "Line").await?;
    let text = "document.querySelector('#request .text')";
    rig.tab
        .eval(&format!("[{text}.scrollTop = 500, getSelection().selectAllChildren({text})]"))
        .await?;
    wait_until("the send", async || host.sent().len() == 6).await?;
    host.finish(&target, "At last");
    client.ask("quick", "last", "Hi").await?;
    rig.sees("#verdict", "Verified").await?;
    rig.sees("#list .entry", "last").await?;
    let kept = format!(
        "[{text}.scrollTop, getSelection().toString().length > 900, document.activeElement.dataset.key]"
    );
    assert_eq!(rig.tab.eval(&kept).await?, json!([500, true, "local long"]));
    Ok(())
}
