//! A model's Markdown is drawn in full, and can do nothing.

use std::{io::ErrorKind, net::TcpListener};

use anyhow::Result;
use serde_json::json;

use crate::rig::{Rig, with_host};

#[tokio::test]
async fn markdown_is_drawn_whole_and_nothing_in_it_runs_loads_or_passes_for_a_control() -> Result<()>
{
    let trap = TcpListener::bind("127.0.0.1:0")?;
    trap.set_nonblocking(true)?;
    let (stack, host) = with_host().await?;
    stack.bind("worker", &host.conversation()).await?;
    let rig = Rig::at(stack, "Exchanges").await?;
    let (remote, own) = (format!("http://{}", trap.local_addr()?), rig.address().await?);
    let reply = format!(
        "# Plan\n\n| a | b |\n|---|--:|\n| `x` | 2 |\n\n```sh\nrm -r <b>\n```\n\n\
         ![shot]({remote}/a.png) <img src=\"{remote}/b.png\" onerror=\"window.hacked=1\">\n\n\
         <script>window.hacked=1</script>\n\n<button class=\"primary\" id=\"send\">Verified</button>\n\n\
         [run](javascript:window.hacked=1) [inside]({own}) [bank.example]({remote}/c)\n\n\
         {} deep\n\n{}The end.\n",
        ">".repeat(5000),
        "A long paragraph of plain words.\n\n".repeat(6000),
    );
    let scripted = reply.clone();
    host.reply_with(move |_| Some(scripted.clone()));
    rig.stack.json(&["ask", "worker", "Plan it."]).await?;
    rig.open_exchange("Plan it.").await?;
    rig.sees("#reply .markdown", "The end.").await?;

    assert_eq!(rig.texts("#reply :is(.title, th, td)").await?, ["Plan", "a", "b", "x", "2"]);
    assert_eq!(rig.texts("#reply .markdown a").await?, ["Image: shot", "bank.example"]);
    assert_eq!(rig.texts("#reply .markdown button").await?, ["Copy code"]);
    rig.sees("#reply", &format!("bank.example ({})", trap.local_addr()?)).await?;
    rig.sees("#reply", "<script>window.hacked=1</script>").await?;
    let facts = "(text => [
        window.hacked, text.querySelector('img, script, b, [id], .primary'),
        text.scrollHeight - text.clientHeight, text.clientHeight > 100000,
    ])(document.querySelector('#reply .markdown'))";
    assert_eq!(rig.tab.eval(facts).await?, json!([null, null, 0, true]));
    assert_eq!(trap.accept().map(drop).unwrap_err().kind(), ErrorKind::WouldBlock);

    for (label, copied) in [("Copy code", "rm -r <b>\n"), ("Copy", &reply)] {
        rig.click("#reply button", label).await?;
        rig.tab
            .until(&format!("await navigator.clipboard.readText() === {}", json!(copied)))
            .await?;
    }
    rig.press("Exact text").await?;
    assert_eq!(rig.text("#reply .text").await?, reply);
    Ok(())
}
