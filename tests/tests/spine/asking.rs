//! Ids, lanes, lists and streams.

use std::time::Duration;

use anyhow::Result;
use futures_util::{TryStreamExt, future::try_join_all};
use relay_proto::{
    time::span,
    v1::{
        Delivery, ExchangeState::*, ListExchangesRequest, StartExchangeRequest,
        WatchExchangeRequest,
    },
};
use relay_sdk::Progress;

use crate::rig::{Rig, request};

#[tokio::test]
async fn an_id_is_sent_once_and_answers_for_ever() -> Result<()> {
    let mut rig = Rig::start().await?;
    let text = " a\r\n\0😀 ";
    let mut results = try_join_all((0..8).map(|_| rig.client.ask("a", "x", text))).await?;
    results.dedup();
    assert_eq!(results.len(), 1);

    rig.stack.bind("b", &rig.host.conversation()).await?;
    rig.stack.bind("alias", &rig.target).await?;
    for (binding, text) in [("a", text.trim()), ("b", text)] {
        assert_eq!(rig.client.ask(binding, "x", text).await.unwrap_err().reason(), "id_conflict");
    }
    rig.client.unbind("a").await?;
    rig.crash().await?;
    for binding in ["a", "alias"] {
        assert_eq!(rig.client.ask(binding, "x", text).await?, results[0]);
    }
    assert_eq!(rig.host.sent(), [text]);
    Ok(())
}

#[tokio::test]
async fn a_start_may_wait_for_the_reply_and_running_out_is_no_error() -> Result<()> {
    let rig = Rig::start().await?;
    let waiting = |id, millis| {
        let wait = Some(span(Duration::from_millis(millis)));
        StartExchangeRequest { wait, ..request(id, id) }
    };
    let done = rig.client.start(waiting("quick", 60_000)).await?;
    assert_eq!(done.remote_assistant_text, Some(rig.reply("quick").await?));
    assert_eq!(rig.client.start(waiting("quick", 60_000)).await?, done);

    rig.host.reply_manually();
    assert!(!rig.client.start(waiting("slow", 50)).await?.is_settled());
    let finish = async {
        rig.reaches("slow", Awaiting).await?;
        rig.host.finish(&rig.target, "at last");
        anyhow::Ok(())
    };
    let (repeated, finished) = tokio::join!(rig.client.start(waiting("slow", 60_000)), finish);
    finished?;
    assert_eq!(repeated?.remote_assistant_text(), "at last");
    assert_eq!(rig.host.sent(), ["quick", "slow"]);
    Ok(())
}

#[tokio::test]
async fn one_target_is_one_lane_under_any_name_and_holds_up_no_other() -> Result<()> {
    let rig = Rig::start().await?;
    rig.host.reply_with(|text| (text != "slow").then(|| format!("re: {text}")));
    rig.stack.bind("alias", &rig.target).await?;
    rig.stack.bind("b", &rig.host.conversation()).await?;
    rig.begin("1", "slow").await?;
    rig.client
        .start(StartExchangeRequest { binding: "alias".into(), ..request("2", "two") })
        .await?;
    rig.begin("3", "three").await?;
    rig.reaches("1", Awaiting).await?;
    assert_eq!(rig.client.ask("b", "4", "elsewhere").await?.state(), Completed);

    rig.host.finish(&rig.target, "at last");
    assert_eq!(
        try_join_all(["1", "2", "3"].map(|id| rig.reply(id))).await?,
        ["at last", "re: two", "re: three"]
    );
    assert_eq!(rig.host.sent(), ["slow", "elsewhere", "two", "three"]);
    assert!(!rig.host.is_held(&rig.target));
    Ok(())
}

#[tokio::test]
async fn an_uncertain_exchange_holds_its_lane_until_it_is_cancelled() -> Result<()> {
    let rig = Rig::with(|stack, _| _ = stack.env("RELAY_GRACE_PERIOD", "1s")).await?;
    rig.host.set(|host| host.lose_message = true);
    rig.begin("lost", "one").await?;
    rig.begin("next", "two").await?;
    assert_eq!(rig.reaches("lost", Uncertain).await?.missing_proof, ["that the request arrived"]);
    let next = rig.once("next", |it| it.blocked_by == "lost").await?;
    assert!(next.remedy.contains("relay cancel"), "{}", next.remedy);

    rig.host.set(|host| host.lose_message = false);
    let lost = rig.client.cancel("lost", false).await?;
    assert_eq!((lost.state(), lost.delivery()), (Cancelled, Delivery::Acknowledged));
    assert_eq!(rig.reply("next").await?, "re: two");
    assert_eq!(rig.host.sent(), ["one", "two"]);
    Ok(())
}

#[tokio::test]
async fn lists_filter_and_come_in_pages() -> Result<()> {
    let rig = Rig::start().await?;
    for (id, job) in [("1", "x"), ("2", "y"), ("3", "x")] {
        let annotations = [("job".to_owned(), job.to_owned())].into();
        rig.client.start(StartExchangeRequest { annotations, ..request(id, "hi") }).await?;
    }
    rig.reply("3").await?;
    rig.host.reply_manually();
    rig.begin("4", "hi").await?;
    rig.reaches("4", Awaiting).await?;

    let all = ListExchangesRequest { page_size: 1, ..Default::default() };
    let job = [("job".to_owned(), "x".to_owned())].into();
    for (mut filter, expected) in [
        (all.clone(), "4321"),
        (ListExchangesRequest { annotations: job, ..all.clone() }, "31"),
        (ListExchangesRequest { states: vec![Awaiting.into()], ..all.clone() }, "4"),
        (ListExchangesRequest { binding: "other".into(), ..all }, ""),
    ] {
        let (mut api, mut ids) = (rig.stack.api(&rig.stack.token()?)?, String::new());
        loop {
            let page = api.list_exchanges(filter.clone()).await?.into_inner();
            assert!(page.exchanges.len() <= 1);
            ids.extend(page.exchanges.into_iter().map(|exchange| exchange.exchange_id));
            filter.page_token = page.next_page_token;
            if filter.page_token.is_empty() {
                break;
            }
        }
        assert_eq!(ids, expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_watch_resumes_after_the_revision_that_it_has_seen() -> Result<()> {
    let rig = Rig::with(|_, host| host.reply_manually()).await?;
    rig.begin("x", "hi").await?;
    let after_revision = rig.reaches("x", Awaiting).await?.revision;
    let watch =
        WatchExchangeRequest { exchange_id: "x".into(), after_revision, ..Default::default() };
    let stream = rig.stack.api(&rig.stack.token()?)?.watch_exchange(watch).await?.into_inner();
    rig.host.finish(&rig.target, "done");
    let changes: Vec<_> = stream.map_ok(|it| it.exchange.unwrap()).try_collect().await?;
    assert!(changes[0].revision > after_revision && changes.is_sorted_by_key(|it| it.revision));
    assert_eq!(changes.last().unwrap().state(), Completed);
    Ok(())
}
